//! DynamoDB and SQS refusing calls for a while.

use super::changes;
use super::rig::Rig;
use axum::http::StatusCode;
use blobsync_tests::stack::Function::UpdateHandler;
use blobsync_tests::stack::stand_ins::dynamodb;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const SECOND: Duration = Duration::from_secs(1);

fn throttled() -> (StatusCode, Value) {
    let error = json!({"__type": "ThrottlingException", "message": "Rate exceeded"});
    (StatusCode::BAD_REQUEST, error)
}

impl Rig {
    /// Gives that answer to every call of the operation, for a time that begins at the first.
    fn answer_for(&self, time: Duration, operation: &'static str, answer: (StatusCode, Value)) {
        let mut began = None;
        self.script(move |called| {
            let applies =
                called == operation && began.get_or_insert_with(Instant::now).elapsed() < time;
            applies.then(|| answer.clone())
        });
    }
}

#[tokio::test]
async fn five_hundred_changes_outlast_a_throttle_of_one_second() {
    let rig = Rig::start();
    let mut handler = rig.run(UpdateHandler);
    handler.invoke(&changes(0..1)).await.unwrap();
    for operation in ["PutItem", "BatchGetItem", "SendMessageBatch"] {
        rig.aws.lock().queues.take();
        rig.answer_for(SECOND, operation, throttled());
        let answer = handler.invoke(&changes(0..500)).await;
        assert_eq!(answer.err(), None, "{operation}");
        assert!(rig.aws.lock().queues.count() >= 500, "{operation}");
    }
}

#[tokio::test]
async fn a_key_that_is_left_unprocessed_for_a_second_is_still_read() {
    let rig = Rig::start();
    let mut handler = rig.run(UpdateHandler);
    handler.invoke(&changes(0..1)).await.unwrap();
    let keys = json!({"Keys": [{"id": {"S": "google/k1"}}]});
    let partial = json!({"UnprocessedKeys": {dynamodb::NAME: keys}});
    // Over a second, since each of the calls takes time too.
    rig.answer_for(SECOND * 3 / 2, "BatchGetItem", (StatusCode::OK, partial));
    handler.invoke(&changes(1..3)).await.unwrap();
    assert_eq!(rig.aws.lock().queues.count(), 3);
}

#[tokio::test]
async fn a_throttled_array_leaves_later_callers_their_retries() {
    let rig = Rig::start();
    let mut handler = rig.run(UpdateHandler);
    rig.answer_for(Duration::MAX, "PutItem", throttled());
    let error = handler.invoke(&changes(0..100)).await.unwrap_err();
    assert_eq!(error["errorType"], "unrecorded");

    let mut refusals = std::iter::repeat_n(throttled(), 2);
    rig.script(move |_| refusals.next());
    handler.invoke(&changes(100..101)).await.unwrap();
}
