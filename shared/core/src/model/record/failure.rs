//! Why a blob is not synced.

use crate::model::storage_error::StorageError;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const MAX_MESSAGE_CHARACTERS: usize = 1000;

/// The kind of a blob's last error. `docs/api.md` says which kinds are retried, and for how long.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    /// The object does not exist, or not yet.
    ObjectMissing,
    /// The service's bucket does not exist.
    BucketMissing,
    /// Someone else kept writing to the object.
    Conflict,
    /// The worker could not get a Google token.
    Credentials,
    /// Storage refuses the worker's calls.
    Denied,
    /// Storage refused the request as invalid, so it is not retried.
    Rejected,
    /// Storage throttled, failed or did not answer.
    Unavailable,
    /// The blob's service is no longer configured.
    UnknownService,
    /// The custom metadata is invalid. Everything else was written.
    InvalidCustom,
    /// The sweeper resent the message several times, and no worker made an attempt.
    Undelivered,
}

impl Cause {
    /// The words for all the causes.
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;

    /// The word for it in the API and logs.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl From<&StorageError> for Cause {
    fn from(error: &StorageError) -> Self {
        match error {
            StorageError::ObjectMissing => Self::ObjectMissing,
            StorageError::BucketMissing(_) => Self::BucketMissing,
            StorageError::Conflict(_) => Self::Conflict,
            StorageError::Credentials(_) => Self::Credentials,
            StorageError::Denied(_) => Self::Denied,
            StorageError::Rejected(_) => Self::Rejected,
            StorageError::Unavailable { .. } => Self::Unavailable,
            StorageError::UnknownService => Self::UnknownService,
        }
    }
}

/// A blob's last error, as it is stored on the record and shown to callers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// Its kind, for programs to decide by.
    pub cause: Cause,
    /// Its description, for people.
    pub message: String,
    /// When it happened.
    pub at: Timestamp,
}

impl Failure {
    /// Truncates the message to 1,000 characters, which keeps the record small.
    pub fn new(cause: Cause, message: &dyn std::fmt::Display, at: Timestamp) -> Self {
        let message = message
            .to_string()
            .chars()
            .take(MAX_MESSAGE_CHARACTERS)
            .collect();
        Self { cause, message, at }
    }
}
