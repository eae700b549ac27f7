//! Runs many jobs at once. One loop makes every decision, so nothing needs a lock, and each attempt
//! is a task of its own, so the calls use every core.

use super::attempt::{AttemptResult, attempt};
use super::bucket_queue::{BucketQueue, JobAction};
use super::{Direction, JobOutcome, OpenBucket, WriteJob};
use crate::progress::Progress;
use anyhow::Result;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::pin::pin;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

/// The most calls in flight at the start.
const FIRST_CALLS: usize = 64;
/// The limit on calls in flight rises by one for every this many that end. Each call needs a
/// connection, and opening thousands at once would take a short run longer than its writes do.
const CALLS_PER_RAISE: usize = 16;

/// The settings of a run.
pub struct Writer<'a> {
    /// Which values it writes.
    pub direction: Direction,
    /// A fixed limit on each bucket's writes a second. Without one, the rate ramps up.
    pub rate: Option<NonZeroU32>,
    /// The most calls in flight, over all buckets.
    pub most_calls: usize,
    /// Gives each bucket's storage.
    pub open_bucket: OpenBucket<'a>,
    /// Advances by one for each outcome.
    pub progress: &'a dyn Progress,
}

impl Writer<'_> {
    /// Takes jobs until the channel ends, and gives each to `finish` with its outcome.
    ///
    /// It ends early if `stop` completes or a bucket cannot be written to. It then still waits for
    /// the calls in flight, so that `finish` hears of their writes.
    pub async fn run(
        &self,
        mut jobs: UnboundedReceiver<Box<WriteJob>>,
        stop: impl Future<Output = ()>,
        mut finish: impl FnMut(Box<WriteJob>, JobOutcome),
    ) -> Result<()> {
        let mut scheduler = Scheduler {
            writer: self,
            queues: BTreeMap::new(),
            calls: JoinSet::new(),
            backoffs: JoinSet::new(),
            ended_calls: 0,
        };
        let (mut stop, mut has_more, mut result) = (pin!(stop), true, Ok(()));
        while result.is_ok() && (has_more || !scheduler.is_idle()) {
            let next_turn = scheduler.start_calls();
            tokio::select! {
                () = &mut stop => break,
                job = jobs.recv(), if has_more => match job {
                    Some(job) => scheduler.queue(&job).ready.push_back(job),
                    None => has_more = false,
                },
                Some(call) = scheduler.calls.join_next() => {
                    result = scheduler.settle(call?, &mut finish);
                }
                Some(job) = scheduler.backoffs.join_next() => {
                    let job = job?;
                    scheduler.queue(&job).ready.push_front(job);
                }
                () = async { sleep_until(next_turn.unwrap_or_else(Instant::now)).await },
                    if next_turn.is_some() => {}
            }
        }
        drop(jobs);
        while let Some(call) = scheduler.calls.join_next().await {
            result = result.and(scheduler.settle(call?, &mut finish));
        }
        result
    }
}

/// The jobs that have no outcome yet. Each is in its bucket's queue, in a call or in a backoff.
struct Scheduler<'a> {
    writer: &'a Writer<'a>,
    queues: BTreeMap<String, BucketQueue>,
    calls: JoinSet<(Box<WriteJob>, AttemptResult)>,
    backoffs: JoinSet<Box<WriteJob>>,
    ended_calls: usize,
}

impl Scheduler<'_> {
    fn is_idle(&self) -> bool {
        self.calls.is_empty()
            && self.backoffs.is_empty()
            && self.queues.values().all(|queue| queue.ready.is_empty())
    }

    fn queue(&mut self, job: &WriteJob) -> &mut BucketQueue {
        let bucket = &job.finding.bucket;
        let open = || BucketQueue::new((self.writer.open_bucket)(bucket), self.writer.rate);
        self.queues.entry(bucket.clone()).or_insert_with(open)
    }

    /// Starts each job whose turn has come. Returns the earliest turn that a job still waits for.
    fn start_calls(&mut self) -> Option<Instant> {
        let limit = FIRST_CALLS + self.ended_calls / CALLS_PER_RAISE;
        let start_queue = |queue: &mut BucketQueue| {
            while self.calls.len() < self.writer.most_calls.min(limit) {
                let mut job = match queue.next_job()? {
                    Ok(job) => job,
                    Err(turn) => return Some(turn),
                };
                let (direction, storage) = (self.writer.direction, queue.storage.clone());
                self.calls.spawn(async move {
                    let attempted = attempt(direction, &*storage, &mut job).await;
                    (job, attempted)
                });
            }
            None
        };
        self.queues.values_mut().filter_map(start_queue).min()
    }

    fn settle(
        &mut self,
        (mut job, attempted): (Box<WriteJob>, AttemptResult),
        finish: &mut impl FnMut(Box<WriteJob>, JobOutcome),
    ) -> Result<()> {
        let progress = self.writer.progress;
        self.ended_calls += 1;
        match self
            .queue(&job)
            .after_attempt(&mut job, attempted, progress)?
        {
            JobAction::Finish(outcome) => {
                progress.advance(1);
                finish(job, outcome);
            }
            JobAction::Wait(wait) => {
                self.backoffs.spawn(async move {
                    sleep(wait).await;
                    job
                });
            }
        }
        Ok(())
    }
}
