//! The sweeper, which finds pending records whose message was lost and sends it again.

use crate::model::blob::BlobId;
use crate::model::change::Priority;
use crate::model::record::{Record, SweepAction};
use crate::protocol::backend::Backend;
use crate::protocol::metrics::{Metrics, SweepOutcome, Timer};
use crate::protocol::watch;
use crate::traits::queue::QueueError;
use crate::traits::table::{Listing, SHARDS, TableError};
use futures_util::future::join_all;
use jiff::Timestamp;
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

/// A queue with this many messages waiting is not swept, since an overdue blob's message is
/// probably among them.
const BACKLOG: u64 = 100;
const PAGE_SIZE: u16 = 1000;
/// Blobs swept concurrently in each of the 16 shards.
const BLOBS_AT_ONCE: usize = 10;
/// Time kept free before the deadline to send the messages of the records already swept.
const TIME_TO_FINISH: Duration = Duration::from_secs(10);

/// Why a sweep was incomplete. The next one picks up what it left.
#[derive(Debug, thiserror::Error)]
pub enum SweepError {
    /// A read or a write of the table failed.
    #[error(transparent)]
    Table(#[from] TableError),
    /// A queue could not be measured or sent to.
    #[error(transparent)]
    Queue(#[from] QueueError),
    /// The deadline passed.
    #[error("the sweep ran out of time")]
    OutOfTime,
}

/// The scheduled job that makes up for lost messages, so that no accepted change stays pending
/// unseen.
pub struct Sweeper {
    /// The table and the queues.
    pub backend: Backend,
}

impl Sweeper {
    /// Publishes the age of the oldest pending blobs and what the scan has found, and resends the
    /// messages of overdue blobs. It carries on past errors where it can, and then returns the
    /// first.
    pub async fn sweep(&self, deadline: Instant, metrics: &Metrics) -> Result<(), SweepError> {
        // Ages come first: they matter most when the rest fails or takes all the time.
        let ages = join_all(Priority::ALL.map(|queue| self.publish_age(queue, metrics)));
        let sweep = async {
            let (mut results, watched) = tokio::join!(ages, watch::publish(&self.backend, metrics));
            results.push(watched.map_err(Into::into));
            for queue in Priority::ALL {
                results.push(
                    self.sweep_queue(queue, deadline - TIME_TO_FINISH, metrics)
                        .await,
                );
            }
            results.into_iter().collect()
        };
        timeout_at(deadline, sweep)
            .await
            .map_err(|_| SweepError::OutOfTime)?
    }

    async fn publish_age(&self, queue: Priority, metrics: &Metrics) -> Result<(), SweepError> {
        let first_pages = (0..SHARDS).map(|shard| {
            self.backend
                .table
                .list(Listing::Pending(queue), shard, None, 1)
        });
        let now = self.backend.host.now();
        let mut oldest = now;
        for page in join_all(first_pages).await {
            let times = page?.entries.into_iter().map(|entry| entry.position.since);
            oldest = times.fold(oldest, Timestamp::min);
        }
        let timer = match queue {
            Priority::Live => Timer::OldestPendingAge,
            Priority::Bulk => Timer::OldestBulkAge,
        };
        metrics.time(timer, now.duration_since(oldest).unsigned_abs());
        Ok(())
    }

    async fn sweep_queue(
        &self,
        queue: Priority,
        stop_at: Instant,
        metrics: &Metrics,
    ) -> Result<(), SweepError> {
        let backlog = self.backend.queue.backlog(queue).await?;
        if backlog >= BACKLOG {
            tracing::info!(?queue, backlog, "queue left alone");
            return Ok(());
        }
        let shards = (0..SHARDS).map(|shard| self.sweep_shard(queue, shard, stop_at, metrics));
        join_all(shards).await.into_iter().collect()
    }

    async fn sweep_shard(
        &self,
        queue: Priority,
        shard: u8,
        stop_at: Instant,
        metrics: &Metrics,
    ) -> Result<(), SweepError> {
        let (listing, mut after, mut result) = (Listing::Pending(queue), None, Ok(()));
        while Instant::now() < stop_at {
            let page = self
                .backend
                .table
                .list(listing, shard, after.as_ref(), PAGE_SIZE)
                .await?;
            let now = self.backend.host.now();
            // A lagging index can list a blob twice.
            let overdue: BTreeSet<BlobId> = (page.entries.into_iter())
                .filter_map(|entry| (entry.due <= now).then_some(entry.position.blob))
                .collect();
            for blobs in Vec::from_iter(overdue).chunks(BLOBS_AT_ONCE) {
                if Instant::now() >= stop_at {
                    break;
                }
                match self.resend(blobs, metrics).await {
                    // While sends fail, taking up more records would only cost writes.
                    Err(error @ SweepError::Queue(_)) => return Err(error),
                    other => result = result.and(other),
                }
            }
            after = page.next;
            if after.is_none() {
                break;
            }
        }
        result
    }

    /// Resends these blobs' messages. Each due time is moved first, so two sweeps never both send
    /// for one blob.
    async fn resend(&self, blobs: &[BlobId], metrics: &Metrics) -> Result<(), SweepError> {
        let backend = &self.backend;
        let reads = blobs.iter().zip(backend.table.read(blobs).await);
        let sweeps = reads.map(async |(blob, known)| {
            let mut known = known?;
            let sweep = backend.update(blob, &mut known, Record::sweep).await?;
            if sweep == SweepAction::GiveUp {
                let (service, key) = (blob.service_name.as_str(), blob.key.as_str());
                tracing::error!(service, key, "no attempt came of any message");
                metrics.count(SweepOutcome::Failed);
            }
            Ok::<_, TableError>(known.filter(|_| sweep == SweepAction::Send))
        });
        let (mut swept, mut result) = (Vec::new(), Ok(()));
        for sweep in join_all(sweeps).await {
            match sweep {
                Ok(stored) => swept.extend(stored),
                Err(error) => result = Err(error.into()),
            }
        }

        let messages: Vec<_> = (swept.iter())
            .map(|stored| (stored.record.priority(), stored.record.message()))
            .collect();
        let failures = backend.send(&messages).await;
        for _ in failures.len()..messages.len() {
            metrics.count(SweepOutcome::Resent);
        }
        let undos = failures.iter().map(async |(index, _)| {
            let (sent, mut known) = (&swept[*index].record, Some(swept[*index].clone()));
            backend
                .update(&sent.blob, &mut known, |record, _| record.undo_sweep(sent))
                .await
        });
        let undone: Result<(), TableError> = join_all(undos).await.into_iter().collect();
        match failures.into_iter().next() {
            Some((_, error)) => Err(error.into()),
            None => result.and(undone.map_err(Into::into)),
        }
    }
}
