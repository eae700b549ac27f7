//! A blob's fields, merged from changes that arrive in any order.
//!
//! Each field keeps the value from the newest change that gave it. Whatever an older value put on
//! the object and the newest lacks is marked for removal.
//!
//! A change is first turned into a [`BlobFields`] of its own, so one merge serves both to apply a
//! change to a record and to join two records.

mod custom;
mod format_1;
mod header;
mod timestamped;

pub use format_1::Format1;

use crate::model::change::{Change, CustomFault, Op, Put};
use crate::model::custom_metadata::CustomMetadata;
use crate::model::policy::{Desired, Disposition, Filename, MediaType, Serving};
use custom::CustomField;
use header::HeaderState;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use timestamped::Timestamped;

/// One blob's fields, each with the time of the change that set it. The default has none set.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BlobFields {
    /// The name and the type. Every put gives them, so they are absent only for a deleted blob.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<Timestamped<NameAndType>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    serving: Option<Timestamped<CallerServing>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    disposition: Option<Timestamped<HeaderState<Disposition>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Timestamped<HeaderState<String>>>,
    custom: CustomField,
    /// The time of the newest delete, which cancels every field that is not newer.
    #[serde(skip_serializing_if = "Option::is_none")]
    deleted_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct NameAndType {
    filename: Filename,
    content_type: Option<String>,
}

/// A change's `serving`, with the content type that it came with. It applies only to that type.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct CallerServing {
    serving: Serving,
    content_type: Option<String>,
}

impl BlobFields {
    /// The fields that one put gives, all stamped with `at`.
    pub fn of_put(put: &Put, at: Timestamp) -> Self {
        let file = NameAndType {
            filename: put.filename.clone(),
            content_type: put.content_type.clone(),
        };
        let serving = put.serving.map(|serving| CallerServing {
            serving,
            content_type: put.content_type.clone(),
        });
        Self {
            file: Some(Timestamped::new(file, at)),
            serving: serving.map(|serving| Timestamped::new(serving, at)),
            disposition: HeaderState::from_edit(&put.disposition, at),
            cache_control: HeaderState::from_edit(&put.cache_control, at),
            custom: CustomField::from_change(put.custom.as_ref(), at),
            deleted_at: None,
        }
    }

    fn of_delete(deleted_at: Option<Timestamp>) -> Self {
        Self {
            deleted_at,
            ..Self::default()
        }
    }

    /// Forgets every put, as if none had come. A delete stays, so that it still stops older ones.
    pub(crate) fn forget_puts(&mut self) {
        *self = Self::of_delete(self.deleted_at);
    }

    /// Whether the blob exists: it has a put, and no newer delete.
    pub fn has_blob(&self) -> bool {
        self.file.is_some()
    }

    /// The desired state that this put would give a new blob.
    pub fn desired_by(put: &Put) -> Desired {
        let desired = Self::of_put(put, Timestamp::UNIX_EPOCH).desired();
        desired.expect("a put gives the blob a file")
    }

    /// Merges a change in. Returns the fault in its custom metadata, if that had to be ignored.
    pub fn apply(&mut self, change: &Change, now: Timestamp) -> Option<CustomFault> {
        let at = change.changed_at.unwrap_or(now.max(self.changed_at()));
        let put = match &change.op {
            Op::Put(put) => put,
            Op::Delete => {
                self.merge(Self::of_delete(Some(at)));
                return None;
            }
            Op::Check => return None,
        };
        // A put without a time always wins, even a tie with a delete.
        if change.changed_at.is_none() && self.deleted_at == Some(at) {
            self.deleted_at = Some(at - SignedDuration::from_nanos(1));
        }
        let mut incoming = Self::of_put(put, at);
        // A plan removes no key that its row omits: it has no old value with which to revert that.
        if change.origin.is_planned() {
            self.custom.copy_unnamed_keys_into(&mut incoming.custom);
        }
        incoming.custom = self.custom.prepare(incoming.custom, change.force);
        let fault = incoming.custom.fault();
        // The Unix epoch means that the time is unknown. Such a change loses the merge but may
        // really be newer, so its keys are not marked for removal.
        if at == Timestamp::UNIX_EPOCH && self.custom.is_newer_than(at) {
            incoming.custom = CustomField::default();
        }
        self.merge(incoming);
        fault
    }

    /// Merges in other fields of the same blob. At equal times `other` wins, except against a
    /// delete.
    pub fn merge(&mut self, other: Self) {
        timestamped::keep_newest(&mut self.file, other.file);
        timestamped::keep_newest(&mut self.serving, other.serving);
        header::merge(&mut self.disposition, other.disposition);
        header::merge(&mut self.cache_control, other.cache_control);
        self.custom.merge(other.custom);
        self.deleted_at = self.deleted_at.max(other.deleted_at);
        if let Some(deleted_at) = self.deleted_at {
            self.file.take_if(|file| file.at <= deleted_at);
            self.serving.take_if(|serving| serving.at <= deleted_at);
            header::apply_delete(&mut self.disposition, deleted_at);
            header::apply_delete(&mut self.cache_control, deleted_at);
            self.custom.apply_delete(deleted_at);
        }
    }

    /// Whether a newer change is recorded. At equal times a delete counts as newer than a put.
    pub(crate) fn is_newer_than(&self, change: &Change) -> bool {
        (change.changed_at.filter(|_| change.op != Op::Check)).is_some_and(|at| {
            at < self.changed_at() || (change.op != Op::Delete && self.deleted_at == Some(at))
        })
    }

    /// The time of the newest change.
    pub fn changed_at(&self) -> Timestamp {
        let put_at = self.file.as_ref().map(|file| file.at);
        put_at.max(self.deleted_at).unwrap_or(Timestamp::MIN)
    }

    /// The object's desired state, or `None` for a deleted blob. The worker, the audit and the API
    /// all derive it here, so they cannot disagree.
    pub fn desired(&self) -> Option<Desired> {
        let file = &self.file.as_ref()?.value;
        let serving = self.serving.as_ref().map(|it| &it.value);
        let serving = serving.filter(|it| is_same_type(&it.content_type, &file.content_type));
        Some(Desired {
            filename: file.filename.clone(),
            content_type: file.content_type.clone(),
            serving: serving.map(|it| it.serving),
            disposition: header::edit(self.disposition.as_ref()),
            cache_control: header::edit(self.cache_control.as_ref()),
            custom: self.custom.wanted(),
        })
    }

    /// Why the newest custom metadata was ignored, if it was. The last valid one then still
    /// applies.
    pub fn custom_fault(&self) -> Option<CustomFault> {
        self.custom.fault()
    }

    /// Clears the pending removals once a sync has made them, so that each is made only once.
    pub(crate) fn forget_removals(&mut self) {
        header::mark_removed(&mut self.disposition);
        header::mark_removed(&mut self.cache_control);
        self.custom.removals = CustomMetadata::default();
    }

    /// The size of the custom metadata, which is the only part that can be large.
    pub(crate) fn custom_bytes(&self) -> usize {
        self.custom.bytes()
    }
}

/// Compares content types as the policy does, ignoring letter case and parameters.
#[expect(clippy::ref_option, reason = "both are fields of this type")]
fn is_same_type(one: &Option<String>, other: &Option<String>) -> bool {
    let [one, other] = [one, other].map(|it| it.as_deref().and_then(MediaType::parse));
    one == other
}
