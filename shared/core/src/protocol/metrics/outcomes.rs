//! The outcomes that are counted. `docs/runbook.md` lists their metrics, and the template's alarms
//! use them.

use crate::model::record::ChangeOutcome;
use crate::model::storage_error::StorageError;

/// How something ended: a value of one metric's `Outcome` dimension, and of a log line's `outcome`.
pub trait Outcome: Copy + Into<&'static str> {
    /// The metric that counts it.
    const METRIC: &'static str;

    /// The word for it in metrics and logs.
    fn name(self) -> &'static str {
        self.into()
    }
}

impl Outcome for ChangeOutcome {
    const METRIC: &'static str = "Changes";
}

/// Why a change has no [`ChangeOutcome`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum NotAccepted {
    /// It failed validation.
    Refused,
    /// The table failed.
    Unrecorded,
}

impl Outcome for NotAccepted {
    const METRIC: &'static str = ChangeOutcome::METRIC;
}

/// What came of one sync message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum SyncOutcome {
    /// The object was patched.
    Written,
    /// The object was already right.
    Matched,
    /// The object had no blob and was unsafe, so it was made a download.
    Guarded,
    /// The object had no blob and was unsafe, but a rule says only to report it.
    Reported,
    /// The object was left alone: it has no blob, or only a harmless edit has made it differ.
    Skipped,
    /// The message had nothing left to do.
    Discarded,
    /// The blob was leased or in backoff, or its batch had no time for it, so the message comes
    /// back.
    Waiting,
    /// The attempt failed, and another will follow.
    Retrying,
    /// The blob became `failed`.
    Failed,
    /// The blob became `missing`.
    Missing,
}

impl Outcome for SyncOutcome {
    const METRIC: &'static str = "Syncs";
}

/// What came of one notification from a bucket.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum NotificationOutcome {
    /// The worker will look at the object.
    Queued,
    /// That generation has been dealt with, or is about to be.
    Duplicate,
    /// A later generation has been dealt with. The worker looks all the same, since GCS does not
    /// promise that generations rise.
    OldGeneration,
    /// It is not about an upload.
    OtherEvent,
    /// No service has its bucket.
    UnknownBucket,
    /// It is not a notification from Cloud Storage.
    Malformed,
    /// Its token is not the pushing account's.
    Refused,
    /// The table failed, so Pub/Sub must send it again.
    Unrecorded,
}

impl Outcome for NotificationOutcome {
    const METRIC: &'static str = "Notifications";
}

/// What came of one read or write of an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CallOutcome {
    /// It succeeded.
    Ok,
    /// The object or its bucket does not exist.
    NotFound,
    /// Another write came first.
    Conflict,
    /// There was no token, or it was refused.
    Denied,
    /// The request will never be accepted.
    Rejected,
    /// Storage failed or did not answer.
    Unavailable,
}

impl Outcome for CallOutcome {
    const METRIC: &'static str = "StorageCalls";
}

impl CallOutcome {
    /// Classifies a call's result.
    pub fn of<T>(result: &Result<T, StorageError>) -> Self {
        match result {
            Ok(_) => Self::Ok,
            Err(StorageError::ObjectMissing | StorageError::BucketMissing(_)) => Self::NotFound,
            Err(StorageError::Conflict(_)) => Self::Conflict,
            Err(StorageError::Credentials(_) | StorageError::Denied(_)) => Self::Denied,
            Err(StorageError::Rejected(_)) => Self::Rejected,
            Err(StorageError::Unavailable { .. } | StorageError::UnknownService) => {
                Self::Unavailable
            }
        }
    }
}

/// What the sweeper did about an overdue blob.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum SweepOutcome {
    /// It sent the message again.
    Resent,
    /// It gave up, and the blob became `failed`.
    Failed,
}

impl Outcome for SweepOutcome {
    const METRIC: &'static str = "Swept";
}
