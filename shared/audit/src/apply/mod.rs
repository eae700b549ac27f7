//! Carries out a plan, or undoes it, by writing straight to storage.
//!
//! [`feed()`] turns the plan's lines into [`WriteJob`]s, and a [`Writer`] takes each to its
//! [`JobOutcome`] at the pace that its bucket allows. A channel joins the two, so a caller can put
//! a step between them.
//!
//! The plan holds every old value, and every write has preconditions. So a run can be killed at any
//! moment and started again. A [`Checkpoint`] only saves it time.

mod attempt;
mod bucket_queue;
mod checkpoint;
mod failures;
mod feed;
mod job;
mod pacer;
mod spot_check;
#[cfg(test)]
mod tests;
mod writer;

pub use checkpoint::{Checkpoint, FinishedWrites};
pub use feed::feed;
pub use job::{JobOutcome, WriteJob};
pub use pacer::Pacer;
pub use spot_check::was_undone;
pub use writer::Writer;

use blobsync_core::traits::storage::Storage;
use std::sync::Arc;

/// Which of a plan's two sets of values a run writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// The new values, which repair each object.
    Apply,
    /// The old values, which undo the repair.
    Revert,
}

impl Direction {
    /// The name of its command.
    pub fn name(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Revert => "revert",
        }
    }

    /// The direction that undoes this one.
    #[must_use]
    pub fn opposite(self) -> Self {
        match self {
            Self::Apply => Self::Revert,
            Self::Revert => Self::Apply,
        }
    }
}

/// Gives the storage for a bucket's name.
pub type OpenBucket<'a> = &'a dyn Fn(&str) -> Arc<dyn Storage>;
