use super::{change, pass, record};
use async_trait::async_trait;
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::change::Priority;
use blobsync_core::protocol::admin;
use blobsync_core::protocol::backend::Backend;
use blobsync_core::traits::table::{
    Etag, IndexPage, IndexPosition, Listing, ReadResult, SHARDS, StoredRecord, SwapOutcome, Table,
    TableError,
};
use blobsync_tests::simulation::{Faults, Sim, in_virtual_time};
use serde_json::json;
use std::sync::Arc;

const LIVE: Listing = Listing::Pending(Priority::Live);

/// Records `count` pending blobs, and returns their keys in order.
async fn add_pending(sim: &Sim, count: usize) -> Vec<String> {
    let keys: Vec<String> = (0..count).map(|number| format!("k{number:03}")).collect();
    let change = |key| json!({"key": key, "filename": "f", "content_type": null});
    let changes: Vec<_> = keys.iter().map(change).collect();
    let results = sim.submit(&changes).await;
    assert!(results.iter().all(Option::is_some));
    pass(1).await;
    keys
}

async fn listed_keys(backend: &Backend, limit: u16) -> Vec<String> {
    let (mut listed, mut cursor) = (Vec::new(), None);
    loop {
        let page = admin::list(backend, LIVE, cursor, limit).await.unwrap();
        assert!(page.blobs.len() <= limit.into());
        listed.extend(page.blobs.iter().map(|it| it.blob.key.to_string()));
        cursor = page.next;
        if cursor.is_none() {
            listed.sort();
            return listed;
        }
    }
}

#[test]
fn pages_of_any_size_give_each_blob_once() {
    let mut random = fastrand::Rng::with_seed(1);
    for seed in 0..40 {
        let (count, limit) = (random.usize(..250), random.u16(1..=admin::MAX_PAGE));
        in_virtual_time(async {
            let sim = Sim::new(seed, Faults::default());
            let keys = add_pending(&sim, count).await;
            let listed = listed_keys(&sim.backend(), limit).await;
            assert_eq!(listed, keys, "pages of {limit}");
        });
    }
}

#[test]
fn a_listing_leaves_out_the_blobs_that_enter_it_after_its_first_page() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        add_pending(&sim, 2).await;
        let backend = sim.backend();
        let first = admin::list(&backend, LIVE, None, 1).await.unwrap();
        pass(1).await;
        add_pending(&sim, 50).await;
        let rest = admin::list(&backend, LIVE, first.next, 100).await.unwrap();
        assert_eq!((rest.blobs.len(), rest.next.is_none()), (1, true));
    });
}

/// A table whose index was written with another hash, so that no record is in today's shard.
struct OtherHash(Sim);

#[async_trait]
impl Table for OtherHash {
    async fn read(&self, blobs: &[BlobId]) -> Vec<ReadResult> {
        self.0.read(blobs).await
    }

    async fn swap(
        &self,
        expected: Option<Etag>,
        new: &StoredRecord,
    ) -> Result<SwapOutcome, TableError> {
        self.0.swap(expected, new).await
    }

    async fn list(
        &self,
        listing: Listing,
        shard: u8,
        after: Option<&IndexPosition>,
        limit: u16,
    ) -> Result<IndexPage, TableError> {
        let shard = (shard + 1) % SHARDS;
        self.0.list(listing, shard, after, limit).await
    }
}

#[test]
fn a_record_is_listed_under_whichever_shard_it_was_written() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        let keys = add_pending(&sim, 40).await;
        let backend = Backend {
            table: Arc::new(OtherHash(sim.clone())),
            ..sim.backend()
        };
        assert_eq!(listed_keys(&backend, 7).await, keys);
    });
}

#[test]
fn a_blobs_shard_is_fixed() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        for (key, shard) in [("a", 6), ("7k2m9x4q", 11), ("in box/é.png", 1)] {
            change(&sim, key, "f").await;
            assert_eq!(Listing::of(&record(&sim, key)), Some((LIVE, shard)));
        }
    });
}
