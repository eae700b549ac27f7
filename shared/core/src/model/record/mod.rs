//! A blob's record, and every way that it can change.
//!
//! Each transition is a plain function on the whole record. The table's only job is to replace one
//! version by the next, atomically, so the same rules run in production and in the simulation.

mod accept;
mod check_request;
mod decision;
mod failure;
mod merge;
mod next_step;
mod provisional;
mod status;
mod sweep;
mod work;

pub use accept::{Accepted, ChangeOutcome};
pub use check_request::{CheckRequest, ScanAction};
pub use decision::Guard;
pub(crate) use decision::{Decision, Purpose};
pub use failure::{Cause, Failure};
pub(crate) use next_step::NextStep;
pub use provisional::Provisional;
pub use status::{HeaderField, Status, StatusMetadata};
pub(crate) use sweep::SweepAction;
pub use work::{Attempt, ServingState};

use crate::model::blob::BlobId;
use crate::model::change::Priority;
use crate::model::fields::BlobFields;
use crate::model::message::{Revision, SyncMetadata};
use crate::model::policy::Serving;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// How long a deleted blob's record is kept. It is longer than SQS keeps a message, so no old
/// message can meet a new record whose revisions have started again.
const TOMBSTONE_LIFE: Duration = Duration::from_hours(30 * 24);

/// Where a blob stands. A new put makes a failed, missing or deleted blob pending again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The object has yet to be checked against the newest revision.
    Pending,
    /// The object matched the newest revision when it was last checked.
    Synced,
    /// blobsync gave up. The last error says why.
    Failed,
    /// blobsync gave up because the object does not exist.
    Missing,
    /// The blob is gone. The record stays for 30 days as a tombstone, so that a late put cannot
    /// bring it back.
    Deleted,
    /// There is no blob, but the object was unsafe and has been made a download. Like a tombstone,
    /// the record stays for 30 days.
    Guarded,
}

impl State {
    /// Whether there is no blob, and no work left to do for its object.
    pub fn is_tombstone(self) -> bool {
        matches!(self, Self::Deleted | Self::Guarded)
    }
}

/// Everything that the table stores about one blob: what its object should hold, and how far the
/// sync has got. It is the source of truth, and messages only point to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// The blob, which is also the record's key in the table.
    pub blob: BlobId,
    /// Where the blob stands.
    pub state: State,
    /// When it entered that state. For a pending blob, when its oldest unsynced change came.
    pub since: Timestamp,
    /// A counter that rises with each queued change, retry and delete.
    pub revision: Revision,
    /// The newest revision that a live change made, from which [`Self::priority`] follows. It is
    /// reset when the blob becomes pending again.
    pub live_revision: Revision,
    /// The newest revision that the object is known to have held.
    pub synced_revision: Revision,
    /// The merged fields of its changes. A record in format 1 lacks this member, and gets it from
    /// [`Format1`](crate::model::fields::Format1).
    #[serde(default)]
    pub fields: BlobFields,
    /// The last successful sync, if there has been one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_sync: Option<LastSync>,
    /// The generation of the object whose `attachment` was added only because its type may not be
    /// shown inline. That header is removed if the type later may be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forced_download: Option<u64>,
    /// The attempts, backoff and last error of the newest revision.
    pub progress: RetryState,
    /// The lease of the worker that is writing the object. It may have expired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease: Option<Lease>,
    /// The earliest time for the next write, since GCS allows an object one a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    /// Whether a write was begun that may still land. If so, the next attempt writes even if the
    /// object matches, which makes the earlier write's precondition fail.
    pub unsettled: bool,
    /// The change from an export or a plan that has yet to be checked against the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provisional: Option<Box<Provisional>>,
    /// Set while the record is pending only for a check or a provisional change. Unless that change
    /// is used, the worker then writes the object only if it is unsafe or a new upload, so that a
    /// harmless edit by an operator stays.
    #[serde(
        rename = "spares_edits",
        default,
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub keeps_harmless_edits: bool,
    /// The time of the plan's row that made this record, for as long as nothing else has added to
    /// it. `revert` withdraws such a record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub made_by_plan: Option<Timestamp>,
    /// What a guard replaced on the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<Guard>,
    /// The check that a notification or a scan has asked for, until the worker has made it.
    #[serde(rename = "sighting", skip_serializing_if = "Option::is_none")]
    pub check_request: Option<CheckRequest>,
    /// The generation that the worker last dealt with. Any other is a new upload.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_generation: Option<u64>,
}

/// A sync that succeeded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastSync {
    /// When the object was seen to hold the revision.
    pub at: Timestamp,
    /// How the blob was served. If the policy has changed since, the next put is queued even if its
    /// fields are the same.
    pub serving: Serving,
}

/// One worker's exclusive right to write the object for a while. It only avoids wasted calls:
/// safety comes from each write's precondition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// The random number of the attempt that holds it.
    pub token: u64,
    /// When it expires, in case its holder has died.
    pub until: Timestamp,
}

/// The attempts at one revision. Each new revision starts from zero.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RetryState {
    /// When a message was last sent, or was about to be.
    pub sent_at: Timestamp,
    /// The attempts so far, a successful one included.
    pub attempts: u32,
    /// How many of them found no object.
    pub not_found: u32,
    /// How many times the sweeper has resent the message since the last attempt.
    pub sweeps: u32,
    /// When the backoff ends, if the blob is in one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_attempt_at: Option<Timestamp>,
    /// Why the last attempt failed, or why blobsync gave up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<Failure>,
    /// The id of the one message that goes to the dead-letter queue once the attempts have run out.
    /// Its duplicates are deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_letter: Option<String>,
}

impl RetryState {
    fn new(sent_at: Timestamp) -> Self {
        Self {
            sent_at,
            attempts: 0,
            not_found: 0,
            sweeps: 0,
            next_attempt_at: None,
            last_error: None,
            dead_letter: None,
        }
    }
}

impl Record {
    /// The highest priority among the unsynced changes.
    pub fn priority(&self) -> Priority {
        if self.live_revision > self.synced_revision || self.live_revision == self.revision {
            Priority::Live
        } else {
            Priority::Bulk
        }
    }

    /// The queue to use when work of this priority is added. A pending live blob stays live: the
    /// new message supersedes its old one, and would be slow on the bulk queue.
    pub fn priority_with(&self, added: Priority) -> Priority {
        match self.state {
            State::Pending => added.min(self.priority()),
            _ => added,
        }
    }

    /// Whether no change waits to be synced.
    fn is_idle(&self) -> bool {
        self.synced_revision == self.revision || self.state.is_tombstone()
    }

    /// The message that asks for this revision to be synced.
    pub fn message(&self) -> SyncMetadata {
        SyncMetadata {
            blob: self.blob.clone(),
            revision: self.revision,
        }
    }

    /// When the table may drop the record. Only a tombstone expires.
    pub fn expires_at(&self) -> Option<Timestamp> {
        self.state
            .is_tombstone()
            .then(|| self.since + TOMBSTONE_LIFE)
    }

    fn enter(&mut self, state: State, now: Timestamp) {
        self.state = state;
        self.since = now;
        self.progress.next_attempt_at = None;
    }

    fn give_up(&mut self, state: State, failure: Failure) {
        self.enter(state, failure.at);
        self.progress.last_error = Some(failure);
    }
}
