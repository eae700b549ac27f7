//! Workload Identity Federation, against an STS that checks the AWS signature.

use blobsync_core::model::storage_error::StorageError;
use blobsync_core::protocol::metrics::Metrics;
use blobsync_core::protocol::storages::Storages;
use blobsync_tests::gcs::{Fault, Method};
use blobsync_tests::google_tokens::{AUDIENCE, CallerIdentity, Google, Grant, SERVICE_ACCOUNT};
use blobsync_tests::stack::{python, root};
use futures_util::future::{join_all, try_join_all};
use serde_json::json;
use tokio::process::Command;

use super::{
    AWS_KEY_ID, AWS_ROLE, AWS_SECRET, AWS_SESSION, connect, credentials_failure, eventually, patch,
    read, start_google,
};

/// Connects by federation. With an empty `account`, no service account is impersonated.
fn federated(audience: &str, account: &str) -> (Google, Storages) {
    let google = start_google();
    google.trust_aws_key(AWS_KEY_ID, AWS_SECRET);
    let settings = [
        ("BLOBSYNC_GOOGLE_AUDIENCE", audience),
        ("BLOBSYNC_GOOGLE_SERVICE_ACCOUNT", account),
    ];
    let storages = connect(google.url(), &settings).unwrap();
    (google, storages)
}

#[tokio::test]
async fn many_callers_share_one_token_directly_or_through_a_service_account() {
    for (account, requests) in [("", 1), (SERVICE_ACCOUNT, 2)] {
        let (google, storages) = federated(AUDIENCE, account);
        try_join_all((0..20).map(|_| read(&storages)))
            .await
            .unwrap();
        assert_eq!(google.token_requests().len(), requests);
    }
}

#[tokio::test]
async fn a_warm_up_fetches_the_token_and_touches_no_bucket() {
    let (google, storages) = federated(AUDIENCE, "");
    storages.warm_up().await;
    assert_eq!(
        (google.token_requests().len(), google.gcs.calls().len()),
        (1, 0)
    );
    read(&storages).await.unwrap();
    assert_eq!(google.token_requests().len(), 1);
}

#[tokio::test]
async fn a_token_near_its_expiry_is_replaced() {
    for (account, requests) in [("", 1), (SERVICE_ACCOUNT, 2)] {
        let (google, storages) = federated(AUDIENCE, account);
        google.set_token_lifetime(10);
        eventually("a second token", async || {
            read(&storages).await.is_ok() && google.token_requests().len() == 2 * requests
        })
        .await;
    }
}

#[tokio::test]
async fn after_a_401_the_same_write_is_sent_once_more_with_a_fresh_token() {
    let (google, storages) = federated(AUDIENCE, "");
    let version = read(&storages).await.unwrap().version;
    google.revoke_tokens();
    let blob = "google/k".parse().unwrap();
    storages
        .update_metadata(&blob, &patch(), version, &Metrics::default())
        .await
        .unwrap();
    let [_, refused, written] = &google.gcs.calls()[..] else {
        panic!("not three calls")
    };
    assert_eq!((refused.status, written.status), (401, 200));
    assert_eq!(
        (&refused.query, &refused.body),
        (&written.query, &written.body)
    );

    google.gcs.inject(Fault::status(401));
    assert!(matches!(
        read(&storages).await,
        Err(StorageError::Denied(_))
    ));
    assert_eq!(google.gcs.counts().of(Method::Get, 401), 2);
}

#[tokio::test]
async fn a_wrong_signature_is_refused_until_it_is_right() {
    let (google, storages) = federated(AUDIENCE, "");
    google.trust_aws_key(AWS_KEY_ID, "another secret");
    assert!(
        credentials_failure(&storages)
            .await
            .contains("STS answered 400: invalid_grant")
    );
    assert!(google.gcs.calls().is_empty());
    google.trust_aws_key(AWS_KEY_ID, AWS_SECRET);
    eventually("a read with the right signature", async || {
        read(&storages).await.is_ok()
    })
    .await;
}

#[tokio::test]
async fn each_refusal_names_its_cause_and_no_secret() {
    let echo =
        json!({"error": "invalid_grant", "error_description": format!("token:{AWS_SESSION}")});
    let no_expiry = json!({"access_token": AWS_SECRET});
    let two_lines = json!({"access_token": "a\r\nb: c", "expires_in": 60});
    for (audience, account, grant, cause) in [
        (
            &*format!("{AUDIENCE}2"),
            "",
            Grant::IfValid,
            "STS answered 400: invalid_target",
        ),
        (
            AUDIENCE,
            "other@example.com",
            Grant::IfValid,
            "answered 403: Permission 'iam.serviceAccounts",
        ),
        (
            AUDIENCE,
            "",
            Grant::Reply(400, echo),
            "invalid_grant: token:[redacted]",
        ),
        (
            AUDIENCE,
            "",
            Grant::Reply(503, json!("busy")),
            "STS answered 503",
        ),
        (AUDIENCE, "", Grant::Reply(200, no_expiry), "not the JSON"),
        (
            AUDIENCE,
            "",
            Grant::Reply(200, two_lines),
            "not a bearer token",
        ),
    ] {
        let (google, storages) = federated(audience, account);
        google.set_grant(grant);
        let failure = credentials_failure(&storages).await;
        assert!(failure.contains(cause), "{failure}");
    }
}

#[tokio::test]
async fn callers_share_one_timeout_and_then_recover() {
    let (google, storages) = federated(AUDIENCE, "");
    google.set_grant(Grant::Hang);
    for cause in join_all((0..20).map(|_| credentials_failure(&storages))).await {
        assert!(cause.contains("timed out"), "{cause}");
    }
    assert_eq!(google.token_requests().len(), 1);
    google.set_grant(Grant::IfValid);
    eventually("a read after the timeout", async || {
        read(&storages).await.is_ok()
    })
    .await;
}

#[tokio::test]
async fn the_requests_are_those_of_googles_python_client_but_for_signing_the_audience() {
    for account in ["", SERVICE_ACCOUNT] {
        let (google, storages) = federated(AUDIENCE, account);
        read(&storages).await.unwrap();
        let mut ours = google.token_requests();
        let our_identity =
            CallerIdentity::parse(ours[0]["subject_token"].take().as_str().unwrap()).unwrap();
        let mut our_headers = our_identity.headers();

        let mut python = Command::new(python());
        python
            .arg(root().join("tests/google/exchange.py"))
            .env_clear()
            .envs(AWS_ROLE);
        python.args([google.url(), AUDIENCE, account, our_headers["x-amz-date"]]);
        let output = python.output().await.unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let mut theirs = google.token_requests().split_off(ours.len());
        let their_identity =
            CallerIdentity::parse(theirs[0]["subject_token"].take().as_str().unwrap()).unwrap();
        let mut their_headers = their_identity.headers();

        // Python sends `"delegates": null`, which Google's APIs read as absent.
        for request in &mut theirs {
            let fields = request.as_object_mut().unwrap();
            fields.retain(|name, value| name != "delegates" || !value.is_null());
        }
        assert_eq!(ours, theirs);
        assert_eq!(
            (&our_identity.method, &our_identity.url),
            (&their_identity.method, &their_identity.url)
        );
        assert_eq!(
            our_headers.remove("authorization").unwrap(),
            String::from_utf8(output.stdout).unwrap()
        );
        their_headers.remove("authorization").unwrap();
        assert_eq!(our_headers, their_headers);
    }
}
