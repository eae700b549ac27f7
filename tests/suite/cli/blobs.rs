use super::{BUCKET, User, eventually};
use crate::changes::{put, with};
use blobsync_cloud::aws::{DynamoTable, SqsQueue};
use blobsync_core::model::fields::BlobFields;
use blobsync_core::model::message::Revision;
use blobsync_core::model::record::{Cause, Failure, State};
use blobsync_core::protocol::backend::Backend;
use blobsync_core::traits::host::SystemHost;
use blobsync_tests::gcs::{Fault, Fields, Method, StandIn};
use blobsync_tests::stack::{Queue, Stack};
use serde_json::{Value, json};
use std::sync::Arc;

#[tokio::test(flavor = "multi_thread")]
async fn a_blob_is_put_shown_against_its_object_and_deleted() {
    const KEY: &str = "../a+b%2F?&=#é\u{1b}[2J";
    let gcs = StandIn::start(&[BUCKET]);
    let stack = Stack::builder().storage(gcs.url()).signed().start().await;
    let user = User::of(&stack);
    gcs.put(BUCKET, KEY, Fields::of_type("text/html"));
    let status = format!("status {KEY}");
    user.run(&status).await.exits(1).prints("State unknown");

    let put = format!("put {KEY} --filename a.pdf --content-type application/pdf --custom t=a=b");
    let waited = user
        .run(&format!("{put} --cache-control no-store --wait"))
        .await;
    waited
        .exits(0)
        .prints("\\u{1b}[2J: queued")
        .prints(": synced");
    assert_eq!(gcs.object(BUCKET, KEY).unwrap().fields.metadata["t"], "a=b");
    user.run(&put).await.exits(0).prints(": unchanged");
    let old = user
        .run(&format!("{put} --changed-at 2020-01-01T00:00:00Z --json"))
        .await;
    assert_eq!(old.exits(1).json()["outcome"], "stale");
    let refused = user.run(&format!("{put} --service amazon")).await;
    refused
        .exits(2)
        .says("must be a configured service: google");
    (user.run(&status).await.exits(0))
        .prints("State synced")
        .prints("cache_control yes no-store no-store metadata.t yes a=b a=b");

    gcs.put(BUCKET, KEY, Fields::of_type("text/html"));
    let drifted = user.run(&status).await;
    drifted
        .exits(1)
        .prints("content_type no application/pdf text/html");
    let drifted = user.run(&format!("{status} --json")).await.json();
    assert_eq!(drifted["expected"]["metadata.t"], "a=b");
    assert_eq!(drifted["actual"]["content_type"], "text/html");

    gcs.inject(Fault {
        method: Some(Method::Patch),
        ..Fault::status(400)
    });
    let failed = user.run(&format!("{put} --force --wait")).await;
    failed
        .exits(1)
        .prints(": failed (rejected: GCS answered 400");
    gcs.heal();
    user.run(&format!("retry {KEY}"))
        .await
        .exits(0)
        .prints("Requeued 1 blob.");
    user.until_nothing_is_pending().await;
    user.run(&status).await.exits(0);

    let absent = "put absent --filename a --content-type x/y --wait --timeout 1";
    user.run(absent)
        .await
        .exits(2)
        .says("still pending after 1s");
    let has_tried = async || user.run("status absent").await.stdout.contains("Next try");
    eventually("an attempt", has_tried).await;
    let waiting = user.run("status absent").await;
    waiting
        .exits(1)
        .prints("object_missing: the object does not exist");
    user.run("status")
        .await
        .exits(0)
        .prints("pending google absent");
    let deleted = user.run("delete absent --wait --json").await;
    assert_eq!(deleted.exits(0).json()["state"], "deleted");
    user.run("status")
        .await
        .prints("No blob is pending, failed or missing.");
    user.run("retry never-named")
        .await
        .exits(2)
        .says("no change has named");

    let too_large = format!("{put} --custom big={} --wait", "x".repeat(9000));
    user.run(&too_large).await.exits(1);
    (user.run(&status).await.exits(1)).says("Send a change with valid `metadata`");
}

/// Leaves a blob as hours of attempts would, and gives its last message.
async fn exhaust(stack: &Stack, key: &str, state: State, cause: Cause) -> String {
    let config = stack.sdk_config();
    let backend = Backend {
        table: Arc::new(DynamoTable::new(config, stack.table())),
        documents: Arc::new(DynamoTable::new(config, stack.table())),
        queue: Arc::new(SqsQueue::new(config, "unused", "unused")),
        host: Arc::new(SystemHost),
    };
    let (blob, mut known) = (format!("google/{key}").parse().unwrap(), None);
    let written = backend.update(&blob, &mut known, |record, now| {
        record.fields = BlobFields::of_put(&put(with(r#""keep_custom":true"#)), now);
        (record.state, record.revision) = (state, Revision(1));
        record.progress.last_error = Some(Failure::new(cause, &"for hours", now));
        record.message().encode()
    });
    written.await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn retry_requeues_by_cause_and_clears_only_the_messages_that_it_overtook() {
    let gcs = StandIn::start(&[BUCKET]);
    let stack = Stack::start(gcs.url()).await;
    let user = User::of(&stack);
    let mut dead_letters = vec!["not \u{9b}ours".to_owned()];
    // More than one page of the listing, and more than one pass over the dead-letter queue takes.
    for number in 0..112 {
        let cause = if number < 110 {
            Cause::Denied
        } else {
            Cause::Unavailable
        };
        gcs.put(BUCKET, &number.to_string(), Fields::default());
        dead_letters.push(exhaust(&stack, &number.to_string(), State::Failed, cause).await);
    }
    gcs.put(BUCKET, "late", Fields::default());
    exhaust(&stack, "late", State::Missing, Cause::ObjectMissing).await;
    for body in dead_letters {
        let send = stack
            .sqs()
            .send_message()
            .queue_url(stack.queue_url(Queue::DeadLetter));
        send.message_body(body).send().await.unwrap();
    }
    (user.run("status").await.exits(1))
        .prints("pending 0 - failed 112 denied 110, unavailable 2 missing 1 object_missing 1")
        .prints("dead-letter 113 0")
        .prints("missing google late 0 - object_missing: for hours")
        .says("More are failed");

    let counts = |it: Value| json!([it["requeued"], it["cleared"], it["kept"]]);
    let denied = user.run("retry --cause denied --json").await;
    assert_eq!(counts(denied.exits(1).json()), json!([110, 110, 3]));
    assert_eq!(user.run("status 0 --json").await.json()["priority"], "bulk");
    assert_eq!(
        counts(user.run("retry 110 --json").await.json()),
        json!([1, 1, 2])
    );
    assert_eq!(
        user.run("status 110 --json").await.json()["priority"],
        "live"
    );
    (user.run("retry --all").await.exits(1))
        .prints("Requeued 2 blobs. Cleared 1 dead-lettered message and kept 1.")
        .prints("not \\u{9b}ours");
    user.until_nothing_is_pending().await;
    assert_eq!(gcs.counts().of(Method::Patch, 200), 113);
    assert_eq!(stack.queue_length(Queue::DeadLetter).await, 1);

    for (query, field) in [
        ("listing=x", "listing"),
        ("listing=live&limit=0", "limit"),
        ("listing=live&after=x", "after"),
    ] {
        let request = stack
            .http()
            .get(format!("{}/admin/blobs?{query}", stack.url()));
        let refusal: Value = request.send().await.unwrap().json().await.unwrap();
        assert_eq!(refusal["error"]["field"], field);
    }
}
