//! `scripts/test` runs these one at a time, since each needs the whole machine.

use super::{StackWithGcs, eventually, timed, zip};
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::record::{Record, State};
use blobsync_tests::gcs::{Fault, Method};
use blobsync_tests::stack::{Function, Queue};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use std::time::Duration;

impl StackWithGcs {
    async fn accept_all(&self, changes: &[Value], per_request: usize) {
        let send = async |changes: &[Value]| drop(self.accept(&json!(changes)).await);
        stream::iter(changes.chunks(per_request))
            .for_each_concurrent(2, send)
            .await;
    }

    /// Moves the pending records ten minutes on, in place of waiting for them to be overdue.
    /// Gives how many there are.
    async fn age_pending(&self, blobs: &[BlobId]) -> usize {
        let (backend, mut pending) = (self.backend(), 0);
        for (blob, known) in blobs.iter().zip(backend.table.read(blobs).await) {
            let age = |record: &mut Record, _| {
                if record.state == State::Pending {
                    record.progress.sent_at -= Duration::from_mins(10);
                    record.progress.next_attempt_at = None;
                }
                usize::from(record.state == State::Pending)
            };
            pending += backend
                .update(blob, &mut known.unwrap(), age)
                .await
                .unwrap();
        }
        pending
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_thousand_changes_survive_failing_storage_killed_workers_and_a_purge() {
    let pipeline = StackWithGcs::start().await;
    let stack = &pipeline.stack;
    pipeline
        .gcs
        .configure(|gcs| (gcs.get_latency_ms, gcs.patch_latency_ms) = (30, 60));
    pipeline.gcs.inject(Fault {
        share: Some(0.2),
        ..Fault::status(503)
    });
    let keys: Vec<String> = (0..1000).map(|number| format!("k{number}")).collect();
    let mut changes = Vec::new();
    for key in &keys {
        pipeline.upload(key);
        changes.extend((0..10).map(|number| {
            let mut change = timed(zip(key, &format!("v{number}")), number);
            change["metadata"] = json!({"custom": {format!("key{number}"): number}});
            change
        }));
    }
    fastrand::Rng::with_seed(1).shuffle(&mut changes);

    for (round, changes) in (0..).zip(changes.chunks(2000)) {
        // A write that hangs shows that a worker is in the middle of its batch, holding a lease.
        pipeline.gcs.inject(Fault {
            method: Some(Method::Patch),
            times: Some(1),
            hang: true,
            ..Fault::default()
        });
        let kill = async {
            let hangs = async || pipeline.gcs.counts().of(Method::Patch, 0) > round;
            eventually("a write that hangs", hangs).await;
            assert!(stack.kill(Function::SyncWorker) > 0);
        };
        tokio::join!(pipeline.accept_all(changes, 50), kill);
        if round == 3 {
            assert!(stack.queue_length(Queue::Live).await > 0);
            let purge = stack
                .sqs()
                .purge_queue()
                .queue_url(stack.queue_url(Queue::Live));
            purge.send().await.unwrap();
        }
    }

    let blobs: Vec<BlobId> = keys
        .iter()
        .map(|key| format!("google/{key}").parse().unwrap())
        .collect();
    let backend = pipeline.backend();
    let heal = async || {
        let backlog = async || {
            backend
                .queue
                .backlog(blobsync_core::model::change::Priority::Live)
                .await
        };
        eventually("an idle queue", async || backlog().await == Ok(0)).await;
        let pending = pipeline.age_pending(&blobs).await;
        stack.invoke(Function::Sweeper, &json!({})).await.unwrap();
        // Long enough that a killed worker's lease lapses before the sweeper runs out of sends.
        tokio::time::sleep(Duration::from_secs(5)).await;
        pending == 0
    };
    eventually("every blob", heal).await;

    for key in &keys {
        assert!(
            pipeline.has_name(key, "v9"),
            "{}",
            pipeline.status(key).await
        );
        assert_eq!(json!(pipeline.object(key).metadata), json!({"key9": "9"}));
    }
    assert!(stack.logs(Function::Sweeper).contains("resent"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_live_change_passes_twenty_thousand_bulk_ones() {
    let pipeline = StackWithGcs::start().await;
    let stack = &pipeline.stack;
    let bulk = |number| {
        let mut change = timed(zip(&format!("bulk{number}"), "f"), 0);
        pipeline.upload(change["key"].as_str().unwrap());
        change["priority"] = json!("bulk");
        change
    };
    stack.set_delivery(false).await;
    pipeline
        .accept_all(&(0..21_000).map(bulk).collect::<Vec<_>>(), 250)
        .await;
    stack.set_delivery(true).await;
    eventually("bulk work", async || !pipeline.gcs.calls().is_empty()).await;
    assert!(stack.queue_length(Queue::Bulk).await >= 20_000);

    pipeline.upload("live");
    pipeline.accept(&zip("live", "f")).await;
    let status = pipeline.settled("live").await;
    let time = |name: &str| {
        status[name]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    assert!(
        time("synced_at")
            .duration_since(time("changed_at"))
            .as_secs()
            < 5,
        "{status}"
    );
    assert!(stack.queue_length(Queue::Bulk).await > 15_000);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_burst_of_shuffled_changes_causes_no_conflict_and_few_writes() {
    let pipeline = StackWithGcs::start().await;
    pipeline
        .gcs
        .configure(|gcs| (gcs.get_latency_ms, gcs.patch_latency_ms) = (30, 60));
    let keys: Vec<String> = (0..20).map(|number| format!("k{number}")).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    for key in &keys {
        pipeline.upload(key);
        let change = |number| timed(zip(key, &format!("v{number}")), number);
        let mut changes: Vec<Value> = (0..10).map(change).collect();
        rng.shuffle(&mut changes);
        join_all(changes.iter().map(|change| pipeline.accept(change))).await;
    }
    for key in &keys {
        assert_eq!(pipeline.settled(key).await["state"], "synced");
        assert!(pipeline.has_name(key, "v9"));
    }
    let counts = pipeline.gcs.counts();
    assert_eq!(counts.of_status(409) + counts.of_status(429), 0);
    assert!(counts.of_method(Method::Patch) <= 40, "{counts:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_largest_requests_and_batches_fit_in_128_mib() {
    let pipeline = StackWithGcs::start().await;
    let stack = &pipeline.stack;
    stack.set_delivery(false).await;
    let letters = || ('0'..='z').filter(char::is_ascii_alphanumeric);
    let pairs = letters().flat_map(|first| letters().map(move |second| format!("{first}{second}")));
    let most_keys: Value = pairs.take(2700).map(|key| (key, 0)).collect();
    for (count, custom) in [(220, most_keys), (500, json!({"a": "x".repeat(8191)}))] {
        let change = |number| {
            let mut change = timed(zip(&format!("{count}-{number}"), "f"), 0);
            pipeline.upload(change["key"].as_str().unwrap());
            change["metadata"] = json!({"custom": custom});
            change["priority"] = json!("bulk");
            change
        };
        let request: Value = (0..count).map(change).collect();
        assert!(request.to_string().len() > 4_100_000);
        // The second time, the records exist.
        for _ in 0..2 {
            assert_eq!(
                pipeline.accept(&request).await[count - 1]["outcome"],
                "queued"
            );
        }
    }
    stack.set_delivery(true).await;
    for key in ["220-219", "500-499"] {
        assert_eq!(pipeline.settled(key).await["state"], "synced");
    }
    assert_eq!(pipeline.object("220-219").metadata.len(), 2700);
    #[cfg(target_os = "linux")]
    for function in [Function::UpdateHandler, Function::SyncWorker] {
        let peak = stack.peak_memory_mib(function);
        println!("{function:?} held {peak} MiB");
        assert!(peak < 128);
    }
}
