//! Credentials in the deployed worker: each fault shows in the log and on the blob, and heals.

use blobsync_tests::google_tokens::{AUDIENCE, Google, SERVICE_ACCOUNT, TOKEN_PREFIX};
use blobsync_tests::stack::{Builder, Function, Stack};
use serde_json::{Value, json};

use super::{BUCKET, assert_lacks, eventually, key_lines, start_google};

struct StackWithGoogle {
    google: Google,
    stack: Stack,
}

impl StackWithGoogle {
    async fn start(google: Google, credentials: Builder) -> Self {
        let stack = credentials.google_endpoint(google.url()).start().await;
        Self { google, stack }
    }

    async fn status(&self) -> Value {
        let request = self
            .stack
            .http()
            .get(format!("{}/blobs?key=k", self.stack.url()));
        request.send().await.unwrap().json().await.unwrap()
    }

    /// A new change is tried at once, so repeating one spares the test the worker's backoff.
    async fn change_until(&self, reached: impl Fn(&Value) -> bool) {
        eventually("the blob's status", async || {
            let status = self.status().await;
            if reached(&status) {
                return true;
            }
            if status["state"] != "pending"
                || !status["last_error"].is_null() && status["attempts"] != 0
            {
                let change = json!({"key": "k", "filename": "a.png", "content_type": "image/png"});
                let request = self
                    .stack
                    .http()
                    .post(format!("{}/changes", self.stack.url()));
                assert_eq!(request.json(&change).send().await.unwrap().status(), 202);
            }
            false
        })
        .await;
    }

    async fn fails_with(&self, cause: &str, secrets: impl IntoIterator<Item = &str>) {
        self.change_until(|status| {
            status["last_error"]["message"]
                .as_str()
                .is_some_and(|text| text.contains(cause))
        })
        .await;
        eventually("the cause in the worker's log", async || {
            self.stack.logs(Function::SyncWorker).contains(cause)
        })
        .await;
        self.shows_none_of(secrets).await;
    }

    async fn syncs(&self, secrets: impl IntoIterator<Item = &str>) {
        self.change_until(|status| status["state"] == "synced")
            .await;
        let object = self.google.gcs.object(BUCKET, "k").unwrap();
        assert_eq!(object.fields.content_type.unwrap(), "image/png");
        self.shows_none_of(secrets).await;
    }

    async fn shows_none_of(&self, secrets: impl IntoIterator<Item = &str>) {
        let shown = format!(
            "{}{}",
            self.status().await,
            self.stack.logs(Function::SyncWorker)
        );
        let role = self.stack.role_credentials(Function::SyncWorker).unwrap();
        assert_lacks(
            &shown,
            [
                TOKEN_PREFIX,
                role.secret_access_key(),
                role.session_token().unwrap(),
            ],
        );
        assert_lacks(&shown, secrets);
    }

    async fn store_key(&self, file: &str) {
        let body = json!({"SecretId": "google-key", "SecretString": file});
        let request = self.stack.action("secretsmanager.PutSecretValue", &body);
        self.stack.as_root("secretsmanager", request).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_malformed_key_and_a_deleted_one_are_reported_and_a_good_one_syncs() {
    let google = start_google();
    let (deleted, good) = (google.rotate_key(), google.rotate_key());
    let cut_short = Stack::builder().google_key(&good.to_string()[..900]);
    let deployment = StackWithGoogle::start(google, cut_short).await;
    deployment
        .fails_with("is not a service account's key file", key_lines(&good))
        .await;

    deployment.store_key(&deleted.to_string()).await;
    deployment
        .fails_with("Google answered with an error", key_lines(&deleted))
        .await;
    assert!(
        deployment
            .stack
            .logs(Function::SyncWorker)
            .contains("Invalid JWT Signature")
    );

    deployment.store_key(&good.to_string()).await;
    deployment.syncs(key_lines(&good)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secret_that_does_not_exist_is_reported() {
    let arn = "arn:aws:secretsmanager:us-east-1:000000000000:secret:wrong-AbCdEf";
    let credentials = Stack::builder().parameter("GoogleKeySecretArn", arn);
    let deployment = StackWithGoogle::start(start_google(), credentials).await;
    deployment
        .fails_with(
            "wrong-AbCdEf could not be read: ResourceNotFoundException",
            [],
        )
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_federation_is_reported_and_syncs_once_the_role_is_trusted() {
    for account in ["", SERVICE_ACCOUNT] {
        let credentials = Stack::builder()
            .parameter("GoogleAudience", AUDIENCE)
            .parameter("GoogleServiceAccount", account);
        let deployment = StackWithGoogle::start(start_google(), credentials).await;
        deployment
            .fails_with("STS answered 400: invalid_grant", [])
            .await;

        let role = deployment
            .stack
            .role_credentials(Function::SyncWorker)
            .unwrap();
        deployment
            .google
            .trust_aws_key(role.access_key_id(), role.secret_access_key());
        deployment.syncs([]).await;
    }
}
