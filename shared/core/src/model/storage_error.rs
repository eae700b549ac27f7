//! The ways in which a call to storage fails. An adapter classifies each failure once, so no other
//! code has to read a status or a message.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::Duration;

/// Why a call to storage failed. Its message is stored on the record and shown to callers, so it
/// must hold no credential. It may quote a custom value, so a log gets [`Self::for_log`] instead.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StorageError {
    /// The bucket exists, and has no such object.
    #[error("the object does not exist")]
    ObjectMissing,
    /// The bucket does not exist.
    #[error("{0}")]
    BucketMissing(String),
    /// The write's precondition failed, or another write overlapped it.
    #[error("{0}")]
    Conflict(Detail),
    /// No access token could be obtained.
    #[error("{0}")]
    Credentials(String),
    /// Storage refuses such calls until the token, its rights or the bucket's settings change.
    #[error("{0}")]
    Denied(Detail),
    /// The request is invalid, so sending it again cannot help.
    #[error("{0}")]
    Rejected(Detail),
    /// Storage throttled, failed, timed out or sent an unreadable reply. A write may or may not
    /// have been applied.
    #[error("{message}")]
    Unavailable {
        /// What happened.
        message: Detail,
        /// The reply's `Retry-After`, not yet capped at
        /// [`LONGEST_RETRY_AFTER`](crate::model::backoff::LONGEST_RETRY_AFTER).
        retry_after: Option<Duration>,
    },
    /// The blob's service is not configured, so there is no bucket to call.
    #[error("the service is no longer in BLOBSYNC_SERVICES; add it back to sync this blob")]
    UnknownService,
}

impl StorageError {
    /// A transient failure. The message is logged whole, so it must not quote the service's reply.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::Unavailable {
            message: message.into().into(),
            retry_after: None,
        }
    }

    /// The message for a log: without the service's own text, which could quote custom metadata.
    pub fn for_log(&self) -> String {
        let for_log = self.detail().and_then(|detail| detail.for_log.clone());
        for_log.unwrap_or_else(|| self.to_string())
    }

    /// How long storage asked the caller to wait, if it did.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Unavailable { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    /// The particular fault, where the adapter could tell it.
    pub fn diagnosis(&self) -> Option<Diagnosis> {
        self.detail()?.diagnosis
    }

    /// Whether a write may have been refused for its content, so that a smaller one is worth
    /// trying.
    pub fn may_be_due_to_content(&self) -> bool {
        matches!(self, Self::Rejected(_)) || self.diagnosis() == Some(Diagnosis::Intercepted)
    }

    fn detail(&self) -> Option<&Detail> {
        match self {
            Self::Conflict(detail) | Self::Denied(detail) | Self::Rejected(detail) => Some(detail),
            Self::Unavailable { message, .. } => Some(message),
            _ => None,
        }
    }
}

/// A failed call's message, with a version that is safe to log and an optional [`Diagnosis`]. One
/// made from a plain string is logged whole.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Detail {
    message: String,
    for_log: Option<String>,
    diagnosis: Option<Diagnosis>,
}

impl Detail {
    /// A detail whose `message` quotes the service's reply, with `for_log` to log in its place.
    pub fn quoting(message: String, for_log: String) -> Self {
        Self {
            for_log: Some(for_log),
            ..message.into()
        }
    }

    /// Adds the particular fault.
    #[must_use]
    pub fn diagnosed(mut self, diagnosis: Diagnosis) -> Self {
        self.diagnosis = Some(diagnosis);
        self
    }
}

impl From<String> for Detail {
    fn from(message: String) -> Self {
        Self {
            message,
            for_log: None,
            diagnosis: None,
        }
    }
}

impl From<&str> for Detail {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl fmt::Display for Detail {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(formatter)
    }
}

/// A specific fault with a known fix. It lets the command suggest that fix without parsing a
/// message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Diagnosis {
    /// The service does not accept the token at all.
    TokenRefused,
    /// The bucket still has ACLs, and so refuses every federated token.
    UniformAccessRequired,
    /// The bucket bills its callers, which blobsync does not support.
    RequesterPays,
    /// An organization policy, or another rule of the bucket's, forbids the call.
    Constraint,
    /// Something on the way, such as a proxy or a firewall, refused the call.
    Intercepted,
    /// A diagnosis that a newer release added.
    #[serde(other)]
    Unknown,
}
