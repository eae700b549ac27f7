use super::{StackWithGcs, eventually, zip};
use blobsync_core::model::change::Priority;
use blobsync_core::model::message::SyncMetadata;
use blobsync_tests::gcs::{Fault, Fields};
use blobsync_tests::stack::{Function, Queue, Stack};
use serde_json::json;

impl StackWithGcs {
    /// Skips hours of backoff: waits for the first attempt, and then raises the record's count of
    /// attempts. The simulation tests the full wait.
    async fn skip_to_attempt(&self, blob: &str, attempt: u32) {
        let (backend, blob) = (self.backend(), blob.parse().unwrap());
        let skip = async || {
            let mut known = backend.read(&blob).await.unwrap();
            let update = backend.update(&blob, &mut known, |record, _| {
                let progress = &mut record.progress;
                let has_failed = progress.attempts > 0;
                if has_failed {
                    progress.not_found = progress.not_found.min(1) * (attempt - 1);
                    progress.attempts = attempt - 1;
                }
                has_failed
            });
            update.await.unwrap()
        };
        eventually("the first attempt", skip).await;
    }

    async fn move_dead_letter_back(&self) {
        let (sqs, url) = (self.stack.sqs(), self.stack.queue_url(Queue::DeadLetter));
        let received = sqs.receive_message().queue_url(url).send().await.unwrap();
        let message = SyncMetadata::decode(received.messages()[0].body().unwrap()).unwrap();
        assert!(
            self.backend()
                .send(&[(Priority::Live, message)])
                .await
                .is_empty()
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_comes_back_after_3_seconds_and_then_after_18() {
    let pipeline = StackWithGcs::start().await;
    pipeline.upload("k");
    pipeline.gcs.inject(Fault {
        times: Some(2),
        ..Fault::status(503)
    });
    pipeline.accept(&zip("k", "f")).await;
    eventually("two attempts", async || {
        pipeline.status("k").await["attempts"] == 2
    })
    .await;
    let waiting = pipeline.status("k").await;
    assert_eq!(waiting["last_error"]["cause"], "unavailable");
    let time =
        |value: &serde_json::Value| value.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let delay =
        time(&waiting["next_attempt_at"]).duration_since(time(&waiting["last_error"]["at"]));
    assert!((18..=20).contains(&delay.as_secs()), "{waiting}");

    assert_eq!(pipeline.settled("k").await["state"], "synced");
    let times: Vec<i64> = pipeline
        .gcs
        .calls()
        .iter()
        .map(|call| call.arrived_us / 1000)
        .collect();
    assert!(
        times[1] - times[0] >= 3000 && times[2] - times[1] >= 18_000,
        "{times:?}"
    );
    let requests = pipeline.stack.aws_requests(Function::SyncWorker);
    let visibilities: Vec<u64> = (requests.iter())
        .filter_map(|request| request.body["Entries"][0]["VisibilityTimeout"].as_u64())
        .collect();
    // The time that the record's write took counts toward the wait.
    assert!(
        matches!(visibilities[..], [1..=3, 15..=20]),
        "{visibilities:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_bucket_ends_failed_and_its_dead_letter_revives_the_blob() {
    let builder = Stack::builder().parameter("Services", "google=not-there");
    let pipeline = StackWithGcs::start_with(builder).await;
    pipeline.accept(&zip("k", "f")).await;
    pipeline.skip_to_attempt("google/k", 10).await;
    let failed = pipeline.settled("k").await;
    assert_eq!(
        (&failed["state"], &failed["attempts"]),
        (&json!("failed"), &json!(10))
    );
    assert_eq!(failed["last_error"]["cause"], "bucket_missing");
    pipeline.until_queue_holds(Queue::DeadLetter, 1).await;

    pipeline.gcs.put("not-there", "k", Fields::default());
    pipeline.move_dead_letter_back().await;
    eventually("revival", async || {
        pipeline.status("k").await["state"] == "synced"
    })
    .await;
    assert_eq!(pipeline.status("k").await["attempts"], 1);
    assert_eq!(
        pipeline
            .gcs
            .object("not-there", "k")
            .unwrap()
            .metageneration,
        2
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deleted_or_missing_blob_is_discarded_and_an_unreadable_message_is_kept() {
    let pipeline = StackWithGcs::start().await;
    pipeline.stack.set_delivery(false).await;
    pipeline.upload("deleted");
    pipeline.accept(&zip("deleted", "f")).await;
    let result = pipeline
        .accept(&json!({"op": "delete", "key": "deleted"}))
        .await;
    assert_eq!(result["outcome"], "deleted");
    pipeline.accept(&zip("absent", "f")).await;
    let garbage = pipeline
        .stack
        .sqs()
        .send_message()
        .message_body("not a message");
    garbage
        .queue_url(pipeline.stack.queue_url(Queue::Live))
        .send()
        .await
        .unwrap();
    pipeline.stack.set_delivery(true).await;

    pipeline.skip_to_attempt("google/absent", 5).await;
    let missing = pipeline.settled("absent").await;
    assert_eq!(
        (&missing["state"], &missing["attempts"]),
        (&json!("missing"), &json!(5))
    );
    pipeline.until_queue_holds(Queue::Live, 0).await;
    assert_eq!(pipeline.stack.queue_length(Queue::DeadLetter).await, 1);
    assert_eq!(pipeline.status("deleted").await["state"], "deleted");
    assert!(
        pipeline
            .gcs
            .calls()
            .iter()
            .all(|call| call.key.as_deref() == Some("absent"))
    );
}
