//! The handler's transitions: what a change does to a record. They never touch `lease`, `unsettled`
//! or `synced_revision`, which belong to the worker.

use super::{Record, RetryState, Revision, State};
use crate::model::blob::BlobId;
use crate::model::change::{Change, CustomFault, Origin, Priority};
use crate::model::fields::BlobFields;
use crate::model::policy::{Desired, ObjectPolicy, Policy};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// What an accepted change did. It is the `outcome` in the API's reply.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ChangeOutcome {
    /// It was recorded, and the object will be checked.
    Queued,
    /// It was recorded, and the synced object needs nothing new.
    Unchanged,
    /// It is older than the record, and added nothing.
    Stale,
    /// The blob was recorded as gone.
    Deleted,
}

impl ChangeOutcome {
    /// The word for it in the API, logs and metrics.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// The result of merging one change into a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Accepted {
    /// What the change did.
    pub outcome: ChangeOutcome,
    /// The fault in the custom metadata, if that was ignored.
    pub warning: Option<CustomFault>,
    /// Whether the change was older than the record and added nothing. A forced change is `Queued`
    /// even then.
    pub stale: bool,
}

impl From<ChangeOutcome> for Accepted {
    fn from(outcome: ChangeOutcome) -> Self {
        Self {
            outcome,
            warning: None,
            stale: outcome == ChangeOutcome::Stale,
        }
    }
}

impl Record {
    /// The starting record for a blob that has none: deleted, at revision 0, with no fields.
    pub fn unknown(blob: BlobId, now: Timestamp) -> Self {
        Self {
            blob,
            state: State::Deleted,
            since: now,
            revision: Revision::default(),
            live_revision: Revision::default(),
            synced_revision: Revision::default(),
            fields: BlobFields::default(),
            last_sync: None,
            forced_download: None,
            progress: RetryState::new(now),
            lease: None,
            not_before: None,
            unsettled: false,
            provisional: None,
            keeps_harmless_edits: false,
            made_by_plan: None,
            guard: None,
            check_request: None,
            known_generation: None,
        }
    }

    /// Merges a change into the record. One from an export or a plan is merged provisionally, and
    /// one from an applied plan only if the blob already has a record.
    pub fn accept(&mut self, change: &Change, policy: &Policy, now: Timestamp) -> Accepted {
        let policy = policy.for_blob(&self.blob);
        match change.origin {
            Origin::Export | Origin::Plan => self.accept_provisionally(change, policy, now),
            Origin::AppliedPlan if !self.fields.has_blob() => ChangeOutcome::Unchanged.into(),
            Origin::Application | Origin::AppliedPlan => {
                self.track_plan_origin(change);
                let changes_fallback = self.apply_to_fallback(change, now);
                let accepted = self.merge(change, policy, now);
                self.keeps_harmless_edits &=
                    !changes_fallback && accepted.outcome == ChangeOutcome::Stale;
                accepted
            }
        }
    }

    /// Merges a change into the fields, and queues a sync if the object may need one.
    pub(super) fn merge(
        &mut self,
        change: &Change,
        policy: ObjectPolicy,
        now: Timestamp,
    ) -> Accepted {
        let is_late = self.fields.is_newer_than(change);
        let (old, old_fault) = (self.fields.desired(), self.fields.custom_fault());
        let own_fault = self.fields.apply(change, now);
        let (new, fault) = (self.fields.desired(), self.fields.custom_fault());
        let stale = is_late && new == old && fault == old_fault;
        let outcome = match &new {
            // A plan's object may need a guard, even if its blob is gone.
            _ if change.origin == Origin::Plan => self.queue(change.priority, now),
            Some(_) if change.force => self.queue(change.priority, now),
            _ if stale => ChangeOutcome::Stale,
            None => self.delete_blob(change.priority, now),
            Some(new) if self.stays_synced(old.as_ref(), new, policy) => ChangeOutcome::Unchanged,
            Some(_) => self.queue(change.priority, now),
        };
        Accepted {
            outcome,
            warning: own_fault.or(fault.filter(|_| !stale)),
            stale,
        }
    }

    /// Makes the blob pending at a new revision, with fresh attempts. The caller sends the message.
    pub fn queue(&mut self, priority: Priority, now: Timestamp) -> ChangeOutcome {
        if self.state != State::Pending {
            self.enter(State::Pending, now);
            self.live_revision = Revision::default();
        }
        self.raise_revision(priority, now);
        ChangeOutcome::Queued
    }

    /// Makes the record a tombstone, at a new revision so that earlier messages are out of date.
    pub(super) fn delete(&mut self, priority: Priority, now: Timestamp) -> ChangeOutcome {
        self.raise_revision(priority, now);
        self.enter(State::Deleted, now);
        (self.provisional, self.made_by_plan, self.guard) = (None, None, None);
        (self.keeps_harmless_edits, self.check_request) = (false, None);
        ChangeOutcome::Deleted
    }

    /// Like [`Self::delete`], except that a requested check is still made, since the object
    /// remains.
    pub(super) fn delete_blob(&mut self, priority: Priority, now: Timestamp) -> ChangeOutcome {
        let (check_request, check_priority) = (self.check_request, self.priority());
        self.delete(priority, now);
        if let Some(check_request) = check_request {
            self.request_check(check_request, check_priority, now);
        }
        ChangeOutcome::Deleted
    }

    fn raise_revision(&mut self, priority: Priority, now: Timestamp) {
        self.revision.0 += 1;
        if priority == Priority::Live {
            self.live_revision = self.revision;
        }
        self.progress = RetryState::new(now);
    }

    /// Whether the last sync already gave the object what `new` needs. If so, `last_sync` is
    /// updated to the new serving.
    fn stays_synced(&mut self, old: Option<&Desired>, new: &Desired, policy: ObjectPolicy) -> bool {
        let (State::Synced, Some(old), Some(last_sync)) = (self.state, old, &mut self.last_sync)
        else {
            return false;
        };
        let serving = policy.serving(new);
        let holds = old.target(last_sync.serving) == new.target(serving)
            && !new.has_removals()
            && self.fields.custom_fault().is_none();
        if holds {
            last_sync.serving = serving;
        }
        holds
    }
}
