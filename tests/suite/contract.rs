//! One set of tests for both the simulated services and the real adapters, to show that they behave
//! alike.

use crate::records::Blob;
use blobsync_cloud::aws::{DynamoTable, SqsQueue};
use blobsync_core::model::blob::{BlobId, ObjectKey};
use blobsync_core::model::change::Priority::{Bulk, Live};
use blobsync_core::model::edit::Edit;
use blobsync_core::model::message::Revision;
use blobsync_core::model::message::SyncMetadata;
use blobsync_core::model::object::{ObjectVersion, Patch};
use blobsync_core::model::record::State;
use blobsync_core::model::settings::Settings;
use blobsync_core::model::storage_error::StorageError;
use blobsync_core::traits::documents::{Documents, StoredDocument};
use blobsync_core::traits::queue::Queue;
use blobsync_core::traits::storage::Storage;
use blobsync_core::traits::table::{Etag, Listing, SHARDS, StoredRecord, SwapOutcome, Table};
use blobsync_tests::gcs::{Fields, StandIn};
use blobsync_tests::loopback::Server;
use blobsync_tests::simulation::{Faults, Sim, in_virtual_time};
use blobsync_tests::stack::stand_ins::{aws::Aws, dynamodb};
use blobsync_tests::stack::{self, Stack};
use serde_json::json;
use std::collections::BTreeMap;
use std::time::Duration;

#[test]
fn the_doubles_keep_the_contract() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        swaps_and_reads(&sim).await;
        listings(&sim).await;
        documents(&sim).await;
        queues(&sim).await;
        sim.world()
            .bucket
            .upload("k", uploaded(), Vec::new())
            .unwrap();
        storage(&sim).await;
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn the_adapters_keep_the_contract() {
    let gcs = StandIn::start(&["blobsync-dev"]);
    let stack = Stack::start(gcs.url()).await;
    stack.set_delivery(false).await;
    let table = DynamoTable::new(stack.sdk_config(), stack.table());
    swaps_and_reads(&table).await;
    listings(&table).await;
    documents(&table).await;

    let [live, bulk] = [stack::Queue::Live, stack::Queue::Bulk].map(|it| stack.queue_url(it));
    queues(&SqsQueue::new(stack.sdk_config(), live, bulk)).await;

    gcs.configure(|behaviour| behaviour.write_interval_ms = 0);
    gcs.put("blobsync-dev", "k", uploaded());
    let settings = Settings::from_iter([("STORAGE_EMULATOR_HOST", gcs.url())]);
    let api = blobsync_cloud::google::GcsClient::new(&settings, stack.http().clone()).unwrap();
    storage(&api.bucket("blobsync-dev")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_benchmark_s_stand_ins_keep_the_contract() {
    let server = Server::start(0, Aws::default().routes()).unwrap();
    let settings = Settings::from_iter([
        ("AWS_ENDPOINT_URL", server.url()),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
    ]);
    let client = blobsync_cloud::https::client(&settings).unwrap();
    let config = blobsync_cloud::aws::sdk_config(&settings, client).unwrap();
    let table = DynamoTable::new(&config, dynamodb::NAME);
    swaps_and_reads(&table).await;
    listings(&table).await;
    documents(&table).await;
    queues(&SqsQueue::new(&config, "live", "bulk")).await;
}

fn pending(key: &str, etag: u64) -> StoredRecord {
    let mut blob = Blob::new();
    blob.accept(&json!({"metadata": {"custom": {"a": "é\u{0}", "b": null}}}));
    blob.record.blob = format!("google/{key}").parse().unwrap();
    // Never overdue, so that the stack's own sweeper leaves it alone.
    blob.record.progress.sent_at = "2999-01-01T00:00:00Z".parse().unwrap();
    StoredRecord {
        record: blob.record,
        etag: Etag(etag),
    }
}

async fn swaps_and_reads(table: &dyn Table) {
    let (first, mut second) = (pending("a/b é", 1), pending("a/b é", u64::MAX));
    second.record.state = State::Synced;
    let holds = |stored: &StoredRecord| Ok(SwapOutcome::Conflict(Some(Box::new(stored.clone()))));
    assert_eq!(
        table.swap(Some(Etag(1)), &first).await,
        Ok(SwapOutcome::Conflict(None))
    );
    assert_eq!(table.swap(None, &first).await, Ok(SwapOutcome::Done));
    assert_eq!(table.swap(None, &second).await, holds(&first));
    assert_eq!(table.swap(Some(Etag(2)), &second).await, holds(&first));
    assert_eq!(
        table.swap(Some(Etag(1)), &second).await,
        Ok(SwapOutcome::Done)
    );

    let absent = |number| format!("google/absent-{number}").parse().unwrap();
    let mut blobs: Vec<BlobId> = (0..250).map(absent).collect();
    let mut expected = vec![Ok(None); 250];
    blobs[130] = second.record.blob.clone();
    expected[130] = Ok(Some(second));
    assert_eq!(table.read(&blobs).await, expected);
    assert_eq!(table.read(&[]).await, []);
}

async fn documents(store: &impl Documents) {
    let [first, second] = [1, 2].map(|number| StoredDocument {
        json: format!("[{number}]"),
        etag: Etag(number),
    });
    assert_eq!(store.read_document("name").await, Ok(None));
    assert_eq!(
        store.swap_document("name", Some(first.etag), &second).await,
        Ok(false)
    );
    assert_eq!(store.swap_document("name", None, &first).await, Ok(true));
    assert_eq!(store.swap_document("name", None, &second).await, Ok(false));
    assert_eq!(
        store.swap_document("name", Some(first.etag), &second).await,
        Ok(true)
    );
    assert_eq!(store.read_document("name").await, Ok(Some(second)));
}

async fn listings(table: &dyn Table) {
    let mut expected: BTreeMap<u8, Vec<_>> = BTreeMap::new();
    for number in (0..100).rev() {
        let mut stored = pending(&format!("k{number}"), 1);
        stored.record.since += Duration::from_micros(number);
        stored.record.state =
            [State::Pending, State::Pending, State::Failed][usize::try_from(number % 3).unwrap()];
        assert_eq!(table.swap(None, &stored).await, Ok(SwapOutcome::Done));
        if let Some((Listing::Pending(Live), shard)) = Listing::of(&stored.record) {
            let record = &stored.record;
            let entry = (record.blob.clone(), record.since, record.due());
            expected.entry(shard).or_default().insert(0, entry);
        }
    }
    assert!(expected.len() > 12, "the keys spread over the shards");
    for shard in 0..SHARDS {
        let (mut listed, mut after) = (Vec::new(), None);
        loop {
            let page = table
                .list(Listing::Pending(Live), shard, after.as_ref(), 2)
                .await
                .unwrap();
            assert!(page.entries.len() <= 2);
            let entries = page.entries.into_iter();
            listed.extend(entries.map(|it| (it.position.blob, it.position.since, it.due)));
            after = page.next;
            if after.is_none() {
                break;
            }
        }
        assert_eq!(listed, expected.remove(&shard).unwrap_or_default());
    }
}

async fn queues(queue: &dyn Queue) {
    let receive = async || {
        let batch = queue
            .receive(Bulk.into(), Duration::from_mins(3))
            .await
            .unwrap();
        batch
            .into_iter()
            .map(|it| (it.receipt, it.body))
            .collect::<Vec<_>>()
    };
    let blob: BlobId = "google/\u{1}\u{FFFF}".parse().unwrap();
    let message = |number| SyncMetadata {
        blob: blob.clone(),
        revision: Revision(number),
    };
    let sent: Vec<SyncMetadata> = (0..25).map(message).collect();
    assert_eq!(queue.send(Bulk, &[]).await, []);
    assert_eq!(queue.send(Bulk, &sent).await, vec![Ok(()); 25]);
    assert_eq!(
        (queue.backlog(Live).await, queue.backlog(Bulk).await),
        (Ok(0), Ok(25))
    );

    let mut received = Vec::new();
    while received.len() < 25 {
        let batch = receive().await;
        assert!(!batch.is_empty());
        received.extend(batch);
    }
    let decode = |(_, body): &(String, String)| SyncMetadata::decode(body).unwrap();
    received.sort_by_key(|message| decode(message).revision);
    assert_eq!(received.iter().map(decode).collect::<Vec<_>>(), sent);
    assert_eq!(queue.backlog(Bulk).await, Ok(0));

    let delays = [
        (received[0].0.as_str(), Duration::from_hours(1)),
        ("no such receipt", Duration::ZERO),
        (received[1].0.as_str(), Duration::ZERO),
    ];
    let results = queue.delay(Bulk.into(), &delays).await;
    assert_eq!(
        results.iter().map(Result::is_ok).collect::<Vec<_>>(),
        [true, false, true]
    );
    assert_eq!(
        receive().await.iter().map(decode).collect::<Vec<_>>(),
        [message(1)]
    );

    let receipts: Vec<_> = received[2..].iter().map(|it| it.0.as_str()).collect();
    assert_eq!(queue.delete(Bulk.into(), &receipts).await, vec![Ok(()); 23]);
    let depth = queue.depth(Bulk.into()).await.unwrap();
    assert_eq!((depth.waiting, depth.in_flight), (0, 2));
}

fn uploaded() -> Fields {
    Fields {
        cache_control: Some("no-store".into()),
        metadata: [("kept".into(), "1".into()), ("dropped".into(), "1".into())].into(),
        ..Fields::of_type("text/html")
    }
}

async fn storage(storage: &dyn Storage) {
    let [key, absent] = ["k", "absent"].map(|key| key.parse::<ObjectKey>().unwrap());
    let patch = Patch {
        content_type: Edit::Set("image/png".into()),
        content_disposition: Edit::Keep,
        cache_control: Edit::Keep,
        metadata: [("new".into(), Some("2".into())), ("dropped".into(), None)]
            .into_iter()
            .collect(),
    };
    let first = storage.read_metadata_for(&key).await.unwrap().version;
    assert_eq!(
        storage.read_metadata_for(&absent).await,
        Err(StorageError::ObjectMissing)
    );
    let write = async |key, patch, version| storage.update_metadata_for(key, patch, version).await;
    assert_eq!(
        write(&absent, &patch, first).await,
        Err(StorageError::ObjectMissing)
    );
    assert_eq!(write(&key, &patch, first).await, Ok(()));

    let second = storage.read_metadata_for(&key).await.unwrap();
    let merged = json!({
        "contentType": "image/png", "cacheControl": "no-store", "metadata": {"kept": "1", "new": "2"},
    });
    assert_eq!(json!(second.metadata), merged);
    let other_generation = ObjectVersion {
        generation: 1,
        ..second.version
    };
    for version in [first, other_generation] {
        assert!(matches!(
            write(&key, &patch, version).await,
            Err(StorageError::Conflict(_))
        ));
    }
    let oversized = Patch {
        metadata: [("a".into(), Some("x".repeat(9000)))].into_iter().collect(),
        ..patch.clone()
    };
    assert!(matches!(
        write(&key, &oversized, second.version).await,
        Err(StorageError::Rejected(_))
    ));
    // Even a write that changes nothing makes every earlier precondition fail.
    assert_eq!(write(&key, &patch, second.version).await, Ok(()));
    assert!(matches!(
        write(&key, &patch, second.version).await,
        Err(StorageError::Conflict(_))
    ));
}
