//! One bucket's part of a run: its waiting jobs, its pace and its failures.

use super::attempt::AttemptResult;
use super::failures::{FailureAction, FailureTracker, describe};
use super::{JobOutcome, Pacer, WriteJob};
use crate::progress::Progress;
use anyhow::{Result, bail};
use blobsync_core::model::storage_error::StorageError;
use blobsync_core::traits::storage::Storage;
use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

/// The least time between two warnings about one bucket.
const WARNING_GAP: Duration = Duration::from_mins(1);

/// What becomes of a job after an attempt.
pub enum JobAction {
    /// The job needs no more attempts, and has this outcome.
    Finish(JobOutcome),
    /// It gets another attempt after this long.
    Wait(Duration),
}

/// One bucket's waiting jobs, with its rate limit and its recent failures.
pub struct BucketQueue {
    /// The bucket.
    pub storage: Arc<dyn Storage>,
    /// The jobs that wait only for their turn.
    pub ready: VecDeque<Box<WriteJob>>,
    pacer: Pacer,
    failures: FailureTracker,
    started: Instant,
    next_warning: Duration,
}

impl BucketQueue {
    /// An empty queue whose pace starts now.
    pub fn new(storage: Arc<dyn Storage>, limit: Option<NonZeroU32>) -> Self {
        Self {
            storage,
            ready: VecDeque::new(),
            pacer: Pacer::new(limit),
            failures: FailureTracker::default(),
            started: Instant::now(),
            next_warning: Duration::ZERO,
        }
    }

    /// The next job if its turn has come, and otherwise the time of that turn. `None` if no job is
    /// ready.
    pub fn next_job(&mut self) -> Option<Result<Box<WriteJob>, Instant>> {
        self.ready.front()?;
        match self.pacer.take_turn(self.started.elapsed()) {
            Ok(()) => self.ready.pop_front().map(Ok),
            Err(turn) => Some(Err(self.started + turn)),
        }
    }

    /// Takes the result of an attempt. An error ends the run.
    pub fn after_attempt(
        &mut self,
        job: &mut WriteJob,
        attempted: AttemptResult,
        progress: &dyn Progress,
    ) -> Result<JobAction> {
        let now = self.started.elapsed();
        let error = match attempted {
            Ok(outcome) => {
                self.pacer.answered(now);
                let Some(outcome) = outcome else {
                    return Ok(JobAction::Wait(Duration::ZERO));
                };
                self.failures.clear();
                return Ok(JobAction::Finish(outcome));
            }
            Err(error) => error,
        };
        let (bucket, problem) = (&job.finding.bucket, describe(&error));
        let wait = match self.failures.add(&error, job.was_left_unfinished, now) {
            FailureAction::Retry => job.backoff.next_wait(error.retry_after()),
            FailureAction::GiveUp => None,
            FailureAction::Stop => bail!("the bucket {bucket} cannot be written to: {problem}"),
        };
        if wait.is_none() || matches!(error, StorageError::Conflict(_)) {
            self.pacer.answered(now);
        } else {
            self.pacer.failed(now, error.retry_after());
            if now >= self.next_warning {
                self.next_warning = now + WARNING_GAP;
                progress.warn(&format!(
                    "{bucket}: {problem}. Trying again, at a lower rate if the errors continue."
                ));
            }
        }
        Ok(wait.map_or(
            JobAction::Finish(JobOutcome::Failed(problem)),
            JobAction::Wait,
        ))
    }
}
