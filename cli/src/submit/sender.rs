//! Makes the calls of a bulk run, with retries and backpressure.

use super::{Batch, Interrupt, SubmitCounts};
use crate::api::{ApiClient, CallError, ChangeResult};
use crate::terminal::{count, note};
use anyhow::Result;
use blobsync_audit::backoff::Backoff;
use blobsync_core::protocol::error_code::ErrorCode;
use std::cell::Cell;
use std::time::Duration;

const QUEUE_POLL: Duration = Duration::from_secs(2);
const FIRST_GAP: Duration = Duration::from_millis(100);
const LONGEST_GAP: Duration = Duration::from_secs(10);

/// Calls a deployment no faster than it can take. Several calls may share it at once.
pub struct Sender<'a> {
    /// The deployment.
    pub api: &'a ApiClient,
    /// Ends every wait.
    pub interrupt: Interrupt,
    /// The pause before a call. It doubles with each error and shrinks with each success.
    gap: Cell<Duration>,
    has_reported_wait: Cell<bool>,
}

impl<'a> Sender<'a> {
    /// A sender that starts at full speed.
    pub fn new(api: &'a ApiClient, interrupt: Interrupt) -> Self {
        Self {
            api,
            interrupt,
            gap: Cell::default(),
            has_reported_wait: Cell::default(),
        }
    }

    /// Repeats `call` until it gives a value, and retries transient errors for about ten minutes.
    /// Returns `None` after Ctrl-C.
    pub async fn retry<T>(
        &self,
        mut call: impl AsyncFnMut() -> Result<Option<T>, CallError>,
    ) -> Result<Option<T>> {
        let (mut backoff, mut wait) = (Backoff::LONG_RUN, self.gap.get());
        loop {
            self.interrupt.sleep(wait).await;
            if self.interrupt.is_requested() {
                return Ok(None);
            }
            match call().await {
                Ok(Some(value)) => {
                    self.gap.update(|gap| gap * 3 / 4);
                    return Ok(Some(value));
                }
                Ok(None) => wait = QUEUE_POLL,
                Err(error) if error.is_transient() => {
                    let Some(pause) = backoff.next_wait(error.retry_after()) else {
                        return Err(error.into());
                    };
                    note(format!("{}. Trying again in {pause:.1?}.", error.problem()));
                    self.gap
                        .update(|gap| (gap * 2).clamp(FIRST_GAP, LONGEST_GAP));
                    wait = pause;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Sends a batch until each change is recorded or refused, and waits while the bulk queue holds
    /// more than `max_queue`. After Ctrl-C, what was not sent is left in the batch.
    pub async fn send(
        &self,
        batch: &mut Batch,
        max_queue: u64,
        counts: &mut SubmitCounts,
    ) -> Result<()> {
        if batch.changes.is_empty() {
            return Ok(());
        }
        let send_if_room = async || {
            if !self.has_room(max_queue).await? || self.interrupt.is_requested() {
                return Ok(None);
            }
            self.send_once(batch, counts).await.map(Some)
        };
        self.retry(send_if_room).await.map(drop)
    }

    async fn has_room(&self, max_queue: u64) -> Result<bool, CallError> {
        // Messages in backoff count too, or an outage of GCS would fill the queue with them.
        let depth = self.api.queues().await?.bulk.total();
        if depth > max_queue && !self.has_reported_wait.replace(true) {
            let depth = count(depth, "message");
            note(format!(
                "The bulk queue holds {depth}, which is over --max-queue. The remaining rows \
                 will be sent as the worker catches up."
            ));
        }
        Ok(depth <= max_queue)
    }

    /// Makes one try, however full the queue is. If it fails, what is still to be sent is left in
    /// the batch.
    pub async fn send_once(
        &self,
        batch: &mut Batch,
        counts: &mut SubmitCounts,
    ) -> Result<(), CallError> {
        let documents: Vec<&str> = batch.changes.iter().map(|(_, it)| it.as_str()).collect();
        let entries = self.api.changes(&documents).await?;
        let mut fault = None;
        for (change, entry) in std::mem::take(&mut batch.changes).into_iter().zip(entries) {
            match entry {
                ChangeResult::Accepted(accepted) => counts.add(&accepted),
                ChangeResult::Failed(body) if body.error.code == ErrorCode::Unrecorded => {
                    batch.changes.push(change);
                    fault = Some(body.error.message);
                }
                ChangeResult::Failed(body) => {
                    counts.refused += 1;
                    note(format!(
                        "{} was refused: {}. Correct its row, and run this again.",
                        change.0, body.error.message
                    ));
                }
            }
        }
        fault.map_or(Ok(()), |problem| {
            Err(CallError::Unavailable {
                route: "POST /changes".into(),
                problem,
                retry_after: None,
            })
        })
    }
}
