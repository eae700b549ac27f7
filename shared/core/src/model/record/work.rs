//! The worker's transitions. Each is idempotent, since a table write that timed out may have
//! landed.

use super::{Cause, Failure, LastSync, Lease, Record, Revision, State};
use crate::model::backoff::{MAX_ATTEMPTS, MAX_NOT_FOUND, backoff};
use crate::model::message::Delivery;
use crate::model::policy::Serving;
use crate::model::storage_error::StorageError;
use jiff::Timestamp;
use std::time::Duration;

/// How long a lease lasts: more than two writes that time out. It only avoids wasted work, so
/// safety depends on no clock.
const LEASE: Duration = Duration::from_secs(20);
/// The gap between writes to one object, since GCS allows one a second.
const WRITE_INTERVAL: Duration = Duration::from_secs(1);

/// One attempt to sync a blob, with the state of the record that it began from.
#[derive(Debug, Clone, Copy)]
pub struct Attempt {
    /// A random number that identifies the attempt, and its lease if it takes one.
    pub token: u64,
    /// The revision that it syncs.
    pub revision: Revision,
    /// The record's new [`Record::known_generation`], should it succeed.
    pub(super) generation: Option<u64>,
    /// The record's count when it began, so that a failure is counted only once.
    earlier_attempts: u32,
}

/// How the object is served once an attempt has succeeded, for the record to remember.
#[derive(Debug, Clone, Copy)]
pub struct ServingState {
    /// The serving that the attempt applied.
    pub serving: Serving,
    /// The record's new [`Record::forced_download`].
    pub forced_download: Option<u64>,
}

impl Record {
    /// Begins an attempt at the current revision. `token` must be random.
    pub fn attempt(&self, token: u64) -> Attempt {
        Attempt {
            token,
            revision: self.revision,
            generation: None,
            earlier_attempts: self.progress.attempts,
        }
    }

    /// Takes the lease and marks the record unsettled. Returns false if the blob is not pending, or
    /// must wait for a backoff or another worker.
    pub(crate) fn claim(&mut self, token: u64, now: Timestamp) -> bool {
        let free = self.is_leased_to(token) || self.required_wait(now).is_none();
        if self.state != State::Pending || !free {
            return false;
        }
        self.lease = Some(Lease {
            token,
            until: now + LEASE,
        });
        self.unsettled = true;
        true
    }

    /// Releases the lease, and returns whether this token still held it.
    pub(crate) fn release(&mut self, token: u64, now: Timestamp) -> bool {
        let held = self.is_leased_to(token);
        if held {
            self.lease = None;
            self.not_before = Some(now + WRITE_INTERVAL);
        }
        held
    }

    /// Like [`Self::release`], after a write that succeeded, and also clears `unsettled`. Every
    /// earlier attempt read its precondition before that write, so none of their writes can land
    /// any more.
    pub(crate) fn settle(&mut self, token: u64, now: Timestamp) -> bool {
        let held = self.release(token, now);
        self.unsettled &= !held;
        held
    }

    /// Records that the object holds the attempt's revision, or needed nothing if `served` is
    /// `None`. The blob stays pending if it has a newer one, and fails if its custom metadata is
    /// invalid.
    pub fn mark_synced(&mut self, attempt: Attempt, served: Option<ServingState>, now: Timestamp) {
        if self.state.is_tombstone() || attempt.revision <= self.synced_revision {
            return;
        }
        self.synced_revision = attempt.revision;
        self.known_generation = attempt.generation;
        self.confirm(attempt.revision);
        if let Some(ServingState {
            serving,
            forced_download,
        }) = served
        {
            self.last_sync = Some(LastSync { at: now, serving });
            (self.forced_download, self.guard) = (forced_download, None);
        }
        if self.revision > attempt.revision {
            if self.state == State::Pending {
                self.since = self.progress.sent_at;
            }
            return;
        }
        self.fields.forget_removals();
        (self.keeps_harmless_edits, self.check_request) = (false, None);
        self.progress.attempts += 1;
        self.progress.last_error = None;
        self.progress.dead_letter = None;
        match self.fields.custom_fault() {
            _ if !self.fields.has_blob() => {
                let state = self
                    .guard
                    .as_ref()
                    .map_or(State::Deleted, |_| State::Guarded);
                self.enter(state, now);
            }
            Some(fault) => self.give_up(
                State::Failed,
                Failure::new(Cause::InvalidCustom, &fault, now),
            ),
            None => self.enter(State::Synced, now),
        }
    }

    /// Counts a failed attempt, and then starts a backoff or gives up. It does nothing if the
    /// attempt is already counted, or its revision is no longer pending.
    pub(crate) fn mark_failed(
        &mut self,
        attempt: Attempt,
        error: &StorageError,
        delivery: &Delivery,
        now: Timestamp,
    ) {
        let is_current = self.state == State::Pending && self.revision == attempt.revision;
        if !is_current || self.progress.attempts != attempt.earlier_attempts {
            return;
        }
        let failure = Failure::new(error.into(), error, now);
        // With neither a blob nor an object, there is nothing to wait for.
        if failure.cause == Cause::ObjectMissing && !self.fields.has_blob() {
            self.delete(self.priority(), now);
            return;
        }
        let dead_letter = (!self.supersedes(delivery)).then(|| delivery.id.clone());
        let progress = &mut self.progress;
        progress.attempts += 1;
        progress.sweeps = 0;
        progress.not_found += u32::from(failure.cause == Cause::ObjectMissing);
        let is_last = progress.attempts >= MAX_ATTEMPTS;
        match failure.cause {
            Cause::Rejected => self.give_up(State::Failed, failure),
            Cause::ObjectMissing if progress.not_found >= MAX_NOT_FOUND => {
                self.give_up(State::Missing, failure);
            }
            _ if is_last => {
                progress.dead_letter = dead_letter;
                self.give_up(State::Failed, failure);
            }
            _ => {
                // The token is random, which is all that the jitter needs.
                let delay = backoff(progress.attempts, error.retry_after(), attempt.token);
                progress.next_attempt_at = Some(now + delay);
                progress.last_error = Some(failure);
            }
        }
    }

    fn is_leased_to(&self, token: u64) -> bool {
        self.lease.is_some_and(|lease| lease.token == token)
    }
}
