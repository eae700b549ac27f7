//! Reads and writes against the stand-in.

use blobsync_core::model::blob::ObjectKey;
use blobsync_core::model::edit::Edit;
use blobsync_core::model::object::Patch;
use blobsync_core::model::record::Cause;
use blobsync_core::model::storage_error::StorageError;
use blobsync_core::traits::storage::Storage;
use blobsync_tests::gcs::{Fault, Fields, StandIn};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

use super::{BUCKET, emulated, key, patch};

#[tokio::test]
async fn a_write_sends_only_the_patch_under_both_preconditions() {
    let gcs = StandIn::start(&[BUCKET]);
    let before = json!({"cacheControl": "private", "metadata": {"old": "1", "foreign": "2"}});
    gcs.put(BUCKET, "k", serde_json::from_value(before).unwrap());
    let bucket = emulated(gcs.url(), BUCKET);
    let version = bucket.read_metadata_for(&key("k")).await.unwrap().version;
    let change = Patch {
        content_disposition: Edit::Set("attachment".into()),
        metadata: [("old".into(), None), ("new".into(), Some("é".into()))]
            .into_iter()
            .collect(),
        ..patch()
    };
    bucket
        .update_metadata_for(&key("k"), &change, version)
        .await
        .unwrap();

    let after = bucket.read_metadata_for(&key("k")).await.unwrap();
    assert_eq!(after.version.metageneration, 2);
    let expected = json!({
        "contentType": "image/png", "contentDisposition": "attachment", "cacheControl": "private",
        "metadata": {"foreign": "2", "new": "é"},
    });
    assert_eq!(json!(after.metadata), expected);
    for call in gcs.calls() {
        assert!(call.query.starts_with("projection=noAcl&fields="));
        assert_eq!(call.bearer_token, None);
    }

    let again = async || {
        bucket
            .update_metadata_for(&key("k"), &change, version)
            .await
    };
    assert!(matches!(again().await, Err(StorageError::Conflict(_))));
    gcs.put(BUCKET, "k", Fields::default());
    assert!(matches!(again().await, Err(StorageError::Conflict(_))));
}

#[tokio::test]
async fn a_missing_bucket_is_told_from_a_missing_object_whatever_its_key_says() {
    let gcs = StandIn::start(&[BUCKET]);
    for name in [
        "k",
        "The specified bucket does not exist.",
        "No such object",
    ] {
        let object = emulated(gcs.url(), BUCKET)
            .read_metadata_for(&key(name))
            .await;
        assert_eq!(object, Err(StorageError::ObjectMissing));
        let bucket = emulated(gcs.url(), "wrong")
            .read_metadata_for(&key(name))
            .await;
        assert_eq!(
            bucket,
            Err(StorageError::BucketMissing(
                "the bucket wrong does not exist".into()
            ))
        );
    }
}

async fn error_under(fault: Fault) -> StorageError {
    let gcs = StandIn::start(&[BUCKET]);
    gcs.inject(fault);
    let bucket = emulated(gcs.url(), BUCKET);
    let error = bucket.read_metadata_for(&key("k")).await.unwrap_err();
    assert_eq!(gcs.calls().len(), 1, "retries are the worker's");
    error
}

#[tokio::test]
async fn each_of_googles_errors_has_its_meaning() {
    use Cause::{Conflict, Denied, Rejected, Unavailable};
    let uniform = "The type of authentication token used for this request requires that Uniform Bucket Level Access be enabled.";
    let constraint = "Request violates constraint 'constraints/storage.secureHttpTransport'";
    let pays = "Bucket is a requester pays bucket but no user project provided.";
    let quotes_pays = format!("Invalid value: {pays}");
    for (status, reason, message, cause) in [
        (400, "invalid", "Invalid argument.", Rejected),
        (400, "invalid", &quotes_pays, Rejected),
        (413, "uploadTooLarge", "Too large.", Rejected),
        (401, "authError", "Invalid Credentials", Denied),
        (403, "forbidden", "No such object, or no access.", Denied),
        (408, "requestTimeout", "Request Timeout", Unavailable),
        (409, "conflict", "The metadata was edited.", Conflict),
        (412, "conditionNotMet", "Precondition Failed", Conflict),
        (412, "conditionNotMet", uniform, Denied),
        (412, "orgPolicyConstraintFailed", "Not allowed.", Denied),
        (412, "conditionNotMet", constraint, Denied),
        (400, "required", pays, Denied),
        (400, "userProjectMissing", "Name a project.", Denied),
        (429, "rateLimitExceeded", "Slow down.", Unavailable),
        (500, "backendError", "Internal Error", Unavailable),
        (503, "backendError", "Backend Error", Unavailable),
    ] {
        let error = error_under(Fault {
            reason: Some(reason.into()),
            message: Some(message.into()),
            ..Fault::status(status)
        });
        let error = error.await;
        assert_eq!(Cause::from(&error), cause, "{error}");
        let shown = format!("GCS answered {status}: {message}");
        assert_eq!(error.to_string(), shown);
    }
    let unexplained = error_under(Fault::status(404)).await;
    assert_eq!(unexplained, StorageError::ObjectMissing);
}

#[tokio::test]
async fn a_log_gets_the_status_and_the_reason_and_none_of_googles_text() {
    const QUOTE: &str = "Invalid value: patient=Ada";
    for status in [200, 400, 401, 403, 409, 412, 413, 429, 500, 503] {
        for (reason, logged) in [("someReason", " (someReason)"), (QUOTE, "")] {
            let error = error_under(Fault {
                reason: Some(reason.into()),
                message: Some(QUOTE.into()),
                ..Fault::status(status)
            });
            let line = error.await.for_log();
            assert!(!line.contains("Ada"), "{line}");
            assert!(
                line.starts_with(&format!("GCS answered {status}")),
                "{line}"
            );
            let ending = if status == 200 {
                "that Google sends"
            } else {
                logged
            };
            assert!(line.ends_with(ending), "{line}");
        }
    }
}

#[tokio::test]
async fn a_call_that_hangs_times_out() {
    let gcs = StandIn::start(&[BUCKET]);
    gcs.inject(Fault {
        hang: true,
        ..Fault::default()
    });
    let error = emulated(gcs.url(), BUCKET)
        .read_metadata_for(&key("k"))
        .await
        .unwrap_err();
    assert!(
        matches!(&error, StorageError::Unavailable { message, .. } if message.to_string().contains("timed out")),
        "{error}"
    );
}

#[test]
fn every_key_reaches_its_own_object() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _entered = runtime.enter();
    let gcs = StandIn::start(&[BUCKET]);
    let bucket = emulated(gcs.url(), BUCKET);
    let awkward = vec![
        ".", "..", "/", "\\", "%", "%2e", "%2F", "?", "#", "&", "+", " ", "\t", "\0", ";", ":", "o",
    ];
    let part = prop_oneof![
        4 => prop::sample::select(awkward).prop_map(str::to_owned),
        1 => any::<char>().prop_map(String::from),
    ];
    let names = prop_oneof![
        50 => prop::collection::vec(part, 1..8).prop_map(|parts| parts.concat()),
        1 => Just("🦀".repeat(256)),
    ];
    let is_allowed = |name: &String| name != "." && name != ".." && !name.contains(['\r', '\n']);
    let keys = (names.prop_filter("GCS allows it", is_allowed))
        .prop_map(|name| ObjectKey::try_from(name).unwrap());
    let config = Config {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    gcs.configure(|behaviour| behaviour.write_interval_ms = 0);
    let outcome = TestRunner::new(config).run(&keys, |key| {
        gcs.put(BUCKET, key.as_str(), Fields::default());
        runtime.block_on(async {
            let version = bucket.read_metadata_for(&key).await?.version;
            bucket.update_metadata_for(&key, &patch(), version).await
        })?;
        prop_assert_eq!(
            gcs.object(BUCKET, key.as_str()).unwrap().fields,
            Fields::of_type("image/png")
        );
        Ok(())
    });
    outcome.unwrap();
}
