//! Large batches: their pace, and the window that bounds their memory.

use super::{pass, record, upload, with_outage};
use async_trait::async_trait;
use blobsync_core::model::blob::ObjectKey;
use blobsync_core::model::change::Priority;
use blobsync_core::model::object::{ObjectVersion, Patch, StoredObject};
use blobsync_core::model::policy::Policy;
use blobsync_core::model::record::State;
use blobsync_core::model::settings::Settings;
use blobsync_core::model::storage_error::StorageError;
use blobsync_core::protocol::metrics::Metrics;
use blobsync_core::protocol::worker::{BulkRate, Worker};
use blobsync_core::traits::queue::ReceivedMessage;
use blobsync_core::traits::storage::Storage;
use blobsync_tests::simulation::{Dependency, Faults, Sim, in_virtual_time};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::Instant;

/// Uploads and records the blobs `k0`, `k1` and so on, and receives their messages.
async fn batch_of(sim: &Sim, count: usize, custom: &Value) -> Vec<ReceivedMessage> {
    for key in keys(count) {
        upload(sim, &key);
        let change = json!({
            "key": key, "filename": "f", "content_type": null, "metadata": {"custom": custom},
        });
        assert!(sim.submit(&[change]).await[0].is_some());
    }
    let batches = (0..count).flat_map(|_| sim.world().receive(Priority::Live));
    batches.collect()
}

fn keys(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("k{number}"))
}

async fn time_to_sync(sim: &Sim, queue: Priority, batch: &[ReceivedMessage]) -> Duration {
    let started = sim.world().elapsed();
    assert_eq!(sim.work(queue, batch).await, Some(Vec::new()));
    sim.world().elapsed().saturating_sub(started)
}

#[test]
fn bulk_work_reaches_its_rate_and_keeps_to_it() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        let batch = batch_of(&sim, 300, &Value::Null).await;
        let took = time_to_sync(&sim, Priority::Bulk, &batch).await;
        assert!((3000..3010).contains(&took.as_millis()), "{took:?}");
        // Repeated messages need no write, so the rate limit does not delay them.
        assert!(time_to_sync(&sim, Priority::Bulk, &batch).await < Duration::from_secs(1));
    });
}

#[test]
fn a_batch_larger_than_the_window_is_synced_whole() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        let batch = batch_of(&sim, 1200, &json!({"a": "b"})).await;
        time_to_sync(&sim, Priority::Live, &batch).await;
        assert!(keys(1200).all(|key| record(&sim, &key).state == State::Synced));
    });
}

#[test]
fn slow_storage_costs_no_large_blob_its_attempt() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        let batch = batch_of(&sim, 100, &json!({"note": "\u{1}".repeat(8000)})).await;
        sim.world().faults.late_write = 1.0;
        let failed = sim.work(Priority::Live, &batch).await;
        assert_eq!(failed.map(|ids| ids.len()), Some(100));
        // Each blob has made one whole attempt, or was deferred without beginning one.
        let attempts = keys(100).map(|key| record(&sim, &key).progress.attempts);
        assert_eq!(attempts.collect::<BTreeSet<_>>(), [0, 1].into());
        assert!(keys(100).all(|key| record(&sim, &key).lease.is_none()));
    });
}

#[test]
fn an_hour_of_slow_storage_dead_letters_no_deferred_message() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        batch_of(&sim, 100, &json!({"note": "\u{1}".repeat(8000)})).await;
        sim.world().faults.late_write = 1.0;
        while sim.world().elapsed() < Duration::from_hours(1) {
            let batch: Vec<_> = (0..100)
                .flat_map(|_| sim.world().receive(Priority::Live))
                .collect();
            let failed = sim.work(Priority::Live, &batch).await.unwrap();
            for done in batch.iter().filter(|it| !failed.contains(&it.id)) {
                sim.world().delete(&done.id);
            }
            pass(5).await;
        }
        assert!(sim.world().queues.dead.is_empty());
        sim.world().faults.late_write = 0.0;
        sim.start_workers();
        assert!(sim.quiet().await);
        assert!(keys(100).all(|key| record(&sim, &key).state == State::Synced));
    });
}

#[test]
fn a_table_that_is_down_fails_each_message_of_a_large_batch_in_time() {
    in_virtual_time(async {
        let healthy = Sim::new(1, Faults::default());
        let batch = batch_of(&healthy, 1200, &Value::Null).await;
        let sim = with_outage(Dependency::Table, Duration::from_hours(1));
        let failed = sim.work(Priority::Bulk, &batch).await;
        assert_eq!(failed.map(|ids| ids.len()), Some(1200));
    });
}

/// Storage that never answers a read, and notes when each began.
#[derive(Default)]
struct HungStorage(Mutex<Vec<Instant>>);

#[async_trait]
impl Storage for HungStorage {
    async fn read_metadata_for(&self, _: &ObjectKey) -> Result<StoredObject, StorageError> {
        self.0.lock().unwrap().push(Instant::now());
        std::future::pending().await
    }

    async fn update_metadata_for(
        &self,
        _: &ObjectKey,
        _: &Patch,
        _: ObjectVersion,
    ) -> Result<(), StorageError> {
        unreachable!("no read has succeeded")
    }
}

#[test]
fn a_batch_reads_160_objects_at_once_and_begins_no_read_too_late() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        let batch = batch_of(&sim, 600, &Value::Null).await;
        let (storage, metrics) = (Arc::new(HungStorage::default()), Metrics::default());
        let service = record(&sim, "k0").blob.service_name;
        let worker = Worker {
            backend: sim.backend(),
            storages: [(service, storage.clone() as _)].into_iter().collect(),
            policy: Policy::default(),
            bulk_rate: BulkRate::from_settings(&Settings::default()).unwrap(),
        };
        let started = Instant::now();
        let deadline = started + Duration::from_secs(30);
        let failed = worker.process(Priority::Live, batch, deadline, &metrics);
        assert_eq!(failed.await.len(), 600);

        // Each read times out after 8 seconds.
        let reads = storage.0.lock().unwrap();
        let waves =
            reads.chunk_by(|a, b| (*a - started).as_secs() / 8 == (*b - started).as_secs() / 8);
        assert_eq!(waves.map(<[_]>::len).collect::<Vec<_>>(), [160; 3]);
        let attempts = keys(600).map(|key| record(&sim, &key).progress.attempts);
        assert_eq!(attempts.sum::<u32>(), 480);
        assert!(
            metrics
                .lines("s")
                .contains(r#""Outcome":"waiting","Syncs":120"#)
        );
    });
}
