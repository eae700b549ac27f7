use super::{StackWithGcs, eventually, timed, zip};
use blobsync_tests::stack::{Function, Queue, binaries};
use serde_json::{Value, json};
use std::process::Command;

#[tokio::test(flavor = "multi_thread")]
async fn bad_requests_get_the_contract_s_errors_and_record_nothing() {
    let pipeline = StackWithGcs::start().await;
    for case in crate::cases::read("refusals.jsonl") {
        let (status, body) = pipeline.post(&case["change"]).await;
        assert_eq!((status, &body["error"]["field"]), (422, &case["field"]));
    }
    let deep = format!("{}{}", "[".repeat(2_000_000), "]".repeat(2_000_000));
    for (body, status, code) in [
        (String::new(), 400, "bad_json"),
        ("{\"key\":".into(), 400, "bad_json"),
        ("[".repeat(4_000_000), 400, "bad_json"),
        (format!("{{\"key\":{deep}}}"), 422, "invalid_change"),
        (
            format!("{{\"key\":1e{}}}", "9".repeat(1_000_000)),
            422,
            "invalid_change",
        ),
        (r#"{"key":"\ud800"}"#.into(), 422, "invalid_change"),
        ("7".into(), 422, "invalid_change"),
        (
            json!(vec![zip("k", "f"); 501]).to_string(),
            413,
            "too_large",
        ),
        (
            zip("k", &"x".repeat(4 * 1024 * 1024)).to_string(),
            413,
            "too_large",
        ),
    ] {
        let (got, body) = pipeline.post_text(body).await;
        assert_eq!(
            (got, body["error"]["code"].as_str()),
            (status, Some(code)),
            "{body}"
        );
    }
    assert_eq!(pipeline.get(&[("key", "k")]).await.0, 404);
    assert_eq!(
        pipeline.get(&[("key", "a"), ("key", "b")]).await.1["error"]["field"],
        "key"
    );
    assert_eq!(pipeline.get(&[]).await.0, 422);
    let scan = pipeline
        .stack
        .dynamodb()
        .scan()
        .table_name(pipeline.stack.table());
    assert_eq!(scan.send().await.unwrap().count, 0);
    assert_eq!(pipeline.stack.queue_length(Queue::Live).await, 0);

    #[cfg(target_os = "linux")]
    assert!(pipeline.stack.peak_memory_mib(Function::UpdateHandler) < 128);

    // Without its table, the handler tells the caller to retry.
    let delete = pipeline
        .stack
        .dynamodb()
        .delete_table()
        .table_name(pipeline.stack.table());
    delete.send().await.unwrap();
    assert_eq!(
        pipeline
            .post(&json!([zip("a", "f"), zip("b", "f")]))
            .await
            .0,
        503
    );
    let request = pipeline
        .stack
        .http()
        .post(format!("{}/changes", pipeline.stack.url()));
    let response = request.json(&zip("k", "f")).send().await.unwrap();
    assert_eq!(response.status(), 503);
    assert!(response.headers().contains_key("retry-after"));
}

#[tokio::test(flavor = "multi_thread")]
async fn every_way_in_reaches_the_object() {
    let pipeline = StackWithGcs::start().await;
    let (stack, handler) = (&pipeline.stack, Function::UpdateHandler);
    let keys = ["array", "direct", "later", "event"];
    for key in keys {
        pipeline.upload(key);
    }
    let array = [
        timed(zip("array", "old"), 2),
        json!({"key": ""}),
        timed(zip("array", "older"), 1),
        timed(zip("array", "array"), 3),
    ];
    let (status, results) = pipeline.post(&json!(array)).await;
    let outcomes: Value = results
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["outcome"].clone())
        .collect();
    assert_eq!(
        (status, outcomes),
        (207, json!(["queued", null, "stale", "queued"]))
    );
    assert_eq!(results[1]["error"]["field"], "key");
    let result = stack
        .invoke(handler, &zip("direct", "direct"))
        .await
        .unwrap();
    assert_eq!(result["outcome"], "queued");
    stack
        .invoke_later(handler, &timed(zip("later", "later"), 1))
        .await;
    stack.put_event(&timed(zip("event", "event"), 1)).await;
    for key in keys {
        eventually(key, async || {
            pipeline.status(key).await["state"] == "synced"
        })
        .await;
        assert!(pipeline.has_name(key, key));
    }
    assert_eq!(
        pipeline.accept(&zip("direct", "direct")).await["outcome"],
        "unchanged"
    );

    let untimed = json!({"detail-type": "Blob Changed", "detail": zip("k", "f")});
    let error = stack.invoke(handler, &untimed).await.unwrap_err();
    assert!(
        error["errorMessage"]
            .as_str()
            .unwrap()
            .contains("changed_at"),
        "{error}"
    );
    assert!(
        stack
            .invoke(handler, &json!([zip("k", "f"), 7]))
            .await
            .is_err()
    );
    stack.invoke_later(handler, &json!({"key": ""})).await;
    pipeline.until_queue_holds(Queue::Failure, 1).await;
}

#[test]
fn bad_configuration_stops_a_function_and_names_the_setting() {
    let sound = [
        ("BLOBSYNC_SERVICES", "google=bucket"),
        ("BLOBSYNC_TABLE", "table"),
        ("BLOBSYNC_LIVE_QUEUE_URL", "http://127.0.0.1:1/live"),
        ("BLOBSYNC_BULK_QUEUE_URL", "http://127.0.0.1:1/bulk"),
        ("STORAGE_EMULATOR_HOST", "http://127.0.0.1:1"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
    ];
    for (function, name, value) in [
        ("update-handler", "BLOBSYNC_TABLE", " "),
        ("update-handler", "BLOBSYNC_SERVICES", "bucket"),
        ("update-handler", "BLOBSYNC_SERVICES", "google=gs://bucket"),
        (
            "update-handler",
            "BLOBSYNC_SERVICES",
            "google=one,google=two",
        ),
        ("update-handler", "BLOBSYNC_BINARY_TYPES", "text/*"),
        ("update-handler", "BLOBSYNC_BINARY_TYPES", ","),
        ("sweeper", "BLOBSYNC_LIVE_QUEUE_URL", ""),
        ("sweeper", "BLOBSYNC_CA_FILE", "/no/such/file"),
        (
            "sync-worker",
            "BLOBSYNC_INLINE_TYPES",
            "image/png image/gif",
        ),
        ("sync-worker", "BLOBSYNC_BULK_RATE", "0"),
    ] {
        let mut command = Command::new(binaries().join(function));
        let output = command
            .env_clear()
            .envs(sound)
            .env(name, value)
            .output()
            .unwrap();
        let event: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        assert_eq!(
            (output.status.code(), event["setting"].as_str()),
            (Some(1), Some(name))
        );
    }
}
