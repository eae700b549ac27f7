//! The reply to an accepted change, which `update-handler` sends and the command reads.

use crate::model::blob::BlobId;
use crate::model::record::{Accepted, ChangeOutcome};
use serde::{Deserialize, Serialize};

/// The API's result for a change that it accepted.
#[derive(Debug, Serialize, Deserialize)]
pub struct AcceptedChange {
    /// The blob, under the service name that its record has.
    #[serde(flatten)]
    pub blob: BlobId,
    /// What the change did.
    pub outcome: ChangeOutcome,
    /// Set for a forced change that was older than the record, whose outcome is still `queued`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    stale: bool,
    /// Why the custom metadata was ignored, if it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl AcceptedChange {
    /// The reply for a change to this blob.
    pub fn new(blob: BlobId, accepted: Accepted) -> Self {
        Self {
            blob,
            outcome: accepted.outcome,
            stale: accepted.stale && accepted.outcome == ChangeOutcome::Queued,
            warning: (accepted.warning).map(|fault| format!("{fault}, so none of it was taken")),
        }
    }

    /// Whether the change added nothing, because a newer one is recorded.
    pub fn is_stale(&self) -> bool {
        self.stale || self.outcome == ChangeOutcome::Stale
    }
}
