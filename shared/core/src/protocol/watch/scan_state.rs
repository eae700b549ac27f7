//! The scan's stored state: where it has got to, and what it has found.
//!
//! There is one such document, and only the execution that owns it may add to it. So two scans
//! never overlap, and any execution can take up one that another has left.

use super::MAX_EXAMPLES;
use crate::model::blob::BlobId;
use crate::protocol::backend::Document;
use crate::traits::lister::RemainingRange;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};

/// Everything that is kept of the scans.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScanState {
    /// The scan that has begun and not ended.
    pub running: Option<RunningScan>,
    /// The last scan that ended.
    pub last: Option<ScanReport>,
    /// For each bucket, when the last scan that covered all of it began.
    pub complete: BTreeMap<String, Timestamp>,
    /// When the first scan since the last complete one began. `None` if the last scan was complete.
    pub unfinished_since: Option<Timestamp>,
}

impl Document for ScanState {
    const NAME: &'static str = "scan";
}

/// A checkpoint of the scan under way. The counts and the work left are saved together, so no
/// object is counted twice, however often the scan is resumed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunningScan {
    /// The execution that works on it.
    pub owner: String,
    /// When that execution last showed that it is alive.
    pub saved_at: Timestamp,
    /// The listings still to be made. The first is under way.
    pub passes: VecDeque<BucketPass>,
    /// What has been found so far.
    pub report: ScanReport,
    /// Why the last step failed, if it did.
    pub error: Option<String>,
}

/// One listing of a bucket. The first pass repairs only unsafe objects. If it meets harmless ones
/// that need a repair, a second pass follows once every bucket has had its first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BucketPass {
    /// The bucket.
    pub bucket: String,
    /// Whether this is its second pass.
    pub is_second: bool,
    /// Whether this pass has left a repair for the second.
    pub needs_second: bool,
    /// The names that it has yet to cover.
    #[serde(rename = "unlisted")]
    pub remaining: Vec<RemainingRange>,
}

impl BucketPass {
    /// A pass over the whole bucket.
    pub fn new(bucket: String, is_second: bool) -> Self {
        Self {
            bucket,
            is_second,
            needs_second: false,
            remaining: vec![RemainingRange::default()],
        }
    }
}

/// What one scan found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScanReport {
    /// When it began.
    pub began: Timestamp,
    /// When it ended. `None` while it runs.
    pub ended: Option<Timestamp>,
    /// Its counts.
    pub counts: ScanCounts,
    /// The first few objects that it left unsafe.
    pub left_unsafe: Vec<BlobId>,
    /// The first few objects that it found edited.
    pub edited: Vec<BlobId>,
    /// The buckets that could not be listed, each with the reason.
    pub failures: BTreeMap<String, String>,
}

/// A scan's counts of objects.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScanCounts {
    /// All that it listed.
    pub objects: u64,
    /// Those whose records it read.
    pub looked_up: u64,
    /// Those that it had the worker put right.
    pub queued: u64,
    /// Those that are unsafe, have no record and were left alone.
    pub left_unsafe: u64,
    /// Those that a harmless edit since the last scan has made differ from their records.
    pub edited: u64,
}

impl ScanReport {
    /// Counts an object that is left as it is, and names it if it is among the first.
    pub fn add(&mut self, blob: BlobId, is_unsafe: bool) {
        let (count, examples) = if is_unsafe {
            (&mut self.counts.left_unsafe, &mut self.left_unsafe)
        } else {
            (&mut self.counts.edited, &mut self.edited)
        };
        *count += 1;
        if examples.len() < MAX_EXAMPLES {
            examples.push(blob);
        }
    }
}
