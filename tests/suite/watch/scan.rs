//! What a scan does about each object, and what it reads to find out.

use super::{BUCKET, Watched, cached_image, guarded, image, keys, page, recorded};
use blobsync_core::protocol::watch::ScanCounts;
use blobsync_tests::gcs::{Fault, Fields, Method};
use blobsync_tests::stack::{Function, Stack};
use serde_json::json;

#[tokio::test(flavor = "multi_thread")]
async fn a_scan_repairs_uploads_and_reports_the_rest() {
    let watched = Watched::start_with(Stack::builder()).await;
    watched.gcs.configure(|behaviour| behaviour.page_size = 4);
    objects_without_a_record_follow_the_rules(&watched).await;
    an_object_from_since_the_last_scan_gets_a_rules_cache_control(&watched).await;
    uploads_are_set_to_their_records_and_harmless_edits_stay(&watched).await;
    a_scan_of_an_unchanged_bucket_reads_no_record(&watched).await;
    a_rejected_blob_is_tried_again_only_after_an_upload(&watched).await;
}

async fn objects_without_a_record_follow_the_rules(watched: &Watched) {
    watched
        .send(&json!({"op": "delete", "key": "purged"}))
        .await;
    let cases = [
        ("page", page(), page()),
        ("typeless", Fields::default(), Fields::default()),
        ("purged", page(), page()),
        ("image", image(), image()),
        ("guard/page", page(), guarded()),
        ("report/page", page(), page()),
        ("ignore/page", page(), page()),
        ("cached/old", image(), image()),
    ];
    for (key, before, _) in &cases {
        watched.put_old(key, before.clone());
    }
    let report = watched.scan().await;
    let counts = ScanCounts {
        objects: 8,
        looked_up: 8,
        queued: 1,
        left_unsafe: 4,
        edited: 0,
    };
    assert_eq!(report.counts, counts);
    let left_unsafe = ["page", "purged", "report/page", "typeless"];
    assert_eq!(keys(&report.left_unsafe), left_unsafe);
    for (key, _, after) in cases {
        assert_eq!(watched.object(key), after, "{key}");
    }
    assert_eq!(watched.gcs.counts().of_method(Method::Patch), 1);

    // They are reported for as long as they are unsafe.
    assert_eq!(keys(&watched.scan().await.left_unsafe), left_unsafe);
    for key in left_unsafe.into_iter().chain(["ignore/page"]) {
        watched.edit(key, &json!({"contentType": "text/plain"}));
    }
}

async fn an_object_from_since_the_last_scan_gets_a_rules_cache_control(watched: &Watched) {
    let own = Fields {
        cache_control: Some("no-store".into()),
        ..image()
    };
    watched.put("cached/new", image());
    watched.put("cached/own", own.clone());
    assert_eq!(watched.scan().await.counts.queued, 1);
    assert_eq!(watched.object("cached/new"), cached_image());
    assert_eq!(watched.object("cached/own"), own);
    assert_eq!(watched.object("cached/old"), image());
}

async fn uploads_are_set_to_their_records_and_harmless_edits_stay(watched: &Watched) {
    watched.record_as_missing("late").await;
    for key in ["a-new-image", "edited", "edited-to-a-page", "new-page"] {
        watched.put(key, recorded());
        watched.record(key).await;
    }
    watched.settle().await;
    watched.put("late", page());
    watched.put("a-new-image", image());
    watched.put("new-page", page());
    watched.edit("edited", &json!({"metadata": null}));
    watched.edit("edited-to-a-page", &json!({"contentType": "text/html"}));

    let report = watched.scan().await;
    assert_eq!((report.counts.queued, report.counts.left_unsafe), (4, 0));
    assert_eq!(keys(&report.edited), ["edited"]);
    assert_eq!(watched.object("edited"), image());
    for key in ["late", "a-new-image", "new-page", "edited-to-a-page"] {
        assert_eq!(watched.object(key), recorded(), "{key}");
        assert_eq!(watched.status(key).await["state"], "synced");
    }

    // The repairs are bulk work. The harmless one comes last, although it is listed first.
    let mut sends = watched.stack.aws_requests(Function::Scanner);
    sends.retain(|request| request.operation.starts_with("SendMessage"));
    let bulk_queue = watched.stack.resource("BulkQueue");
    assert!(sends.iter().all(|it| it.body["QueueUrl"] == bulk_queue));
    let last = sends.pop().unwrap().body.to_string();
    assert!(last.contains("a-new-image") && !last.contains("page"));
}

async fn a_scan_of_an_unchanged_bucket_reads_no_record(watched: &Watched) {
    // This scan sees the repairs that the last one caused.
    watched.scan().await;
    let earlier = watched.stack.aws_requests(Function::Scanner).len();
    watched
        .gcs
        .configure(|behaviour| behaviour.page_size = 1000);
    watched.gcs.forget_calls();

    let counts = ScanCounts {
        objects: 15,
        ..ScanCounts::default()
    };
    assert_eq!(watched.scan().await.counts, counts);
    let requests = watched.stack.aws_requests(Function::Scanner);
    assert!(requests.len() > earlier);
    for request in &requests[earlier..] {
        assert!(!request.body.to_string().contains("google/"), "{request:?}");
    }
    let calls = watched.gcs.calls();
    let calls = calls.iter().map(|call| (call.method, call.bucket.as_str()));
    assert_eq!(calls.collect::<Vec<_>>(), [(Method::List, BUCKET)]);
}

async fn a_rejected_blob_is_tried_again_only_after_an_upload(watched: &Watched) {
    watched.put("rejected", page());
    watched.gcs.inject(Fault {
        method: Some(Method::Patch),
        times: Some(1),
        ..Fault::status(400)
    });
    watched.record("rejected").await;
    watched.settle().await;
    assert_eq!(watched.status("rejected").await["state"], "failed");
    assert_eq!(watched.object("rejected"), image());
    assert_eq!(watched.scan().await.counts.queued, 0);

    watched.put("rejected", image());
    assert_eq!(watched.scan().await.counts.queued, 1);
    assert_eq!(watched.object("rejected"), recorded());
}
