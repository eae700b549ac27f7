//! The deployment's scan, which lists each bucket to catch what no notification reported.
//!
//! A scan is made in steps, each within one invocation. A step saves a checkpoint every few
//! seconds, so the next one can resume after any failure. Repeating a page is harmless.

mod ownership;
mod page;

use crate::listing::{BucketListing, ListingError};
use crate::progress::Progress;
use blobsync_core::model::change::Priority;
use blobsync_core::model::policy::Policy;
use blobsync_core::model::services::Service;
use blobsync_core::protocol::backend::Backend;
use blobsync_core::protocol::watch::{BucketPass, ScanState};
use blobsync_core::traits::lister::Lister;
use blobsync_core::traits::queue::QueueError;
use blobsync_core::traits::table::TableError;
use jiff::Timestamp;
use ownership::OwnedScan;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout_at};

/// The most list calls in flight. A checkpoint holds the range of each, and must fit in one item.
const MAX_CALLS: usize = 32;
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);
/// The pause between a scan's start and its first listing, in case Google's clock is behind ours.
/// The next scan looks only at what was written since this one began.
const CLOCK_SKEW: Duration = Duration::from_secs(1);
/// The scan pauses while this many bulk messages wait or are in backoff. It is above the 20,000
/// that an import keeps in the queue, and well below the 120,000 in flight at which SQS stops
/// delivering.
const MAX_BULK_MESSAGES: u64 = 40_000;
/// Time kept free before the deadline for the last page and the last checkpoint.
const TIME_TO_FINISH: Duration = Duration::from_secs(30);

/// One execution of the state machine, which calls [`Scanner::step`] until a scan has ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Execution {
    /// Its unique id.
    pub id: String,
    /// When it was requested. Any scan that ends after that satisfies it.
    pub started_at: Timestamp,
}

/// What an execution should do after a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NextScanStep {
    /// Take another step.
    Continue,
    /// Take another after a pause: the bulk queue is full, or another execution is scanning.
    Wait,
    /// Stop. A scan has ended.
    Done,
}

/// Why a step failed. The execution should take it again.
#[derive(Debug, thiserror::Error)]
pub enum StepError {
    /// The table failed.
    #[error(transparent)]
    Table(#[from] TableError),
    /// The bulk queue could not be measured.
    #[error(transparent)]
    Queue(#[from] QueueError),
    /// A bucket could not be listed for now.
    #[error(transparent)]
    Listing(#[from] ListingError),
}

/// Scans a deployment's buckets. It never writes to them: it has the worker do that.
pub struct Scanner {
    /// The table and the queues.
    pub backend: Backend,
    /// Each bucket once, under the service that its records have.
    pub buckets: Vec<(Service, Arc<dyn Lister>)>,
    /// Says what is unsafe, and what the rules want.
    pub policy: Policy,
    /// How many objects to ask for in a page.
    pub page_size: usize,
}

impl Scanner {
    /// Begins, resumes or waits for a scan, and works on it until about `deadline`.
    pub async fn step(
        &self,
        execution: &Execution,
        deadline: Instant,
    ) -> Result<NextScanStep, StepError> {
        let claimed = self
            .backend
            .update_document(|state| self.claim(state, execution));
        let mut owned = match claimed.await? {
            Ok(owned) => owned,
            Err(next) => return Ok(next),
        };
        let next = self.advance(&mut owned, deadline - TIME_TO_FINISH).await;
        if let Err(error) = &next {
            // Only the error is saved: the counts may include a page whose repairs were not queued.
            let note = self.backend.update_document(|state: &mut ScanState| {
                if let Some(scan) = state.running.as_mut().filter(|it| it.owner == execution.id) {
                    scan.error = Some(error.to_string());
                }
            });
            note.await?;
        }
        next
    }

    async fn advance(
        &self,
        owned: &mut OwnedScan,
        stop_at: Instant,
    ) -> Result<NextScanStep, StepError> {
        let age = self
            .backend
            .host
            .now()
            .duration_since(owned.scan.report.began);
        sleep(CLOCK_SKEW.saturating_sub(age.unsigned_abs())).await;
        while let Some(pass) = owned.scan.passes.front() {
            let bucket = pass.bucket.clone();
            // A bucket that has left the deployment is passed over.
            if let Some((service, lister)) = self.buckets.iter().find(|(it, _)| it.bucket == bucket)
            {
                let listing = BucketListing::new(
                    lister.clone(),
                    pass.remaining.clone(),
                    self.page_size,
                    MAX_CALLS,
                );
                match self.list(owned, service, listing, stop_at).await {
                    Ok(Some(next)) => return Ok(next),
                    Ok(None) if owned.scan.passes[0].needs_second => {
                        owned.scan.passes.push_back(BucketPass::new(bucket, true));
                    }
                    Ok(None) => drop(owned.complete.insert(bucket, owned.scan.report.began)),
                    // One bucket's fault must not keep the others from being scanned.
                    Err(StepError::Listing(error)) if !error.is_transient => {
                        tracing::error!(bucket, error = error.to_string(), "bucket not scanned");
                        owned.scan.report.failures.insert(bucket, error.to_string());
                    }
                    Err(error) => return Err(error),
                }
            }
            owned.scan.passes.pop_front();
            if !self.save(owned).await? {
                return Ok(NextScanStep::Wait);
            }
        }
        Ok(NextScanStep::Done)
    }

    /// Works on the pass under way. Returns `None` at its end, and otherwise why the step stops.
    async fn list(
        &self,
        owned: &mut OwnedScan,
        service: &Service,
        mut listing: BucketListing,
        stop_at: Instant,
    ) -> Result<Option<NextScanStep>, StepError> {
        let since = owned.complete.get(&service.bucket).copied();
        loop {
            let bulk = self.backend.queue.depth(Priority::Bulk.into()).await?;
            if bulk.total() > MAX_BULK_MESSAGES {
                return Ok(Some(NextScanStep::Wait));
            }
            let checkpoint_at = Instant::now() + CHECKPOINT_INTERVAL;
            while Instant::now() < checkpoint_at
                && let Ok(page) = timeout_at(stop_at, listing.next_page(&LoggedProgress)).await
            {
                let Some(objects) = page? else {
                    return Ok(None);
                };
                self.scan_page(&mut owned.scan, service, objects, since)
                    .await?;
            }
            owned.scan.passes[0].remaining = listing.remaining();
            if !self.save(owned).await? {
                return Ok(Some(NextScanStep::Wait));
            }
            if Instant::now() >= stop_at {
                return Ok(Some(NextScanStep::Continue));
            }
        }
    }
}

/// Logs a listing's warnings. Its progress shows in the checkpoints.
struct LoggedProgress;

impl Progress for LoggedProgress {
    fn advance(&self, _: u64) {}

    fn expect(&self, _: u64) {}

    fn warn(&self, error: &str) {
        tracing::warn!(error, "scan slowed down");
    }
}
