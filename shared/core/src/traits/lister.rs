//! Listing a bucket's objects, a page at a time.

use crate::model::object::StoredObject;
use crate::model::storage_error::StorageError;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

/// A range of object names: those with `prefix`, from `start` up to but excluding `end`. An empty
/// string sets no limit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NameRange {
    /// What every name begins with.
    pub prefix: String,
    /// The inclusive lower bound.
    pub start: String,
    /// The exclusive upper bound.
    pub end: String,
}

/// A part of a bucket that a listing has yet to cover, from which it can be resumed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemainingRange {
    /// The object names that are still to be listed.
    pub range: NameRange,
    /// Whether the object named `start` has been listed already, and must be skipped.
    pub has_seen_start: bool,
}

/// One page of a listing. It may be empty and yet not be the last.
#[derive(Debug)]
pub struct ObjectPage {
    /// The objects, sorted by the bytes of their names.
    pub items: Vec<ListedObject>,
    /// The token for the next page of the same range, or `None` on the last page.
    pub next_page_token: Option<String>,
}

/// An object as a listing gives it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedObject {
    /// Its name in the bucket, which is its blob's key.
    pub name: String,
    /// What a read of it would give.
    pub object: StoredObject,
}

/// A bucket that can be listed.
#[async_trait]
pub trait Lister: Send + Sync {
    /// Gives one page of at most `max_results` objects.
    async fn list(
        &self,
        range: &NameRange,
        page_token: Option<&str>,
        max_results: usize,
    ) -> Result<ObjectPage, StorageError>;
}
