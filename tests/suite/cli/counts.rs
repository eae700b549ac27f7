//! The counts that `status` opens with, on tables too large for the local stack.

use async_trait::async_trait;
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::change::Change;
use blobsync_core::model::policy::Policy;
use blobsync_core::model::record::{Cause, Failure, Record, State};
use blobsync_core::model::services::Services;
use blobsync_core::model::settings::Settings;
use blobsync_core::protocol::admin::{self, Count};
use blobsync_core::traits::table::{
    Etag, IndexEntry, IndexPage, IndexPosition, Listing, ReadResult, SHARDS, StoredRecord,
    SwapOutcome, Table, TableError,
};
use jiff::Timestamp;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const TIME: Timestamp = Timestamp::UNIX_EPOCH;

/// A table of `blobs` failed blobs, with the keys 0, 1 and so on. Records are generated on demand.
struct Failures {
    blobs: usize,
    /// From a key's number to its record.
    record: fn(usize) -> ReadResult,
    calls: AtomicUsize,
}

#[async_trait]
impl Table for Failures {
    async fn read(&self, blobs: &[BlobId]) -> Vec<ReadResult> {
        self.calls.fetch_add(1, Relaxed);
        let numbers = blobs.iter().map(|blob| blob.key.as_str().parse().unwrap());
        numbers.map(self.record).collect()
    }

    async fn swap(&self, _: Option<Etag>, _: &StoredRecord) -> Result<SwapOutcome, TableError> {
        panic!("counting wrote a record")
    }

    async fn list(
        &self,
        listing: Listing,
        shard: u8,
        after: Option<&IndexPosition>,
        limit: u16,
    ) -> Result<IndexPage, TableError> {
        assert_eq!(after, None, "only the first page of a shard is counted");
        self.calls.fetch_add(1, Relaxed);
        let end = self.blobs * usize::from(listing == Listing::Failed);
        let numbers = (shard.into()..end).step_by(SHARDS.into());
        let entry = |number| {
            let blob = format!("google/{number}").parse().unwrap();
            let position = IndexPosition { blob, since: TIME };
            IndexEntry {
                position,
                due: TIME,
            }
        };
        let entries: Vec<IndexEntry> = numbers.take(limit.into()).map(entry).collect();
        let last = entries.get(usize::from(limit) - 1);
        let next = last.map(|entry| entry.position.clone());
        Ok(IndexPage { entries, next })
    }
}

fn stored(state: State, cause: Cause, custom: &Value) -> StoredRecord {
    let settings = Settings::from_iter([("BLOBSYNC_SERVICES", "google=bucket")]);
    let put =
        json!({"key": "k", "filename": "f", "content_type": null, "metadata": {"custom": custom}});
    let put = serde_json::value::to_raw_value(&put).unwrap();
    let change = Change::parse(&put, &Services::from_settings(&settings).unwrap(), TIME).unwrap();
    let mut record = Record::unknown(change.blob.clone(), TIME);
    record.accept(&change, &Policy::default(), TIME);
    record.state = state;
    record.progress.last_error = Some(Failure::new(cause, &"", TIME));
    let etag = Etag(0);
    StoredRecord { record, etag }
}

/// The count of failed blobs, and the number of calls that all the counts took.
async fn count(blobs: usize, record: fn(usize) -> ReadResult) -> (Count, usize) {
    let table = Failures {
        blobs,
        record,
        calls: AtomicUsize::new(0),
    };
    let counts = admin::count(&table).await.unwrap();
    for empty in [counts.pending, counts.missing] {
        assert_eq!((empty.blobs, empty.exact), (0, true));
    }
    (counts.failed, table.calls.into_inner())
}

#[tokio::test]
async fn a_million_blobs_take_no_more_calls_than_thousands_and_give_a_lower_bound() {
    let denied = |_| Ok(Some(stored(State::Failed, Cause::Denied, &json!({}))));
    for (blobs, counted, exact) in [(2500, 2500, true), (1_000_000, 10_000, false)] {
        let expected = Count {
            blobs: counted,
            exact,
            examined: 1000,
            causes: [(Cause::Denied, 1000)].into(),
        };
        assert_eq!(count(blobs, denied).await, (expected, 64 + 10));
    }
}

#[tokio::test]
async fn a_record_overrules_the_index_and_an_unreadable_one_is_counted_without_a_cause() {
    let record = |number| match number {
        0 => Ok(None),
        1 => Ok(Some(stored(State::Synced, Cause::Denied, &json!({})))),
        2 => Err(TableError::Unreadable("a later format".into())),
        3 => Ok(Some(stored(State::Failed, Cause::Rejected, &json!({})))),
        _ => Ok(Some(stored(State::Failed, Cause::Denied, &json!({})))),
    };
    let expected = Count {
        blobs: 148,
        exact: true,
        examined: 147,
        causes: [(Cause::Denied, 146), (Cause::Rejected, 1)].into(),
    };
    assert_eq!(count(150, record).await.0, expected);
}

#[tokio::test]
async fn fewer_records_are_read_when_they_are_large_or_the_table_is_failing() {
    let large = |_| {
        let custom = json!({"note": "x".repeat(8000)});
        Ok(Some(stored(State::Failed, Cause::Denied, &custom)))
    };
    let (counted, _) = count(2500, large).await;
    assert_eq!((counted.blobs, counted.examined), (2500, 200));

    let throttled = |_| Err(TableError::Unavailable("throttled".into()));
    let (counted, calls) = count(2500, throttled).await;
    assert_eq!((counted.blobs, counted.examined, calls), (2500, 0, 64 + 1));
}
