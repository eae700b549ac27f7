//! Handles one message: waits until its blob is free, makes an attempt, and decides whether the
//! message is deleted or delivered again.

use super::SyncJob;
use super::attempt::AttemptOutcome;
use crate::model::backoff::backoff;
use crate::model::record::NextStep;
use crate::protocol::metrics::SyncOutcome;
use crate::traits::table::{ReadResult, StoredRecord, TableError};
use futures_util::FutureExt;
use std::panic::AssertUnwindSafe;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout_at};

/// The longest wait that is slept through in the invocation, which is quicker than a redelivery.
const SHORT_WAIT: Duration = Duration::from_secs(2);
/// The first pause before looking again at a leased blob. It is short because a lease normally
/// lasts one write, and it doubles each time.
const FIRST_LEASE_POLL: Duration = Duration::from_millis(100);
/// The most waits and attempts for a message in one invocation.
const MAX_ROUNDS: u32 = 10;
/// Write conflicts that are retried at once. The next one counts as a failed attempt.
const MAX_RACES: u32 = 3;
/// Time kept free before the deadline for one more attempt.
pub(super) const TIME_TO_ATTEMPT: Duration = Duration::from_secs(10);

/// What becomes of a message once its job has ended.
pub(super) enum MessageAction {
    /// It has nothing left to do.
    Delete,
    /// It stays in the queue, hidden for this long.
    RedeliverIn(Duration),
}

impl SyncJob<'_> {
    /// Handles the message. Any error, even a panic, fails this message alone.
    pub async fn run(self, read: ReadResult) -> MessageAction {
        let run = AssertUnwindSafe(async { self.run_to_end(read?).await });
        let error = match timeout_at(self.deadline, run.catch_unwind()).await {
            Ok(Ok(Ok(action))) => return action,
            Ok(Ok(Err(error))) => error.to_string(),
            Ok(Err(_)) => "the worker panicked".into(),
            Err(_) => "the invocation ran out of time".into(),
        };
        let (service, key) = (self.blob().service_name.as_str(), self.blob().key.as_str());
        tracing::error!(service, key, error, "sync interrupted");
        self.metrics.count(SyncOutcome::Retrying);
        self.back_off()
    }

    /// Leaves the message to a later batch, since this one has no time for it.
    pub fn defer(self) -> MessageAction {
        self.metrics.count(SyncOutcome::Waiting);
        self.back_off()
    }

    /// The backoff for a failure that the record does not count, based on the receive count
    /// instead. Without it, an outage would soon use up the message's receives.
    fn back_off(self) -> MessageAction {
        let random = self.worker.backend.host.random();
        MessageAction::RedeliverIn(backoff(self.delivery.receive_count, None, random))
    }

    async fn run_to_end(
        self,
        mut known: Option<StoredRecord>,
    ) -> Result<MessageAction, TableError> {
        let backend = &self.worker.backend;
        self.update(&mut known, |record, now| record.revive(self.delivery, now))
            .await?;
        if self.next_step(known.as_ref()) == NextStep::Try {
            self.pace.wait_for_turn().await;
        }
        let (mut races, mut poll_interval) = (0, FIRST_LEASE_POLL);
        for _ in 0..MAX_ROUNDS {
            let pause = match self.next_step(known.as_ref()) {
                NextStep::Try => {
                    let Some(object_permit) = self.window.admit_object().await else {
                        return Ok(self.defer());
                    };
                    match self
                        .attempt(&mut known, object_permit, races < MAX_RACES)
                        .await?
                    {
                        AttemptOutcome::Finished => return Ok(self.action(known.as_ref())),
                        AttemptOutcome::RecordChanged => continue,
                        AttemptOutcome::ObjectChanged => {
                            races += 1;
                            continue;
                        }
                    }
                }
                _ if self.is_superseded(known.as_ref()) => break,
                NextStep::Discard | NextStep::DeadLetter => break,
                NextStep::NotBefore(time) => self.time_until(time),
                NextStep::Leased(_) => {
                    poll_interval *= 2;
                    poll_interval / 2
                }
            };
            if pause > SHORT_WAIT || Instant::now() + pause + TIME_TO_ATTEMPT > self.deadline {
                break;
            }
            sleep(pause).await;
            known = backend.read(self.blob()).await?;
        }
        let action = self.action(known.as_ref());
        let outcome = match action {
            MessageAction::Delete => SyncOutcome::Discarded,
            MessageAction::RedeliverIn(_) => SyncOutcome::Waiting,
        };
        self.metrics.count(outcome);
        Ok(action)
    }

    /// Decides from the record whether the message must come back, and when.
    fn action(self, known: Option<&StoredRecord>) -> MessageAction {
        if self.is_superseded(known) {
            return MessageAction::Delete;
        }
        MessageAction::RedeliverIn(match self.next_step(known) {
            NextStep::Discard => return MessageAction::Delete,
            // Each redelivery raises the receive count, until the queue dead-letters the message.
            NextStep::DeadLetter => Duration::ZERO,
            NextStep::Try => SHORT_WAIT,
            NextStep::NotBefore(time) => self.time_until(time),
            NextStep::Leased(until) => self
                .time_until(until)
                .min(SHORT_WAIT * self.delivery.receive_count),
        })
    }

    fn next_step(self, known: Option<&StoredRecord>) -> NextStep {
        let now = self.worker.backend.host.now();
        known.map_or(NextStep::Discard, |stored| {
            stored.record.next_step(self.delivery, now)
        })
    }

    fn is_superseded(self, known: Option<&StoredRecord>) -> bool {
        known.is_some_and(|stored| stored.record.supersedes(self.delivery))
    }

    fn time_until(self, time: jiff::Timestamp) -> Duration {
        let left = time.duration_since(self.worker.backend.host.now());
        left.try_into().unwrap_or_default()
    }
}
