//! One write of a plan on its way to an outcome.

use crate::backoff::Backoff;
use crate::finding::Finding;
use blobsync_core::model::blob::{InvalidName, ObjectKey};
use tokio::sync::OwnedSemaphorePermit;

/// One write of a plan. The reader waits while too many exist, so drop it once it is finished.
pub struct WriteJob {
    /// Its position among the plan's writes.
    pub index: u64,
    /// Its line of the plan.
    pub finding: Finding,
    /// The object's name.
    pub key: ObjectKey,
    /// Whether an earlier write may have landed, or may still land. `apply` then reads the object
    /// first. `revert` writes it even if it holds the old values, which makes that write fail.
    pub is_unsettled: bool,
    /// For a revert: the deployment still has a record of the blob.
    pub is_recorded: bool,
    /// Whether an earlier run went past it without finishing it.
    pub(super) was_left_unfinished: bool,
    /// Why storage refused the whole write, after which only the safety headers are sent.
    pub(super) refusal: Option<String>,
    /// The retries that it has left.
    pub(super) backoff: Backoff,
    _memory: OwnedSemaphorePermit,
}

impl WriteJob {
    /// A job that holds its share of `memory` until it is dropped.
    pub(super) fn new(
        index: u64,
        finding: Finding,
        was_left_unfinished: bool,
        memory: OwnedSemaphorePermit,
    ) -> Result<Self, InvalidName> {
        Ok(Self {
            index,
            key: finding.key.parse()?,
            finding,
            is_unsettled: false,
            is_recorded: false,
            was_left_unfinished,
            refusal: None,
            backoff: Backoff::LONG_RUN,
            _memory: memory,
        })
    }

    /// Whether the user should be told of this job by name, given how it ended.
    pub fn needs_attention(&self, outcome: &JobOutcome) -> bool {
        self.is_recorded || !matches!(outcome, JobOutcome::Written | JobOutcome::AlreadyDone)
    }
}

/// How a job ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum JobOutcome {
    /// This run wrote the values.
    Written,
    /// The object was found to hold them.
    AlreadyDone,
    /// The object got the plan's type and disposition, but not the rest, for this reason.
    SafetyHeadersOnly(String),
    /// Someone has edited or replaced the object, so it was left alone.
    Changed,
    /// The object no longer exists.
    Gone,
    /// It could not be read or written, for this reason.
    Failed(String),
}

impl JobOutcome {
    /// Whether the object holds the write, or a part of it.
    pub fn is_written(&self) -> bool {
        matches!(
            self,
            Self::Written | Self::AlreadyDone | Self::SafetyHeadersOnly(_)
        )
    }

    /// The word for it in JSON.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Written => "written",
            Self::AlreadyDone => "already_done",
            Self::SafetyHeadersOnly(_) => "safety_headers_only",
            Self::Changed => "changed",
            Self::Gone => "gone",
            Self::Failed(_) => "failed",
        }
    }

    /// What storage refused, or how it failed. It quotes no custom value.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::SafetyHeadersOnly(reason) | Self::Failed(reason) => Some(reason),
            _ => None,
        }
    }
}
