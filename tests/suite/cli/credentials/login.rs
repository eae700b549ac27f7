//! Profiles that `aws login` made, against a stand-in for AWS Sign-In.

use crate::cli::scripted_api::ScriptedApi;
use crate::cli::{CommandOutput, User, sample};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use blobsync_tests::loopback::Server;
use jiff::{SignedDuration, Timestamp};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use std::fmt::Write;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

const SESSION: &str = "arn:aws:iam::000000000000:user/operator";

type Requests = UnboundedReceiver<(HeaderMap, String)>;

/// Gives every request to `path` this answer.
fn stand_in(path: &str, status: StatusCode, answer: Value) -> (Server, Requests) {
    let (seen, requests) = unbounded_channel();
    let reply = move |headers: HeaderMap, body: String| async move {
        seen.send((headers, body)).unwrap();
        (status, Json(answer))
    };
    let routes = Router::new().route(path, post(reply));
    (Server::start(0, routes).unwrap(), requests)
}

/// A P-256 key in SEC 1's form, with which a refresh proves that it holds the session.
fn proof_key() -> String {
    let curve = b"\xa0\x0a\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
    let der = [&b"\x30\x31\x02\x01\x01\x04\x20"[..], &[7; 32], curve].concat();
    let (text, label) = (STANDARD.encode(der), "EC PRIVATE KEY");
    let (first, second) = text.split_at(64);
    format!("-----BEGIN {label}-----\n{first}\n{second}\n-----END {label}-----\n")
}

/// A user with the files that `aws login` leaves, whose keys expire in `minutes_left`.
fn logged_in(url: &str, aws: &Server, minutes_left: i64) -> User {
    let user = User::at(url).with("AWS_ENDPOINT_URL", aws.url());
    let config = format!(
        "[default]\nlogin_session = {SESSION}\nregion = eu-west-2\n\
         [profile role]\nsource_profile = default\nregion = eu-west-2\n\
         role_arn = arn:aws:iam::000000000000:role/operators\n"
    );
    user.save(".aws/config", config);
    let cached = json!({
        "accessToken": {
            "accessKeyId": "CACHED", "secretAccessKey": "s", "sessionToken": "t",
            "accountId": "000000000000",
            "expiresAt": Timestamp::now() + SignedDuration::from_mins(minutes_left),
        },
        "tokenType": "aws_sigv4", "refreshToken": "first-refresh-token",
        "clientId": "arn:aws:signin:::devtools/same-device", "dpopKey": proof_key(),
    });
    let mut path = String::from(".aws/login/cache/");
    for byte in digest(&SHA256, SESSION.as_bytes()).as_ref() {
        write!(path, "{byte:02x}").unwrap();
    }
    user.save(&(path + ".json"), cached.to_string());
    user
}

async fn call(user: &User) -> CommandOutput {
    let (args, export) = (["import", "-", "--dry-run"], sample("psql-copy.csv"));
    user.run_with(&args, &export).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_login_is_used_while_it_lasts_and_then_refreshed_once() {
    let api = ScriptedApi::start();
    let keys = json!({"accessKeyId": "FRESH", "secretAccessKey": "s", "sessionToken": "t"});
    let token = json!({
        "accessToken": keys, "tokenType": "aws_sigv4", "expiresIn": 900, "refreshToken": "second",
    });
    let (sign_in, mut requests) = stand_in("/v1/token", StatusCode::OK, token);
    let signs_with = async |user: &User, key: &str| {
        call(user).await.exits(0);
        let authorization = api.script().headers["authorization"].clone();
        let authorization = authorization.to_str().unwrap();
        assert!(authorization.contains(&format!("Credential={key}/")));
    };

    signs_with(&logged_in(api.url(), &sign_in, 15), "CACHED").await;
    assert!(requests.is_empty());

    // The second run finds what the first one saved.
    let expired = logged_in(api.url(), &sign_in, -1);
    signs_with(&expired, "FRESH").await;
    signs_with(&expired, "FRESH").await;
    assert_eq!(requests.len(), 1);
    let (headers, body) = requests.try_recv().unwrap();
    let body: Value = serde_json::from_str(&body).unwrap();
    assert_eq!(body["refreshToken"], "first-refresh-token");
    assert_eq!(headers["dpop"].to_str().unwrap().split('.').count(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_that_has_ended_says_so() {
    let refusal =
        json!({"__type": "AccessDeniedException", "error": "TOKEN_EXPIRED", "message": "expired"});
    let (sign_in, _requests) = stand_in("/v1/token", StatusCode::UNAUTHORIZED, refusal);
    let api = ScriptedApi::start();
    let run = logged_in(api.url(), &sign_in, -1).run("status").await;
    run.exits(2).says("Your session has expired");
    assert!(!run.stderr.contains("first-refresh-token"));
}

/// A login is refreshed in the region where it was made. A refresh does not show its region to a
/// stand-in, but a call to STS, which gets the same one, does.
#[tokio::test(flavor = "multi_thread")]
async fn credentials_are_sought_in_the_profile_s_region_and_not_the_stack_s() {
    let (sts, mut requests) = stand_in("/", StatusCode::FORBIDDEN, json!({}));
    let never_called = "https://a1.execute-api.us-west-1.amazonaws.com.invalid";
    let user = logged_in(never_called, &sts, 15).with("AWS_PROFILE", "role");
    user.run("status").await.exits(2).says("no AWS credentials");
    let (headers, _) = requests.try_recv().unwrap();
    let authorization = headers["authorization"].to_str().unwrap();
    assert!(authorization.contains("/eu-west-2/sts/"), "{authorization}");
}
