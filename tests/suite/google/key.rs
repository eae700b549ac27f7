//! A key from Secrets Manager, against a token endpoint that checks the JWT's signature.

use std::sync::{Arc, Mutex};

use axum::Router;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use blobsync_core::protocol::storages::Storages;
use blobsync_tests::google_tokens::{Google, Grant};
use blobsync_tests::loopback::Server;
use futures_util::future::{join_all, try_join_all};
use serde_json::{Value, json};

use super::{
    assert_lacks, connect, credentials_failure, eventually, key_lines, read, start_google,
};

/// The worker's storage clients, and a Secrets Manager that answers every request with one secret.
struct KeyClient {
    storages: Storages,
    secret: Arc<Mutex<Value>>,
    _secrets_manager: Server,
}

impl KeyClient {
    fn with_secret(google: &Google, secret: Value) -> Self {
        let secret = Arc::new(Mutex::new(secret));
        let held = secret.clone();
        let routes = Router::new().fallback(async move || held.lock().unwrap().to_string());
        let server = Server::start(0, routes).unwrap();
        let settings = [
            ("BLOBSYNC_GOOGLE_KEY_SECRET", "google-key"),
            ("AWS_ENDPOINT_URL", server.url()),
        ];
        Self {
            storages: connect(google.url(), &settings).unwrap(),
            secret,
            _secrets_manager: server,
        }
    }

    fn with_new_key(google: &Google) -> Self {
        Self::with_secret(google, text(&google.rotate_key()))
    }
}

fn text(file: &impl ToString) -> Value {
    json!({"SecretString": file.to_string()})
}

fn binary(file: impl AsRef<[u8]>) -> Value {
    json!({"SecretBinary": STANDARD.encode(file)})
}

#[tokio::test]
async fn many_callers_share_one_token_and_one_replacement_after_a_401() {
    let google = start_google();
    let worker = KeyClient::with_new_key(&google);
    for fetches in [1, 2] {
        try_join_all((0..20).map(|_| read(&worker.storages)))
            .await
            .unwrap();
        assert_eq!(google.token_requests().len(), fetches);
        google.revoke_tokens();
    }
}

#[tokio::test]
async fn a_token_near_its_expiry_is_replaced() {
    let google = start_google();
    google.set_token_lifetime(10);
    let worker = KeyClient::with_new_key(&google);
    eventually("a second token", async || {
        read(&worker.storages).await.is_ok() && google.token_requests().len() == 2
    })
    .await;
}

#[tokio::test]
async fn callers_share_one_timeout_and_then_recover() {
    let google = start_google();
    google.set_grant(Grant::Hang);
    let worker = KeyClient::with_new_key(&google);
    for cause in join_all((0..20).map(|_| credentials_failure(&worker.storages))).await {
        assert!(cause.contains("timed out"), "{cause}");
    }
    assert_eq!(google.token_requests().len(), 1);
    google.set_grant(Grant::IfValid);
    eventually("a read to succeed", async || {
        read(&worker.storages).await.is_ok()
    })
    .await;
}

#[tokio::test]
async fn a_deleted_key_is_refused_until_the_secret_is_rotated() {
    let google = start_google();
    let worker = KeyClient::with_new_key(&google);
    read(&worker.storages).await.unwrap();
    let new_key = google.rotate_key();
    google.revoke_tokens();
    assert!(
        credentials_failure(&worker.storages)
            .await
            .contains("Google answered with an error")
    );
    *worker.secret.lock().unwrap() = text(&new_key);
    eventually("a read to succeed", async || {
        read(&worker.storages).await.is_ok()
    })
    .await;
}

#[tokio::test]
async fn a_key_file_works_as_editors_and_tools_save_it() {
    let google = start_google();
    let file = format!("{:#}\n", google.rotate_key());
    let from_windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    for secret in [
        text(&file),
        text(&from_windows),
        binary(&file),
        binary(&from_windows),
    ] {
        let client = KeyClient::with_secret(&google, secret);
        assert_eq!(read(&client.storages).await.err(), None);
    }
}

#[tokio::test]
async fn a_malformed_key_file_is_explained_and_never_quoted() {
    let google = start_google();
    let key = google.rotate_key();
    let (file, pem) = (key.to_string(), key["private_key"].as_str().unwrap());
    let with = |field: &str, value: Value| {
        let mut key = key.clone();
        key[field] = value;
        text(&key)
    };
    let utf16: Vec<u8> = file.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (secret, cause) in [
        (json!({}), "not JSON"),
        (text(&&file[..900]), "not JSON"),
        (text(&pem), "not JSON"),
        (text(&STANDARD.encode(&file)), "not JSON"),
        (binary(utf16), "not JSON in UTF-8"),
        (text(&json!(file)), "no `private_key`"),
        (text(&json!({"key": file})), "no `private_key`"),
        (with("client_email", Value::Null), "no `client_email`"),
        (
            with("type", json!("external_account")),
            "set BLOBSYNC_GOOGLE_AUDIENCE",
        ),
        (
            with("private_key", json!(pem.replace('\n', "\\n"))),
            "not an RSA key",
        ),
        (
            with("private_key", json!(pem.replace('\n', " "))),
            "not an RSA key",
        ),
        (with("token_uri", json!("not a URL")), "`token_uri`"),
        (
            with("token_uri", json!(format!("{}/a b", google.url()))),
            "`token_uri`",
        ),
    ] {
        let failure = credentials_failure(&KeyClient::with_secret(&google, secret).storages).await;
        assert!(
            failure.contains("the secret google-key") && failure.contains(cause),
            "{failure}"
        );
        assert_lacks(&failure, key_lines(&key));
    }
    assert!(google.token_requests().is_empty());
}
