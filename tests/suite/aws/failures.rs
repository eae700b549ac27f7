//! What the failure queue keeps of changes that were sent asynchronously.

use super::change;
use blobsync_tests::gcs::StandIn;
use blobsync_tests::stack::Function::UpdateHandler;
use blobsync_tests::stack::{Function, Queue, Stack};
use serde_json::{Value, json};

const SECRET: &str = "eyJfcmFpbHMi--0123";

fn from_rails(key: &str, credential: &str) -> Value {
    let mut change = change(key);
    change["signed_id"] = credential.into();
    change["attachable_sgid"] = credential.into();
    change
}

async fn next_failure(stack: &Stack) -> Value {
    let (sqs, url) = (stack.sqs(), stack.queue_url(Queue::Failure));
    for _ in 0..24 {
        let receive = sqs.receive_message().queue_url(url).wait_time_seconds(5);
        let received = receive.visibility_timeout(3600).send().await.unwrap();
        if let Some(body) = received.messages().first().and_then(|it| it.body()) {
            assert!(!body.contains(SECRET), "{body}");
            return serde_json::from_str(body).unwrap();
        }
    }
    panic!("nothing reached the failure queue");
}

#[tokio::test]
async fn a_failed_change_is_kept_without_its_credentials() {
    let gcs = StandIn::start(&[]);
    let stack = Stack::start(gcs.url()).await;

    let array = |credential| {
        json!([
            from_rails("\u{FFFF}", credential),
            from_rails("", credential)
        ])
    };
    stack.invoke_later(UpdateHandler, &array(SECRET)).await;
    let kept = next_failure(&stack).await;
    assert_eq!(kept["requestPayload"], array("[redacted]"));
    assert_eq!(kept["responsePayload"]["errorType"], "partly_failed");

    stack.put_event(&from_rails("untimed", SECRET)).await;
    let kept = next_failure(&stack).await;
    let detail = &kept["requestPayload"]["detail"];
    assert_eq!(*detail, from_rails("untimed", "[redacted]"));
    assert_eq!(kept["responsePayload"]["errorType"], "invalid_change");

    // A caller who waits gets the error, and nothing is kept.
    let error = stack.invoke(UpdateHandler, &from_rails("", SECRET)).await;
    assert_eq!(error.unwrap_err()["errorType"], "invalid_change");

    let delete = stack.dynamodb().delete_table().table_name(stack.table());
    delete.send().await.unwrap();
    let valid = from_rails("valid", SECRET);
    stack.invoke_later(UpdateHandler, &valid).await;
    let kept = next_failure(&stack).await;
    assert_eq!(kept["requestPayload"], from_rails("valid", "[redacted]"));
    assert_eq!(kept["responsePayload"]["errorType"], "unrecorded");

    for function in Function::ALL {
        assert!(!stack.logs(function).contains(SECRET), "{function:?}");
    }
}
