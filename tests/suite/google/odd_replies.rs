//! Replies that GCS would not send, but that a proxy or a broken connection can.

use std::time::Duration;

use axum::http::{StatusCode, Uri, header};
use axum::routing::post;
use blobsync_core::model::backoff::backoff;
use blobsync_core::model::object::ObjectVersion;
use blobsync_core::model::record::Cause;
use blobsync_core::model::storage_error::StorageError;
use blobsync_core::traits::lister::{Lister, NameRange};
use blobsync_core::traits::storage::Storage;
use blobsync_tests::gcs::{Fault, gzip};
use blobsync_tests::google_tokens::{AUDIENCE, TOKEN_PREFIX};
use blobsync_tests::loopback::Server;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::{
    AWS_KEY_ID, AWS_SECRET, BUCKET, connect, credentials_failure, emulated, key, patch, read,
    start_google,
};

const OBJECT: &str = r#"{"generation": "1", "metageneration": "2"}"#;
const HTML: &str = "<html><h1>No such object</h1></html>";

/// Answers every request with these very bytes, and closes the connection.
async fn serve(reply: impl Into<Vec<u8>>) -> String {
    let reply = reply.into();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            // The client may leave at any point, as it should from a huge reply.
            let _ = stream.read_u8().await;
            let _ = stream.write_all(&reply).await;
            let _ = stream.shutdown().await;
            let _ = stream.read_to_end(&mut Vec::new()).await;
        }
    });
    url
}

fn reply(status: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n{body}")
}

/// The error that a read gets from this reply. A write must get the same one.
async fn error_for(reply: String) -> StorageError {
    let bucket = emulated(&serve(reply).await, BUCKET);
    let version = ObjectVersion {
        generation: 1,
        metageneration: 1,
    };
    let written = bucket
        .update_metadata_for(&key("k"), &patch(), version)
        .await
        .unwrap_err();
    let read = bucket.read_metadata_for(&key("k")).await.unwrap_err();
    assert_eq!(read.to_string(), written.to_string());
    read
}

#[tokio::test]
async fn only_an_object_is_success() {
    let intact = emulated(&serve(reply(200, "", OBJECT)).await, BUCKET);
    assert_eq!(
        intact
            .read_metadata_for(&key("k"))
            .await
            .unwrap()
            .version
            .metageneration,
        2
    );

    let huge = format!("{OBJECT}{}", " ".repeat(8 << 20));
    let deep = format!("{{\"a\":{}", "[".repeat(100_000));
    for (odd, cause) in [
        (reply(200, "", HTML), "not the JSON"),
        (reply(200, "", ""), "not the JSON"),
        (reply(200, "", "{}"), "not the JSON"),
        (reply(200, "", r#"["1", "2"]"#), "not the JSON"),
        (reply(200, "", &OBJECT.replace('1', "-1")), "not the JSON"),
        (reply(200, "", &OBJECT[..20]), "not the JSON"),
        (reply(200, "", &deep), "not the JSON"),
        (reply(200, "content-length: 999\r\n", OBJECT), "cut short"),
        (reply(200, "", &huge), "is over"),
        (reply(204, "", ""), "answered 204"),
        (reply(304, "", ""), "answered 304"),
        (reply(404, "", HTML), "answered 404"),
        (reply(404, "", ""), "answered 404"),
        (reply(404, "", r#"{"error": "not found"}"#), "answered 404"),
        (reply(502, "", &huge), "answered 502"),
        (String::new(), "no answer"),
        ("not HTTP\r\n\r\n".to_owned(), "no answer"),
    ] {
        let error = error_for(odd).await;
        let named = matches!(&error, StorageError::Unavailable { message, .. } if message.to_string().contains(cause));
        assert!(
            named && !error.to_string().contains('<'),
            "{cause}: {error:?}"
        );
    }
}

#[tokio::test]
async fn an_odd_reply_is_not_an_empty_listing() {
    for body in [
        HTML,
        "",
        "[[], null]",
        r#"{"items": ["#,
        r#"{"error": {"code": 503, "message": "Backend Error"}}"#,
        r#"{"error": "blocked", "items": []}"#,
        r#"{"kind": "storage#buckets", "items": []}"#,
        r#"{"status": "ok"}"#,
        "{}",
    ] {
        let bucket = emulated(&serve(reply(200, "", body)).await, BUCKET);
        let page = bucket.list(&NameRange::default(), None, 1).await;
        assert!(
            matches!(page, Err(StorageError::Unavailable { .. })),
            "{body}"
        );
    }
}

#[tokio::test]
async fn an_empty_page_token_ends_a_listing() {
    let body = r#"{"kind": "storage#objects", "nextPageToken": ""}"#;
    let bucket = emulated(&serve(reply(200, "", body)).await, BUCKET);
    let page = bucket.list(&NameRange::default(), None, 1).await.unwrap();
    assert_eq!(page.next_page_token, None);
}

#[tokio::test]
async fn a_null_custom_value_is_an_absent_key() {
    for (custom, expected) in [
        (
            json!({"a": null, "b": "2"}),
            json!({"metadata": {"b": "2"}}),
        ),
        (json!({"a": null}), json!({})),
        (json!(null), json!({})),
    ] {
        let object =
            json!({"name": "k", "generation": "1", "metageneration": "1", "metadata": custom});
        let answering = async |body: serde_json::Value| {
            emulated(&serve(reply(200, "", &body.to_string())).await, BUCKET)
        };
        let bucket = answering(json!({"kind": "storage#objects", "items": [object]})).await;
        let page = bucket.list(&NameRange::default(), None, 1).await.unwrap();
        assert_eq!(json!(page.items[0].object.metadata), expected);

        let read = answering(object).await.read_metadata_for(&key("k")).await;
        assert_eq!(json!(read.unwrap().metadata), expected);
    }
}

#[tokio::test]
async fn the_size_limit_counts_the_bytes_after_decompression() {
    let read = async |padding| {
        let body = gzip(format!("{OBJECT}{}", " ".repeat(padding)).as_bytes());
        assert!(body.len() < 64 << 10);
        let head = reply(200, "content-encoding: gzip\r\n", "");
        let url = serve([head.into_bytes(), body].concat()).await;
        emulated(&url, BUCKET).read_metadata_for(&key("k")).await
    };
    assert_eq!(read(1000).await.unwrap().version.metageneration, 2);
    let error = read(1 << 20).await.unwrap_err();
    assert!(error.to_string().contains("is over"), "{error}");
}

#[tokio::test]
async fn an_error_that_is_not_googles_own_is_never_final_and_never_a_race() {
    for (headers, body) in [
        ("", HTML),
        ("", ""),
        ("content-length: 999\r\n", "{"),
        ("", r#"{"error": {"message": "Blocked by policy"}}"#),
        ("", r#"{"error": "bad", "error_description": "Blocked"}"#),
    ] {
        for (status, cause) in [
            (400, Cause::Unavailable),
            (403, Cause::Denied),
            (404, Cause::Unavailable),
            (409, Cause::Unavailable),
            (412, Cause::Denied),
            (413, Cause::Unavailable),
        ] {
            let error = error_for(reply(status, headers, body)).await;
            assert_eq!(Cause::from(&error), cause, "{status} {body}");
        }
    }
}

#[tokio::test]
async fn retry_after_is_seconds_or_a_date_and_delays_a_blob_by_five_minutes_at_most() {
    let date = |hours| {
        (Timestamp::now() + SignedDuration::from_hours(hours))
            .strftime("%a, %d %b %Y %T GMT")
            .to_string()
    };
    for (value, seconds) in [
        ("120", 120),
        ("86400", 300),
        ("18446744073709551615", 300),
        (&date(24), 300),
        (&date(-1), 3),
        ("-5", 3),
        ("soon", 3),
    ] {
        let error = error_for(reply(503, &format!("retry-after: {value}\r\n"), "")).await;
        let StorageError::Unavailable { retry_after, .. } = error else {
            panic!("{error:?}")
        };
        let wait = backoff(1, retry_after, 0);
        assert_eq!(wait, Duration::from_secs(seconds), "{value}");
    }
}

#[tokio::test]
async fn a_message_is_kept_short_on_one_line_and_without_the_token() {
    let google = start_google();
    google.trust_aws_key(AWS_KEY_ID, AWS_SECRET);
    let message = format!(
        "{TOKEN_PREFIX}devstorage.full_control.1\n\u{1b}[2J{}",
        "é".repeat(5000)
    );
    google.gcs.inject(Fault {
        message: Some(message),
        ..Fault::status(403)
    });
    let storages = connect(google.url(), &[("BLOBSYNC_GOOGLE_AUDIENCE", AUDIENCE)]).unwrap();
    let error = read(&storages).await.unwrap_err().to_string();
    assert_eq!(
        error,
        format!("GCS answered 403: [redacted]  [2J{}", "é".repeat(485))
    );
}

#[tokio::test]
async fn no_credential_follows_a_redirect() {
    let elsewhere = start_google();
    let federated = [("BLOBSYNC_GOOGLE_AUDIENCE", AUDIENCE)];
    for status in [301, 302, 303, 307, 308] {
        let target = elsewhere.url().to_owned();
        let redirect = async move |uri: Uri| {
            (
                StatusCode::from_u16(status).unwrap(),
                [(header::LOCATION, format!("{target}{uri}"))],
            )
        };
        let redirecting = axum::Router::new().fallback(redirect);
        let sts = Server::start(0, redirecting.clone()).unwrap();
        let cause = credentials_failure(&connect(sts.url(), &federated).unwrap()).await;
        assert!(cause.contains(&format!("STS answered {status}")), "{cause}");

        let issue = post(async || r#"{"access_token": "t", "expires_in": 3600}"#);
        let gcs = Server::start(0, redirecting.route("/v1/token", issue)).unwrap();
        let error = read(&connect(gcs.url(), &federated).unwrap())
            .await
            .unwrap_err();
        assert!(
            matches!(&error, StorageError::Unavailable { message, .. } if message.to_string().contains(&status.to_string()))
        );
    }
    assert!(elsewhere.gcs.calls().is_empty() && elsewhere.token_requests().is_empty());
}
