//! A record as the API shows it to callers.

use super::{Failure, Guard, Record, Revision, State};
use crate::model::blob::BlobId;
use crate::model::change::Priority;
use crate::model::custom_metadata::CustomMetadata;
use crate::model::edit::Edit;
use crate::model::policy::{Desired, Disposition, Filename, Serving};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A blob's state and recorded fields: the body of `GET /blobs`, which `docs/api.md` describes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// The blob, under the service name that its record has.
    #[serde(flatten)]
    pub blob: BlobId,
    /// Where the blob stands.
    pub state: State,
    /// Its file name. `None` if there is no blob.
    pub filename: Option<Filename>,
    /// Its declared type, before the policy is applied.
    pub content_type: Option<String>,
    /// The caller's own limit on how that type is served.
    pub serving: Option<Serving>,
    /// The kind of `Content-Disposition` that a change asked for.
    pub disposition: Option<Disposition>,
    /// The `Cache-Control` that a change asked for.
    pub cache_control: Option<String>,
    /// Its custom metadata.
    pub metadata: StatusMetadata,
    /// The custom keys that the next sync removes from the object.
    pub keys_to_remove: BTreeSet<String>,
    /// The headers that the next sync removes.
    #[serde(default)]
    pub headers_to_remove: Vec<HeaderField>,
    /// Whether the object's `attachment` is there only because its type may not be shown inline.
    #[serde(default)]
    pub forced_download: bool,
    /// What a guard replaced on the object, if it was guarded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<Guard>,
    /// The time of the newest change. `None` if there has been only a guard.
    pub changed_at: Option<Timestamp>,
    /// The queue that its pending work is on.
    pub priority: Priority,
    /// A counter that rises with each queued change, retry and delete.
    pub revision: Revision,
    /// The attempts at that revision, a successful one included.
    pub attempts: u32,
    /// Why the last attempt failed, or why blobsync gave up.
    pub last_error: Option<Failure>,
    /// When the backoff ends, if the blob is in one.
    pub next_attempt_at: Option<Timestamp>,
    /// When the object was last seen to hold a revision.
    pub synced_at: Option<Timestamp>,
}

/// A status's `metadata`, nested as it is in a change.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatusMetadata {
    /// The custom keys that have a value.
    pub custom: CustomMetadata,
}

/// A header that a null in a change can remove, named as the change names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeaderField {
    /// The `Content-Disposition` header.
    Disposition,
    /// The `Cache-Control` header.
    CacheControl,
}

impl From<&Record> for Status {
    fn from(record: &Record) -> Self {
        let desired = record.fields.desired();
        let desired = desired.as_ref();
        let cleared = desired.into_iter().flat_map(|it| {
            let disposition = (it.disposition == Edit::Clear).then_some(HeaderField::Disposition);
            let cache = (it.cache_control == Edit::Clear).then_some(HeaderField::CacheControl);
            disposition.into_iter().chain(cache)
        });
        Self {
            blob: record.blob.clone(),
            state: record.state,
            filename: desired.map(|it| it.filename.clone()),
            content_type: desired.and_then(|it| it.content_type.clone()),
            serving: desired.and_then(|it| it.serving),
            disposition: desired.and_then(|it| it.disposition.value().copied()),
            cache_control: desired.and_then(|it| it.cache_control.value().cloned()),
            metadata: StatusMetadata {
                custom: desired
                    .map(|it| it.custom.without_nulls())
                    .unwrap_or_default(),
            },
            keys_to_remove: (desired.map(|it| it.custom.nulls())).unwrap_or_default(),
            headers_to_remove: cleared.collect(),
            forced_download: record.forced_download.is_some(),
            guard: record.guard.clone(),
            changed_at: Some(record.fields.changed_at()).filter(|time| *time > Timestamp::MIN),
            priority: record.priority(),
            revision: record.revision,
            attempts: record.progress.attempts,
            last_error: record.progress.last_error.clone(),
            next_attempt_at: record.progress.next_attempt_at,
            synced_at: record.last_sync.map(|sync| sync.at),
        }
    }
}

impl Status {
    /// Reads back the desired state that this status was made from, for a client that has no
    /// record. `None` for a deleted blob.
    pub fn desired(&self) -> Option<Desired> {
        let nulls = self.keys_to_remove.iter().map(|key| (key.clone(), None));
        Some(Desired {
            filename: self.filename.clone()?,
            content_type: self.content_type.clone(),
            serving: self.serving,
            disposition: self.edit(HeaderField::Disposition, self.disposition),
            cache_control: self.edit(HeaderField::CacheControl, self.cache_control.clone()),
            custom: self
                .metadata
                .custom
                .entries()
                .into_iter()
                .chain(nulls)
                .collect(),
        })
    }

    fn edit<T>(&self, field: HeaderField, value: Option<T>) -> Edit<T> {
        match value {
            Some(value) => Edit::Set(value),
            None if self.headers_to_remove.contains(&field) => Edit::Clear,
            None => Edit::Keep,
        }
    }
}
