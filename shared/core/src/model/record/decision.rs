//! Decides what to write to an object, given its record.

use super::{Attempt, Record, ServingState};
use crate::model::edit::Edit;
use crate::model::object::{Patch, StoredObject};
use crate::model::policy::{Desired, ObjectPolicy, Serving, Unrecorded};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The write for one revision of a record and one version of its object.
pub struct Decision {
    /// The attempt that makes it.
    pub attempt: Attempt,
    /// What to write. It may change nothing.
    pub patch: Patch,
    /// Why the object is written, which decides what the record says afterwards.
    pub purpose: Purpose,
    /// Whether a provisional change was dropped, because the object is newer.
    pub has_fallen_back: bool,
}

/// Why a worker writes an object, or leaves it alone.
#[derive(Debug, Clone, Copy)]
pub enum Purpose {
    /// It sets the object to its blob, which is then served this way.
    Blob(ServingState),
    /// It guards an unsafe object that has no blob.
    Guard,
    /// The object is unsafe and has no blob, but a rule says only to report it.
    Report,
    /// The object stays as it is, except that it may get a rule's `Cache-Control`.
    Nothing,
}

impl Decision {
    /// How the blob is served after the write, if that sets the object to a blob.
    pub fn served(&self) -> Option<ServingState> {
        match self.purpose {
            Purpose::Blob(served) => Some(served),
            _ => None,
        }
    }
}

/// The headers that an unsafe object had before it was guarded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guard {
    /// The generation that was guarded.
    pub generation: u64,
    /// The type that it had.
    pub content_type: Option<String>,
    /// The disposition that it had.
    pub content_disposition: Option<String>,
}

impl Record {
    /// Postpones the next attempt, if the object is a direct upload that may still be attached.
    /// Returns whether it did.
    pub(crate) fn wait_for_change(&mut self, object: &StoredObject, now: Timestamp) -> bool {
        let is_unattached = !self.fields.has_blob() && object.metadata.declared_type().is_none();
        let until = (self.check_request.and_then(|it| it.wait_until))
            .filter(|it| is_unattached && *it > now);
        self.progress.next_attempt_at = until.or(self.progress.next_attempt_at);
        until.is_some()
    }

    /// Every generation of its object that the record mentions.
    pub(crate) fn recorded_generations(&self) -> [Option<u64>; 3] {
        let guarded = self.guard.as_ref().map(|guard| guard.generation);
        [self.known_generation, self.forced_download, guarded]
    }

    /// Decides the write. It records any guard or forced download before the write is made, since a
    /// write that times out may still land. `token` must be random.
    pub(crate) fn decide(
        &mut self,
        token: u64,
        object: &StoredObject,
        policy: ObjectPolicy,
    ) -> Decision {
        let (generation, metadata) = (object.version.generation, &object.metadata);
        let as_of = self.provisional.as_ref().map(|it| it.as_of);
        // If a write is unsettled and the object matches, the later write was our own.
        let has_fallen_back = as_of.is_some_and(|as_of| object.was_written_after(as_of))
            && (!self.unsettled || self.wanted(object, policy).0.changes(metadata));
        if has_fallen_back {
            self.fall_back();
        }
        let (patch, purpose) = self.wanted(object, policy);
        let mut attempt = self.attempt(token);
        attempt.generation = Some(generation);
        self.guard.take_if(|guard| guard.generation != generation);
        match purpose {
            Purpose::Blob(served) => {
                self.forced_download = served.forced_download.or(self.forced_download);
            }
            Purpose::Guard => {
                self.guard = Some(Guard {
                    generation,
                    content_type: metadata.content_type.clone(),
                    content_disposition: metadata.content_disposition.clone(),
                });
            }
            // The generation is not recorded as checked, so that a notification can still guard it.
            Purpose::Nothing if policy.is_unsafe(metadata) => {
                attempt.generation = self.known_generation;
            }
            Purpose::Report | Purpose::Nothing => {}
        }
        Decision {
            attempt,
            patch,
            purpose,
            has_fallen_back,
        }
    }

    /// The write that the record calls for now.
    fn wanted(&self, object: &StoredObject, policy: ObjectPolicy) -> (Patch, Purpose) {
        let Some(desired) = self.fields.desired() else {
            return self.wanted_without_blob(object, policy);
        };
        let is_harmless_edit =
            || !policy.is_unsafe(&object.metadata) && !self.is_new_upload(object);
        if self.keeps_harmless_edits && self.provisional.is_none() && is_harmless_edit() {
            return (Patch::default(), Purpose::Nothing);
        }
        self.wanted_for(&desired, object, policy)
    }

    fn wanted_for(
        &self,
        desired: &Desired,
        object: &StoredObject,
        policy: ObjectPolicy,
    ) -> (Patch, Purpose) {
        let (generation, object) = (object.version.generation, &object.metadata);
        let (serving, was_forced) = (
            policy.serving(desired),
            self.forced_download == Some(generation),
        );
        let patch = if self.is_planned() {
            policy.planned_patch(Some(desired), object, was_forced)
        } else {
            policy.patch(desired, object, was_forced)
        };
        let is_forced = serving != Serving::Inline && !desired.keeps_download(object, was_forced);
        let forced_download = is_forced.then_some(generation);
        (
            patch,
            Purpose::Blob(ServingState {
                serving,
                forced_download,
            }),
        )
    }

    fn wanted_without_blob(&self, object: &StoredObject, policy: ObjectPolicy) -> (Patch, Purpose) {
        let metadata = &object.metadata;
        let action = (policy.is_unsafe(metadata)).then(|| self.action_if_unsafe(object, policy));
        let (mut patch, purpose) = match action {
            Some(Unrecorded::Guard) => (policy.guard(metadata), Purpose::Guard),
            Some(Unrecorded::Report) => (Patch::default(), Purpose::Report),
            Some(Unrecorded::Ignore) | None => (Patch::default(), Purpose::Nothing),
        };
        if self.is_planned() {
            patch = policy.planned_patch(None, metadata, false);
        } else if let Some(by_rule) = policy.cache_control()
            && metadata.cache_control.is_none()
            && self.check_request.is_some_and(|it| it.fills_cache_control)
            && self.is_new_upload(object)
        {
            patch.cache_control = Edit::Set(by_rule.to_owned());
        }
        (patch, purpose)
    }

    /// Whether a plan's change waits to be synced.
    pub(super) fn is_planned(&self) -> bool {
        self.provisional.as_ref().is_some_and(|it| it.is_planned)
    }
}
