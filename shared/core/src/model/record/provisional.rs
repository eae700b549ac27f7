//! Changes from an export or a plan, which must never undo a later write.
//!
//! Only the worker sees when an object was last written. So such a change is merged at once, and
//! the record keeps the fields that it would have without it. The worker falls back on those if the
//! object is newer than the change, and otherwise makes the change final by syncing it.

use super::{Accepted, Attempt, ChangeOutcome, Record, Revision, State};
use crate::model::change::{Change, Op, Origin, Priority};
use crate::model::fields::BlobFields;
use crate::model::policy::ObjectPolicy;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A change that holds only if the object was not written after `as_of`. A record has at most one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provisional {
    /// The change's `changed_at`.
    pub as_of: Timestamp,
    /// Whether it comes from a plan.
    pub is_planned: bool,
    /// The revision that it made.
    revision: Revision,
    /// The record's fields without it.
    fallback: BlobFields,
}

impl Record {
    /// Merges a change in a way that can be undone. It takes the place of an older such change.
    pub(super) fn accept_provisionally(
        &mut self,
        change: &Change,
        policy: ObjectPolicy,
        now: Timestamp,
    ) -> Accepted {
        let as_of = change.changed_at.unwrap_or(now);
        if self.provisional.as_ref().is_some_and(|it| it.as_of > as_of) {
            return ChangeOutcome::Stale.into();
        }
        let earlier = (self.provisional.as_ref()).map(|it| (it.revision, self.fields.clone()));
        let is_idle = self.is_idle();
        self.fall_back();
        self.track_plan_origin(change);
        let fallback = self.fields.clone();
        let mut accepted = self.merge(change, policy, now);
        if earlier.is_some() && accepted.outcome != ChangeOutcome::Queued {
            accepted.outcome = self.queue(change.priority, now);
        }
        if accepted.outcome == ChangeOutcome::Queued {
            // A repeat keeps its revision, so that a write of the first copy makes it final.
            let repeated = earlier.filter(|(_, fields)| *fields == self.fields);
            self.keeps_harmless_edits |= is_idle;
            self.provisional = Some(Box::new(Provisional {
                as_of,
                is_planned: change.origin == Origin::Plan,
                revision: repeated.map_or(self.revision, |(revision, _)| revision),
                fallback,
            }));
        }
        accepted
    }

    /// Updates [`Self::made_by_plan`] for a change that is about to be merged.
    pub(super) fn track_plan_origin(&mut self, change: &Change) {
        if change.op == Op::Check {
            return;
        }
        let is_planned = change.origin.is_planned();
        let is_alone = !self.fields.has_blob() || self.made_by_plan == change.changed_at;
        self.made_by_plan = change.changed_at.filter(|_| is_planned && is_alone);
    }

    /// Merges a final change into the fallback, if there is one. Returns whether that altered the
    /// fallback's desired state.
    pub(super) fn apply_to_fallback(&mut self, change: &Change, now: Timestamp) -> bool {
        let Some(Provisional { fallback, .. }) = self.provisional.as_deref_mut() else {
            return false;
        };
        let old = fallback.desired();
        fallback.apply(change, now);
        fallback.desired() != old
    }

    /// Undoes the provisional change, if there is one.
    pub(super) fn fall_back(&mut self) {
        if let Some(provisional) = self.provisional.take() {
            self.fields = provisional.fallback;
            self.made_by_plan = self.made_by_plan.filter(|_| self.fields.has_blob());
        }
    }

    /// Makes the provisional change final, if the object now holds a revision that includes it.
    pub(super) fn confirm(&mut self, held: Revision) {
        self.provisional.take_if(|it| it.revision <= held);
    }

    /// Like [`Self::confirm`], after a write of the safety headers alone. The rest is still to be
    /// written. The generation is recorded, or every scan would see a new upload and queue it
    /// again.
    pub(crate) fn confirm_in_part(&mut self, attempt: Attempt) {
        self.confirm(attempt.revision);
        if self.provisional.is_none() && self.fields.has_blob() {
            self.keeps_harmless_edits = false;
            self.known_generation = attempt.generation;
        }
    }

    /// Withdraws the change that a plan made at `as_of`, for this generation of the object. If only
    /// the plan made the record, all its fields go. Otherwise the change goes if it is still
    /// provisional. Returns whether a message must be sent.
    pub fn withdraw(&mut self, as_of: Timestamp, generation: u64, now: Timestamp) -> bool {
        let is_waiting =
            (self.provisional.as_ref()).is_some_and(|it| it.is_planned && it.as_of == as_of);
        let guards_another_upload =
            (self.guard.as_ref()).is_some_and(|it| it.generation > generation);
        if self.made_by_plan == Some(as_of) {
            self.fields.forget_puts();
        } else if is_waiting {
            self.fall_back();
        } else if self.fields.has_blob() || guards_another_upload {
            return false;
        }
        // The revision rises, so that no attempt under way can mark the record.
        let priority = self.priority_with(Priority::Bulk);
        if self.fields.has_blob() {
            self.queue(priority, now);
            return true;
        }
        if self.state != State::Deleted {
            self.delete_blob(priority, now);
        }
        // Otherwise a late notification or a scan would take the reverted object for a new upload.
        self.known_generation = self.known_generation.max(Some(generation));
        self.state == State::Pending
    }
}
