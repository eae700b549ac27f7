use super::{BUCKET, StackWithGcs, zip};
use blobsync_tests::gcs::{Fault, Fields, Method};
use blobsync_tests::stack::{Function, Stack};
use serde::Deserialize;
use serde_json::{Value, json};

#[tokio::test(flavor = "multi_thread")]
async fn every_object_case_ends_as_it_says() {
    let pipeline = StackWithGcs::start().await;
    let cases = crate::cases::read("objects.jsonl");
    let key = |case: &Value| case["changes"][0]["key"].as_str().unwrap().to_owned();
    for case in &cases {
        // The stand-in refuses a write to any field that `Fields` lacks, such as `contentEncoding`.
        pipeline.gcs.put(
            BUCKET,
            &key(case),
            Fields::deserialize(&case["before"]).unwrap(),
        );
        for change in case["changes"].as_array().unwrap() {
            let result = pipeline.accept(change).await;
            assert_eq!(
                result["warning"].is_string(),
                case["state"] == "failed",
                "{result}"
            );
            pipeline.settled(&key(case)).await;
        }
        let state = case["state"].as_str().unwrap_or("synced");
        assert_eq!(
            pipeline.status(&key(case)).await["state"],
            state,
            "{}",
            case["name"]
        );
        let after = Fields::deserialize(&case["after"]).unwrap();
        assert_eq!(pipeline.object(&key(case)), after, "{}", case["name"]);
    }

    let writes = pipeline.stack.log_events(Function::SyncWorker);
    let write = writes.iter().find(|event| event["key"] == "a2").unwrap();
    assert_eq!(write["message"], "update_metadata");
    assert_eq!(
        (&write["service"], &write["outcome"]),
        (&json!("google"), &json!("ok"))
    );
    assert_eq!(write["content_type"], "application/zip");
    assert!(write["disposition"].is_string() && write["duration_ms"].is_number());
    assert!(write["span"]["request_id"].is_string());
    for function in [Function::UpdateHandler, Function::SyncWorker] {
        let logs = pipeline.stack.logs(function);
        assert!(!logs.contains("Zoë") && !logs.contains("eyJfcmFpbHMi"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_service_has_its_bucket_and_the_lists_can_be_changed() {
    let builder = Stack::builder()
        .parameter("Services", "google=blobsync-dev,archive=old-files")
        .parameter("InlineTypes", "application/zip");
    let pipeline = StackWithGcs::start_with(builder).await;
    pipeline.upload("k");
    pipeline.gcs.put("old-files", "k", Fields::default());
    let mut change = zip("k", "a.zip");
    change["service_name"] = json!("archive");
    pipeline.accept(&change).await;
    let query = [("key", "k"), ("service_name", "archive")];
    super::eventually("the sync", async || {
        pipeline.get(&query).await.1["state"] == "synced"
    })
    .await;
    let object = pipeline.gcs.object("old-files", "k").unwrap();
    assert_eq!(object.fields, Fields::of_type("application/zip"));
    assert_eq!(pipeline.object("k"), Fields::of_type("text/html"));

    // A rejected write still leaves the object safe, and its reason stays out of the log.
    let message = Some("Invalid value: private".into());
    let method = Some(Method::Patch);
    pipeline.gcs.inject(Fault {
        method,
        message,
        times: Some(1),
        ..Fault::status(400)
    });
    let custom = json!({"custom": {"a": "private"}});
    let change = json!({"key": "k", "filename": "f", "content_type": null, "metadata": custom});
    pipeline.accept(&change).await;
    let status = pipeline.settled("k").await;
    assert_eq!(status["state"], "failed");
    assert!(
        status["last_error"]["message"]
            .as_str()
            .unwrap()
            .contains("Invalid value")
    );
    assert!(pipeline.has_name("k", "f") && pipeline.object("k").metadata.is_empty());
    assert!(
        !pipeline
            .stack
            .logs(Function::SyncWorker)
            .contains("private")
    );
}
