//! Keeps one record for each object when several service names share a bucket.
//!
//! A record is stored under the first name of its bucket. A stray one may exist under another name,
//! because the first release kept the names apart and because their order can change. It is merged
//! into the right record the next time that either is read.

use crate::model::blob::BlobId;
use crate::model::record::Record;
use crate::model::services::Services;
use crate::protocol::backend::Backend;
use crate::traits::table::{
    Etag, IndexPage, IndexPosition, Listing, ReadResult, StoredRecord, SwapOutcome, Table,
    TableError,
};
use async_trait::async_trait;
use futures_util::future::join_all;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// A wrapper around a [`Table`], through which every name of a bucket reads the same record.
pub struct SharedBuckets {
    /// The backend whose table is wrapped.
    inner: Backend,
    services: Services,
}

impl SharedBuckets {
    /// Wraps the backend's table, if any two services share a bucket.
    pub fn wrap(inner: Backend, services: &Services) -> Backend {
        let is_alone = |service| services.names_of(service).count() == 1;
        if services.all().iter().all(is_alone) {
            return inner;
        }
        let table = Arc::new(Self {
            inner: inner.clone(),
            services: services.clone(),
        });
        Backend { table, ..inner }
    }

    /// Every id that the object may have a record under, beginning with the one it should have.
    fn ids(&self, blob: &BlobId) -> Vec<BlobId> {
        let Some(service) = self.services.find(Some(blob.service_name.as_str())) else {
            return vec![blob.clone()];
        };
        let id = |name: &_| BlobId {
            service_name: Clone::clone(name),
            key: blob.key.clone(),
        };
        self.services.names_of(service).map(id).collect()
    }

    /// Merges any stray records into the one at `ids[0]`, and returns that one.
    async fn merge_records(
        &self,
        ids: &[BlobId],
        reads: &BTreeMap<&BlobId, ReadResult>,
    ) -> ReadResult {
        let mut primary = reads[&ids[0]].clone()?;
        for id in &ids[1..] {
            let mut stray = reads[id].clone()?;
            // The stray record is cleared only if it has not changed since the merge. Otherwise it
            // is merged again, so no write is lost.
            while let Some(StoredRecord { record: merged, .. }) = stray.clone()
                && !merged.is_empty()
            {
                let merge_record = |record: &mut Record, now| record.merge_record(&merged, now);
                self.inner
                    .update(&ids[0], &mut primary, merge_record)
                    .await?;
                let empty = |record: &mut Record, now| {
                    if *record == merged {
                        record.clear(now);
                    }
                };
                self.inner.update(id, &mut stray, empty).await?;
            }
        }
        Ok(primary)
    }
}

#[async_trait]
impl Table for SharedBuckets {
    async fn read(&self, blobs: &[BlobId]) -> Vec<ReadResult> {
        let ids: Vec<Vec<BlobId>> = blobs.iter().map(|blob| self.ids(blob)).collect();
        let distinct = Vec::from_iter(BTreeSet::from_iter(ids.concat()));
        let reads = self.inner.table.read(&distinct).await;
        let reads = distinct.iter().zip(reads).collect();
        join_all(ids.iter().map(|ids| self.merge_records(ids, &reads))).await
    }

    async fn swap(
        &self,
        expected: Option<Etag>,
        new: &StoredRecord,
    ) -> Result<SwapOutcome, TableError> {
        // A writer may assume that a blob is new without reading, so look for stray records first.
        let blob = &new.record.blob;
        if expected.is_none()
            && self.ids(blob).len() > 1
            && let Some(found) = self.read(std::slice::from_ref(blob)).await.remove(0)?
        {
            return Ok(SwapOutcome::Conflict(Some(Box::new(found))));
        }
        self.inner.table.swap(expected, new).await
    }

    async fn list(
        &self,
        listing: Listing,
        shard: u8,
        after: Option<&IndexPosition>,
        limit: u16,
    ) -> Result<IndexPage, TableError> {
        self.inner.table.list(listing, shard, after, limit).await
    }
}
