//! The stand-in is as strict as GCS, which every other test relies on.

use std::time::Duration;

use blobsync_tests::gcs::{Fault, Fields, Method, StandIn};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

struct Session {
    gcs: StandIn,
    http: Client,
}

impl Session {
    fn with_objects(names: &[&str]) -> Self {
        let gcs = StandIn::start(&["b"]);
        gcs.configure(|behaviour| behaviour.write_interval_ms = 0);
        for name in names {
            gcs.put("b", name, Fields::of_type("text/plain"));
        }
        Self {
            gcs,
            http: super::http(),
        }
    }

    fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.http
            .request(method.parse().unwrap(), format!("{}{path}", self.gcs.url()))
    }

    async fn patch(&self, name_and_query: &str, body: Value) -> (u16, Value) {
        send(
            self.request("PATCH", &format!("/storage/v1/b/b/o/{name_and_query}"))
                .json(&body),
        )
        .await
    }

    async fn get(&self, path: &str) -> (u16, Value) {
        send(self.request("GET", path)).await
    }
}

async fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (
        response.status().as_u16(),
        response.json().await.unwrap_or_default(),
    )
}

#[tokio::test]
async fn a_patch_merges_custom_keys_and_always_raises_the_metageneration() {
    let session = Session::with_objects(&["k"]);
    let steps = [
        (json!({"a": "1", "b": "2"}), json!({"a": "1", "b": "2"})),
        (json!({"a": null, "c": "3"}), json!({"b": "2", "c": "3"})),
        (json!({}), json!({"b": "2", "c": "3"})),
        (Value::Null, Value::Null),
    ];
    for (metageneration, (sent, held)) in (2..).zip(steps) {
        let (_, object) = session.patch("k", json!({"metadata": sent})).await;
        assert_eq!(object["metadata"], held);
        assert_eq!(object["contentType"], "text/plain");
        assert_eq!(object["metageneration"], format!("{metageneration}"));
    }
}

#[tokio::test]
async fn a_precondition_fails_once_the_object_is_changed_or_replaced() {
    let session = Session::with_objects(&["k"]);
    let generation = session.gcs.object("b", "k").unwrap().generation;
    let conditional = format!("k?ifGenerationMatch={generation}&ifMetagenerationMatch=1");
    assert_eq!(session.patch(&conditional, json!({})).await.0, 200);
    assert_eq!(session.patch(&conditional, json!({})).await.0, 412);
    session.gcs.put("b", "k", Fields::default());
    assert_eq!(session.patch(&conditional, json!({})).await.0, 412);
}

#[tokio::test]
async fn custom_metadata_stops_at_8_kib_after_the_merge() {
    let session = Session::with_objects(&["k"]);
    let full = json!({"metadata": {"a": "x".repeat(8191)}});
    assert_eq!(session.patch("k", full).await.0, 200);
    let more = json!({"contentType": "a/b", "metadata": {"b": ""}});
    assert_eq!(session.patch("k", more).await.0, 400);
    assert_eq!(
        session
            .gcs
            .object("b", "k")
            .unwrap()
            .fields
            .content_type
            .unwrap(),
        "text/plain"
    );
}

#[tokio::test]
async fn a_write_that_overlaps_another_gets_409() {
    let session = Session::with_objects(&["k"]);
    session
        .gcs
        .configure(|behaviour| behaviour.patch_latency_ms = 2000);
    let (first, second) =
        tokio::join!(session.patch("k", json!({})), session.patch("k", json!({})));
    assert_eq!((first.0.min(second.0), first.0.max(second.0)), (200, 409));
}

#[tokio::test]
async fn a_write_too_soon_after_another_gets_429_for_that_object_only() {
    let session = Session::with_objects(&["k", "other"]);
    session
        .gcs
        .configure(|behaviour| behaviour.write_interval_ms = 60_000);
    for (name, status) in [("k", 200), ("k", 429), ("other", 200)] {
        assert_eq!(session.patch(name, json!({})).await.0, status);
    }
}

#[tokio::test]
async fn an_upload_can_be_downloaded_and_deleted() {
    let session = Session::with_objects(&[]);
    let upload = session.request(
        "POST",
        "/upload/storage/v1/b/b/o?uploadType=media&name=a%2Fb",
    );
    assert_eq!(
        send(upload.header("content-type", "text/html").body("7"))
            .await
            .0,
        200
    );
    let path = "/storage/v1/b/b/o/a%2Fb";
    assert_eq!(
        session.get(&format!("{path}?alt=media")).await,
        (200, json!(7))
    );
    let selected = session.get(&format!("{path}?fields=contentType")).await;
    assert_eq!(selected.1, json!({"contentType": "text/html"}));
    assert_eq!(send(session.request("DELETE", path)).await.0, 204);
    assert_eq!(session.get(path).await.0, 404);
}

#[tokio::test]
async fn a_fault_can_strike_after_the_write_and_a_late_write_outlives_its_caller() {
    let session = Session::with_objects(&["k"]);
    session.gcs.inject(Fault {
        applied: true,
        times: Some(1),
        ..Fault::status(503)
    });
    assert_eq!(session.patch("k", json!({})).await.0, 503);
    assert_eq!(session.gcs.object("b", "k").unwrap().metageneration, 2);

    session.gcs.inject(Fault {
        delay_ms: 2000,
        ..Fault::default()
    });
    let impatient = session
        .request("PATCH", "/storage/v1/b/b/o/k")
        .timeout(Duration::from_secs(1));
    assert!(impatient.body("{}").send().await.unwrap_err().is_timeout());
    super::eventually("the write to land", async || {
        session.gcs.counts().of(Method::Patch, 200) == 1
    })
    .await;
    assert_eq!(session.gcs.object("b", "k").unwrap().metageneration, 3);
}

#[tokio::test]
async fn another_process_can_control_it() {
    let session = Session::with_objects(&[]);
    for (method, path, body, status) in [
        ("PUT", "/_control/buckets/new", Value::Null, 200),
        (
            "POST",
            "/_control/buckets/new/objects",
            json!([{"name": "k"}]),
            200,
        ),
        (
            "POST",
            "/_control/faults",
            json!({"status": 503, "key": "k", "method": "GET"}),
            200,
        ),
        ("POST", "/_control/faults", json!({"misspelt": 1}), 400),
        ("GET", "/storage/v1/b/new/o/k", Value::Null, 503),
        ("GET", "/storage/v1/b/new/o/other", Value::Null, 404),
        ("DELETE", "/_control/faults", Value::Null, 200),
        ("GET", "/storage/v1/b/new/o/k", Value::Null, 200),
        (
            "POST",
            "/_control/behaviour",
            json!({"required_token": "t"}),
            200,
        ),
        ("GET", "/storage/v1/b/new", Value::Null, 401),
    ] {
        assert_eq!(
            send(session.request(method, path).json(&body)).await.0,
            status,
            "{method} {path}"
        );
    }
    assert_eq!(
        session.get("/_control/counts").await.1,
        json!({"GET": {"200": 1, "404": 1, "503": 1}, "BUCKET": {"401": 1}})
    );
    assert_eq!(session.get("/_control/calls").await.1[1]["key"], "other");
}
