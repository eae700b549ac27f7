//! The test oracle. It checks the numbered guarantees of `docs/guarantees.md` after every step, and
//! again whenever no work is left.

use super::model::{self, Model};
use super::table::Records;
use crate::gcs::model::{Bucket, Fields, Preconditions};
use blobsync_core::model::message::Revision;
use blobsync_core::model::object::Patch;
use blobsync_core::model::record::{Cause, Record, State, Status};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::Duration;

/// The custom key that someone else writes, and that no change names.
pub const FOREIGN_KEY: &str = "foreign";
/// The longest that storage's `Retry-After` may keep a blob waiting beyond its own backoff.
const LONGEST_RETRY_AFTER: Duration = Duration::from_mins(5);

/// All that has happened to one blob and its object, as seen from outside blobsync.
#[derive(Default)]
pub struct History {
    /// The changes, in the order that they were made.
    pub changes: Vec<Value>,
    /// The object as it was last uploaded, and how many changes had been made by then.
    pub upload: (Fields, usize),
    /// The value that the foreign key was last given.
    pub foreign_value: Option<String>,
    /// The record's revision when someone else last replaced or deleted the object.
    pub replaced_at: Revision,
    /// Whether a write since that upload has tried to force a download.
    pub was_forced: bool,
    /// The faults that this blob has met.
    pub fault_counts: FaultCounts,
    last_write: Option<Duration>,
}

/// Counts of what the services did to one blob. A blob may end `failed` or `missing` only if these
/// explain it.
#[derive(Debug, Default)]
pub struct FaultCounts {
    /// Calls to storage that have not been answered with success.
    pub failed_calls: u32,
    /// Calls to storage that found no object.
    pub not_found: u32,
    /// Writes that storage answered with 400.
    pub rejected: u32,
    /// Calls that storage answered with 403.
    pub denied: u32,
    /// Messages sent for the blob, including those that were lost.
    pub messages_sent: u32,
    /// Sweeps that crashed or failed, and so may have counted a message without sending it.
    pub broken_sweeps: u32,
}

impl FaultCounts {
    fn explain(&self, state: State, cause: Cause) -> bool {
        match (state, cause) {
            (State::Missing, Cause::ObjectMissing) => self.not_found >= 5,
            (State::Failed, Cause::Rejected) => self.rejected > 0,
            (State::Failed, Cause::Undelivered) => self.messages_sent + self.broken_sweeps >= 5,
            (State::Failed, Cause::Denied) => self.denied > 0 && self.failed_calls >= 10,
            (State::Failed, Cause::Unavailable | Cause::Conflict | Cause::ObjectMissing) => {
                self.failed_calls >= 10
            }
            _ => false,
        }
    }
}

/// Tracks what happens to each blob, and keeps the first violation of a guarantee.
#[derive(Default)]
pub struct Oracle {
    /// The history of each blob being checked, by key.
    pub blobs: BTreeMap<String, History>,
    /// Whether to check guarantee 4, which holds only if nothing crashes and clocks agree.
    pub expects_one_writer: bool,
    /// The first violation found.
    pub violation: Option<String>,
}

impl Oracle {
    /// Records a violation, unless there is an earlier one.
    pub fn violate(&mut self, violation: String) {
        self.violation.get_or_insert(violation);
    }

    /// Updates a blob's fault counts, if it is one of those being checked.
    pub fn count(&mut self, key: &str, count: impl FnOnce(&mut FaultCounts)) {
        if let Some(history) = self.blobs.get_mut(key) {
            count(&mut history.fault_counts);
        }
    }

    /// Checks a write to storage: it must not follow another within a second (guarantee 4), or
    /// touch a field that no change named (guarantee 5).
    pub fn check_write(&mut self, key: &str, patch: &Patch, now: Duration) {
        let Some(history) = self.blobs.get_mut(key) else {
            return;
        };
        let last_write = history.last_write.replace(now);
        let is_too_soon = last_write.is_some_and(|last| now < last + Duration::from_secs(1));
        let adds_download = (patch.content_disposition.value())
            .is_some_and(|it| it.starts_with("attachment"))
            && model::kind(&history.upload.0) != Some("attachment");
        history.was_forced |= patch
            .content_type
            .value()
            .is_some_and(|it| it != "image/png")
            || adds_download;
        let was_given = (history.changes.iter()).any(|it| it["cache_control"].is_string());
        if patch.metadata.entries().contains_key(FOREIGN_KEY)
            || !(patch.cache_control.is_keep() || was_given)
        {
            self.violate(format!("guarantee 5: {key} was sent {patch:?}"));
        } else if self.expects_one_writer && is_too_soon {
            self.violate(format!("guarantee 4: {key} was written twice in a second"));
        }
    }

    /// Checks one blob, after a step that changed its record or its object.
    pub fn check_step(&mut self, key: &str, records: &Records, bucket: &Bucket) {
        let Some(history) = self.blobs.get(key) else {
            return;
        };
        let (object, record) = (object(bucket, key), records.of(key));
        if object.and_then(|it| it.metadata.get(FOREIGN_KEY)) != history.foreign_value.as_ref() {
            self.violate(format!(
                "guarantee 5: {key} lost its foreign key: {object:?}"
            ));
        } else if record.is_some_and(|record| is_falsely_synced(record, object, history)) {
            self.violate(format!("guarantee 3: {object:?} is not {record:?}"));
        } else if record.is_some_and(is_delayed_too_long) {
            self.violate(format!(
                "guarantee 2: the next attempt is too far off: {record:?}"
            ));
        }
    }

    /// Checks guarantee 2 once no work is left: the record and the object must match the model.
    /// With `may_fail`, the blob may instead have failed, if its fault counts explain that.
    pub fn check_end(
        &self,
        key: &str,
        records: &Records,
        bucket: &Bucket,
        may_fail: bool,
    ) -> Result<(), String> {
        let (history, record, object) = (&self.blobs[key], records.of(key), object(bucket, key));
        let History {
            changes,
            upload,
            fault_counts,
            ..
        } = history;
        let model = Model::of(changes);
        let wrong = |what: &str| {
            let changes = json!(changes);
            Err(format!(
                "guarantee 2: {what}: {changes} after {upload:?} and {fault_counts:?} left {object:?} and {record:?}"
            ))
        };
        let Some(record) = record else {
            return wrong("no record");
        };
        let (status, expected) = (json!(Status::from(record)), model.status());
        let mut expected = expected.as_object().into_iter().flatten();
        if let Some((name, _)) = expected.find(|(name, value)| status[name] != **value) {
            return wrong(&format!("the record has the wrong {name}"));
        }
        match (record.state, cause(record), model.has_invalid_custom) {
            (State::Deleted, ..) if model.is_deleted() => Ok(()),
            (State::Synced, None, false) | (State::Failed, Some(Cause::InvalidCustom), true) => {
                let fault = object.and_then(|it| model.wrong_field(it, history));
                fault.map_or(Ok(()), |field| {
                    wrong(&format!("the object has the wrong {field}"))
                })
            }
            (State::Missing, Some(Cause::ObjectMissing), _) if object.is_none() => Ok(()),
            (state, Some(cause), _) if may_fail && fault_counts.explain(state, cause) => Ok(()),
            _ => wrong("not the state expected"),
        }
    }
}

fn object<'a>(bucket: &'a Bucket, key: &str) -> Option<&'a Fields> {
    let object = bucket.get(key, Preconditions::default());
    object.ok().map(|it| &it.fields)
}

/// The cause of the record's last error, if it has one.
pub fn cause(record: &Record) -> Option<Cause> {
    (record.progress.last_error.as_ref()).map(|failure| failure.cause)
}

/// Whether the record says that its object is synced, when the object does not match it.
fn is_falsely_synced(record: &Record, object: Option<&Fields>, history: &History) -> bool {
    let claims = record.state == State::Synced || cause(record) == Some(Cause::InvalidCustom);
    if !claims || record.synced_revision <= history.replaced_at {
        return false;
    }
    let status = json!(Status::from(record));
    // A value from before a delete may stay.
    let has_delete = history.changes.iter().any(|it| it["op"] == "delete");
    let is_left_over = |object: &Fields, key: &str| {
        let is_ours = object
            .metadata
            .get(key)
            .is_some_and(|it| Some(it) != history.upload.0.metadata.get(key));
        is_ours && status["metadata"]["custom"][key].is_null() && !has_delete
    };
    object.is_none_or(|object| {
        model::first_mismatch(&status, object).is_some()
            || model::KEYS.iter().any(|key| is_left_over(object, key))
    })
}

/// Whether the next attempt is later than both the backoff and the longest `Retry-After` allow.
fn is_delayed_too_long(record: &Record) -> bool {
    let progress = &record.progress;
    let backoff = Duration::from_secs(u64::from(progress.attempts).pow(4) * 115 / 100 + 2);
    let wait = progress.next_attempt_at.zip(progress.last_error.as_ref());
    wait.is_some_and(|(next, failure)| next > failure.at + backoff.max(LONGEST_RETRY_AFTER))
}
