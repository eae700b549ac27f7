//! What a notification or a scan does to a record.
//!
//! Either one only asks the worker to check an object, which it does by the usual protocol. It
//! corrects a new upload. It undoes an edit of the metadata only if that left the object unsafe,
//! since only an operator can make one. Our own writes count as edits, so they cannot trigger more
//! writes.

use super::{Record, State};
use crate::model::change::Priority;
use crate::model::edit::Edit;
use crate::model::object::StoredObject;
use crate::model::policy::{ObjectPolicy, Unrecorded};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// How long an upload without a type may wait for its change. That leaves time to guard it within a
/// minute.
const TIME_TO_ATTACH: Duration = Duration::from_secs(50);

/// A notification's or a scan's request that the worker look at an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckRequest {
    /// The generation that was seen.
    pub generation: u64,
    /// Whether an object with no blob gets a rule's `Cache-Control`, if it has none.
    pub fills_cache_control: bool,
    /// When an object with no type stops waiting for its change. A direct upload has no type until
    /// it is attached, and waiting saves it a second write. Only a notification sets this.
    pub wait_until: Option<Timestamp>,
}

impl CheckRequest {
    /// The request that a notification makes.
    pub fn notified(generation: u64, now: Timestamp) -> Self {
        Self {
            generation,
            fills_cache_control: true,
            wait_until: Some(now + TIME_TO_ATTACH),
        }
    }

    fn is_notified(self) -> bool {
        self.wait_until.is_some()
    }
}

/// What a scan does about one listed object.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ScanAction {
    /// Whether to report it: it is unsafe and stays so, or an edit made it differ from its record.
    pub is_reported: bool,
    /// The request to record, if the worker should look at it.
    pub check_request: Option<CheckRequest>,
}

impl Record {
    /// Has the worker look at the object. The caller sends the message.
    pub fn request_check(
        &mut self,
        check_request: CheckRequest,
        priority: Priority,
        now: Timestamp,
    ) {
        // The earlier deadline stays, so that repeated uploads cannot postpone the guard.
        self.check_request =
            Some(
                self.check_request
                    .map_or(check_request, |earlier| CheckRequest {
                        generation: check_request.generation,
                        fills_cache_control: check_request.fills_cache_control
                            || earlier.fills_cache_control,
                        wait_until: earlier.wait_until.or(check_request.wait_until),
                    }),
            );
        self.keeps_harmless_edits |= self.is_idle();
        self.queue(self.priority_with(priority), now);
    }

    /// Whether a notification of this generation adds nothing: the worker has dealt with it, or is
    /// about to.
    pub fn is_duplicate(&self, generation: u64) -> bool {
        let is_same = |it: CheckRequest| it.is_notified() && it.generation == generation;
        self.known_generation == Some(generation)
            || (self.state == State::Pending && self.check_request.is_some_and(is_same))
    }

    /// Whether the object was uploaded since the worker last dealt with it.
    pub(super) fn is_new_upload(&self, object: &StoredObject) -> bool {
        match (self.known_generation, self.last_sync) {
            (Some(known), _) => known != object.version.generation,
            // A record from before generations were kept.
            (None, Some(last_sync)) if self.fields.has_blob() => {
                object.created > Some(last_sync.at)
            }
            (None, _) => true,
        }
    }

    /// Judges a listed object. `began` is when this scan began, and `since` when the last complete
    /// scan of its bucket did.
    pub fn scan_action(
        &self,
        object: &StoredObject,
        policy: ObjectPolicy,
        began: Timestamp,
        since: Option<Timestamp>,
    ) -> ScanAction {
        // The listing may show the object as it was before the worker wrote it.
        let is_just_synced =
            matches!(self.state, State::Synced | State::Guarded) && self.since >= began;
        let (is_unsafe, is_new) = (
            policy.is_unsafe(&object.metadata),
            self.is_new_upload(object),
        );
        let rule = policy.unrecorded().unwrap_or(Unrecorded::Report);
        let check_request = CheckRequest {
            generation: object.version.generation,
            fills_cache_control: is_new && since.is_some_and(|since| object.created >= Some(since)),
            wait_until: None,
        };
        if self.fields.has_blob() {
            return ScanAction {
                is_reported: !is_unsafe
                    && !is_new
                    && !is_just_synced
                    && self.was_edited(object, policy),
                check_request: (is_unsafe || is_new).then_some(check_request),
            };
        }
        let lacks_header =
            object.metadata.cache_control.is_none() && policy.cache_control().is_some();
        let needs_write = (is_unsafe && rule == Unrecorded::Guard)
            || (lacks_header && check_request.fills_cache_control);
        let is_about_to_be_guarded = self.state == State::Pending
            && self.action_if_unsafe(object, policy) == Unrecorded::Guard;
        ScanAction {
            is_reported: is_unsafe
                && rule == Unrecorded::Report
                && !is_just_synced
                && !is_about_to_be_guarded,
            check_request: needs_write.then_some(check_request),
        }
    }

    /// What the worker does about the object, if it is unsafe and has no blob.
    pub(super) fn action_if_unsafe(
        &self,
        object: &StoredObject,
        policy: ObjectPolicy,
    ) -> Unrecorded {
        match (self.check_request, policy.unrecorded()) {
            _ if self.is_planned() => Unrecorded::Guard,
            (_, Some(rule @ (Unrecorded::Guard | Unrecorded::Ignore))) => rule,
            // The object is newer than its export, so its row was dropped.
            (None, _) => Unrecorded::Guard,
            // A scan makes its own report.
            (Some(check_request), _) if !check_request.is_notified() => Unrecorded::Ignore,
            (_, Some(Unrecorded::Report)) => Unrecorded::Report,
            (_, None) if self.is_new_upload(object) => Unrecorded::Guard,
            // A late notification must not undo an edit, such as a revert.
            (_, None) => Unrecorded::Ignore,
        }
    }

    /// Whether a synced object no longer holds its record. A new rule does not count.
    fn was_edited(&self, object: &StoredObject, policy: ObjectPolicy) -> bool {
        let (State::Synced, Some(desired), Some(last_sync)) =
            (self.state, self.fields.desired(), self.last_sync)
        else {
            return false;
        };
        let was_forced = self.forced_download == Some(object.version.generation);
        let mut patch = policy.patch(&desired, &object.metadata, was_forced);
        if desired.cache_control.is_keep() {
            patch.cache_control = Edit::Keep;
        }
        patch.changes(&object.metadata) && last_sync.serving == policy.serving(&desired)
    }
}
