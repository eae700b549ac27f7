//! The record of what the stand-in was asked and what it answered.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The most calls in the log, to bound memory in a long run. The counts still cover every call.
const CALLS_KEPT: usize = 100_000;

/// The operation that a call asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    /// A read of an object's metadata or content.
    Get,
    /// A write of an object's metadata.
    Patch,
    /// A request for one page of a listing.
    List,
    /// An upload, through the JSON API or a signed URL.
    Upload,
    /// A deletion of an object.
    Delete,
    /// A GET of the bucket itself.
    Bucket,
}

/// One call to the stand-in, and how it was answered.
#[derive(Clone, Debug, Serialize)]
pub struct LoggedCall {
    /// The operation requested.
    pub method: Method,
    /// The bucket's name.
    pub bucket: String,
    /// The object's name, or `None` for a call about the whole bucket.
    pub key: Option<String>,
    /// The URL's query string, still percent-encoded.
    pub query: String,
    /// A PATCH's body.
    pub body: Option<Value>,
    /// The token in the `Authorization` header, if that was sent.
    pub bearer_token: Option<String>,
    /// The reply's HTTP status, or 0 for a call that was left hanging.
    pub status: u16,
    /// Whether the reply was sent in gzip.
    pub compressed: bool,
    /// The size of the reply's body, as sent.
    pub reply_bytes: u64,
    /// When the call arrived, in microseconds since 1970.
    pub arrived_us: i64,
    /// When the reply was ready, in microseconds since 1970.
    pub answered_us: i64,
}

/// Numbers of calls, by method and then by status.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CallCounts(BTreeMap<Method, BTreeMap<u16, u64>>);

impl CallCounts {
    /// How many calls of this method got this status.
    pub fn of(&self, method: Method, status: u16) -> u64 {
        self.0
            .get(&method)
            .and_then(|statuses| statuses.get(&status))
            .copied()
            .unwrap_or(0)
    }

    /// How many calls of this method were made, whatever their status.
    pub fn of_method(&self, method: Method) -> u64 {
        self.0
            .get(&method)
            .map_or(0, |statuses| statuses.values().sum())
    }

    /// How many calls got this status, whatever their method.
    pub fn of_status(&self, status: u16) -> u64 {
        self.0
            .values()
            .filter_map(|statuses| statuses.get(&status))
            .sum()
    }
}

/// The most recent calls, and counts of all calls.
#[derive(Default)]
pub(super) struct CallLog {
    /// Up to [`CALLS_KEPT`] calls, oldest first.
    pub latest: VecDeque<LoggedCall>,
    /// Counts that include the calls dropped from `latest`.
    pub counts: CallCounts,
}

impl CallLog {
    /// Counts and stores a call, dropping the oldest if the log is full.
    pub fn record(&mut self, call: LoggedCall) {
        *self
            .counts
            .0
            .entry(call.method)
            .or_default()
            .entry(call.status)
            .or_default() += 1;
        if self.latest.len() == CALLS_KEPT {
            self.latest.pop_front();
        }
        self.latest.push_back(call);
    }
}
