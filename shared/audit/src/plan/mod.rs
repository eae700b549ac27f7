//! A plan: the writes that repair an audit's findings, with the values that they replace.
//!
//! It is JSON Lines: a [`PlanHeader`], and then one [`Finding`](crate::finding::Finding) for each
//! write. `revert` needs it for as long as a user may want to go back, so every later release must
//! read this format.

mod line;
mod read;
mod save;

pub use read::{Plan, PlanDigest};
pub use save::{earlier_plans, save};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The version of the format that this release writes, and the latest that it reads.
const FORMAT: u32 = 1;

/// A plan's first line.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "blobsync", rename = "plan")]
pub struct PlanHeader {
    /// The version of the format.
    pub format: u32,
    /// When the audit ended.
    pub created_at: Timestamp,
    /// The URL of the deployment that the audit used, if it used one.
    pub deployment: Option<String>,
    /// How many writes it was saved with. A user may have removed some since.
    pub writes: u64,
}
