//! A change: what an application sends to say that a blob was created, edited or deleted.
//!
//! It is validated once, by [`Change::parse`], so later code need not check it again.

mod custom;
mod document;
mod put;
mod request;
mod text;

pub use custom::CustomFault;
pub use put::{RawPut, check_changed_at};
pub use request::{MAX_BYTES, MAX_CHANGES, Request, RequestError};
pub use text::LossyText;

use crate::model::blob::BlobId;
use crate::model::custom_metadata::CustomMetadata;
use crate::model::edit::Edit;
use crate::model::policy::{Disposition, Filename, Serving};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One validated change to one blob.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// The blob that changed.
    pub blob: BlobId,
    /// What happened to it.
    pub op: Op,
    /// When it changed, which orders it among the blob's other changes. `None` always wins.
    pub changed_at: Option<Timestamp>,
    /// Has the object checked even if the change adds nothing, as is needed after a new upload.
    pub force: bool,
    /// The queue that its sync message goes to.
    pub priority: Priority,
    /// Where it comes from, which sets the conditions on it.
    pub origin: Origin,
}

/// Where a change comes from. All but the first are sent by the `blobsync` command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The application. Its changes have no conditions.
    Application,
    /// An export. It is dropped if the object was written after its `changed_at`.
    Export,
    /// A plan. It is dropped in the same way, lets rules replace the object's own headers, and can
    /// be withdrawn.
    Plan,
    /// A plan that has already been written to the object. Only a blob that has a record takes it.
    AppliedPlan,
}

impl Origin {
    /// Whether it is a plan, applied or not.
    pub fn is_planned(self) -> bool {
        matches!(self, Self::Plan | Self::AppliedPlan)
    }
}

/// What a change says about its blob.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Op {
    /// The blob exists, with these fields.
    Put(Put),
    /// The blob is gone. Its pending work is dropped, and its object is left alone.
    Delete,
    /// A plan asks for an object to be checked, and has no row for its blob.
    Check,
}

/// The fields that a put gives its blob.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Put {
    /// The name that a download is saved under.
    pub filename: Filename,
    /// The declared type, which may be malformed. `None` if it was null or too long.
    pub content_type: Option<String>,
    /// The caller's own limit on how this type is served. It can only tighten the policy.
    pub serving: Option<Serving>,
    /// The blob's whole custom metadata, or `None` for `keep_custom`. Uploaders choose it, so a
    /// fault is kept here instead of refusing the change.
    pub custom: Option<Result<CustomMetadata, CustomFault>>,
    /// Whether to show or to download a type that may be shown inline.
    pub disposition: Edit<Disposition>,
    /// The object's `Cache-Control` header.
    pub cache_control: Edit<String>,
}

/// How urgent a change is. Each priority has its own queue, so bulk work never delays live work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    /// An application's own change, synced at once.
    Live,
    /// Part of an import or a repair, synced at a limited rate.
    Bulk,
}

impl Priority {
    /// Both priorities, the more urgent first.
    pub const ALL: [Self; 2] = [Self::Live, Self::Bulk];
}

/// Why a change was refused. It quotes no value, so it is safe to log.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// The field at fault, or `None` if the change as a whole is malformed.
    pub field: Option<String>,
    /// The explanation for the caller.
    pub message: String,
}

impl Refusal {
    /// A refusal that reads "`field` problem", as in "`key` is required".
    pub fn of(field: &str, problem: impl std::fmt::Display) -> Self {
        // Truncated, since an unknown field's name comes from the caller and may be any length.
        let field: String = field.chars().take(100).collect();
        Self {
            message: format!("`{}` {problem}", field.escape_debug()),
            field: Some(field),
        }
    }
}
