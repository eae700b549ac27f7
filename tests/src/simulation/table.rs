//! The simulated table, whose index can lag. Each record is encoded and decoded as for DynamoDB.

use super::{Dependency, Sim, Without, World};
use async_trait::async_trait;
use blobsync_cloud::aws::item;
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::record::Record;
use blobsync_core::traits::documents::{Documents, StoredDocument};
use blobsync_core::traits::table::{
    Etag, IndexEntry, IndexPage, IndexPosition, Listing, StoredRecord, SwapOutcome, Table,
    TableError,
};
use jiff::Timestamp;
use std::collections::BTreeMap;
use std::time::Duration;

const INDEX_LAG: Duration = Duration::from_secs(3);

type ShardedEntry = ((Listing, u8), IndexEntry);

struct TableEntry {
    stored: StoredRecord,
    /// The stale entry that the index still shows, and until when.
    lagging: Option<(Option<ShardedEntry>, Timestamp)>,
}

/// The simulated table's records, by blob.
#[derive(Default)]
pub struct Records(BTreeMap<BlobId, TableEntry>);

impl Records {
    /// Every record in the table.
    pub fn all(&self) -> impl Iterator<Item = &Record> {
        self.0.values().map(|row| &row.stored.record)
    }

    /// The record for this key, under any service name. Empty records are skipped.
    pub fn of(&self, key: &str) -> Option<&Record> {
        (self.all()).find(|record| record.blob.key.as_str() == key && !record.is_empty())
    }

    fn index(&self, now: Timestamp) -> impl Iterator<Item = ShardedEntry> {
        self.0.values().filter_map(move |row| match &row.lagging {
            Some((entry, until)) if *until > now => entry.clone(),
            _ => index_entry(&row.stored.record),
        })
    }
}

fn index_entry(record: &Record) -> Option<ShardedEntry> {
    let partition = Listing::of(record)?;
    let position = IndexPosition {
        blob: record.blob.clone(),
        since: record.since,
    };
    Some((
        partition,
        IndexEntry {
            position,
            due: record.due(),
        },
    ))
}

fn failure() -> TableError {
    TableError::Unavailable("simulated".into())
}

impl World {
    fn swap(&mut self, expected: Option<Etag>, new: &StoredRecord) -> SwapOutcome {
        let old = self.records.0.get(&new.record.blob).map(|row| &row.stored);
        if old.map(|stored| stored.etag) != expected {
            return SwapOutcome::Conflict(old.cloned().map(Box::new));
        }
        let shown = old.and_then(|stored| index_entry(&stored.record));
        let lags = self.happens(|faults| faults.late);
        let lagging = lags.then(|| (shown, self.now() + INDEX_LAG));
        let mut stored = item::decode(&item::encode(new)).expect("a readable item");
        stored.record.unsettled &= self.without != Some(Without::Unsettled);
        stored.record.keeps_harmless_edits &= self.without != Some(Without::SparingEdits);
        self.records
            .0
            .insert(new.record.blob.clone(), TableEntry { stored, lagging });
        self.step(
            new.record.blob.key.as_str(),
            format_args!("record {:?}", new.record),
        );
        SwapOutcome::Done
    }

    fn page(
        &mut self,
        partition: (Listing, u8),
        after: Option<&IndexPosition>,
        limit: u16,
    ) -> IndexPage {
        let order = |position: &IndexPosition| (position.since, position.blob.clone());
        let mut entries: Vec<IndexEntry> = (self.records.index(self.now()))
            .filter_map(|(at, entry)| (at == partition).then_some(entry))
            .filter(|entry| after.is_none_or(|after| order(&entry.position) > order(after)))
            .collect();
        entries.sort_by_key(|entry| order(&entry.position));
        // A page may end early, and a full one names a next page even if that is empty.
        let limit = if self.happens(|faults| faults.refused) {
            1
        } else {
            limit.into()
        };
        entries.truncate(limit);
        let next = entries.get(limit - 1).map(|entry| entry.position.clone());
        IndexPage { entries, next }
    }
}

#[async_trait]
impl Table for Sim {
    async fn read(&self, blobs: &[BlobId]) -> Vec<Result<Option<StoredRecord>, TableError>> {
        let wanted = blobs.to_vec();
        let call = self.call(Dependency::Table, move |world| {
            let read = |blob| {
                if world.happens(|faults| faults.refused / 2.0) {
                    return Err(failure());
                }
                Ok(world.records.0.get(blob).map(|row| row.stored.clone()))
            };
            wanted.iter().map(read).collect()
        });
        call.await
            .unwrap_or_else(|| vec![Err(failure()); blobs.len()])
    }

    async fn swap(
        &self,
        expected: Option<Etag>,
        new: &StoredRecord,
    ) -> Result<SwapOutcome, TableError> {
        let new = new.clone();
        let call = self.call(Dependency::Table, move |world| world.swap(expected, &new));
        call.await.ok_or_else(failure)
    }

    async fn list(
        &self,
        listing: Listing,
        shard: u8,
        after: Option<&IndexPosition>,
        limit: u16,
    ) -> Result<IndexPage, TableError> {
        // Nearly every shard is empty, and timing those calls would be most of a run.
        let page = self.world().page((listing, shard), after, limit);
        if page.entries.is_empty() {
            return Ok(page);
        }
        self.call(Dependency::Table, move |_| page.clone())
            .await
            .ok_or_else(failure)
    }
}

#[async_trait]
impl Documents for Sim {
    async fn read_document(&self, name: &str) -> Result<Option<StoredDocument>, TableError> {
        let name = name.to_owned();
        let call = self.call(Dependency::Table, move |world| {
            world.documents.get(&name).cloned()
        });
        call.await.ok_or_else(failure)
    }

    async fn swap_document(
        &self,
        name: &str,
        expected: Option<Etag>,
        new: &StoredDocument,
    ) -> Result<bool, TableError> {
        let (name, new) = (name.to_owned(), new.clone());
        let call = self.call(Dependency::Table, move |world| {
            let is_expected = world.documents.get(&name).map(|it| it.etag) == expected;
            if is_expected {
                world.note(format_args!("document {name} {}", new.json));
                world.documents.insert(name.clone(), new.clone());
            }
            is_expected
        });
        call.await.ok_or_else(failure)
    }
}
