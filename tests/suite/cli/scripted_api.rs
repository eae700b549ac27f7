//! An API that records what it is sent, and fails when it is told to.

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use blobsync_core::model::policy::Policy;
use blobsync_core::model::services::Services;
use blobsync_core::model::settings::Settings;
use blobsync_core::protocol::admin::{
    ClearedDeadLetters, Concurrency, Config, Retried, RetryRequest, Withdrawn,
};
use blobsync_core::protocol::watch::WatchStatus;
use blobsync_tests::loopback::Server;
use serde_json::{Value, json};
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

const SMALL_ACCOUNT: Concurrency = Concurrency {
    account_limit: 10,
    unreserved: 10,
    live_workers: 50,
    bulk_workers: 2,
};

/// What a [`ScriptedApi`] will answer, and what it has been sent.
#[derive(Default)]
pub struct Script {
    /// The statuses for the next calls to `POST /changes`, after which it is 202. A 207 leaves the
    /// request's last change unrecorded.
    pub statuses: VecDeque<u16>,
    /// The changes accepted so far. All are reported as waiting in the bulk queue.
    pub recorded: Vec<Value>,
    /// The request headers of the last `GET /admin/config`.
    pub headers: HeaderMap,
    /// The unsynced blobs: each key with its listing, and its last error's cause if it has one.
    pub unsynced: Vec<(&'static str, &'static str, Option<&'static str>)>,
    /// The keys given to `POST /admin/retry`. Each fails again at once, and so changes its listing.
    pub retried: Vec<String>,
    /// The body for `GET /admin/counts`. With `None` it answers 404, as an older stack does.
    pub counts: Option<Value>,
}

type SharedScript = Arc<Mutex<Script>>;

/// A fake of a deployment's API, which answers from a [`Script`]. It stops when dropped.
pub struct ScriptedApi {
    server: Server,
    script: SharedScript,
}

impl ScriptedApi {
    /// Serves on a free loopback port, with an empty script.
    pub fn start() -> Self {
        let script = SharedScript::default();
        let routes = Router::new()
            .route("/admin/config", get(config))
            .route("/admin/queues", get(queues))
            .route("/admin/blobs", get(blobs))
            .route("/admin/counts", get(counts))
            .route("/admin/concurrency", get(Json(SMALL_ACCOUNT)))
            .route("/admin/scan", get(Json(WatchStatus::default())))
            .route("/admin/retry", post(retry))
            .route(
                "/admin/clear-dead-letters",
                post(Json(ClearedDeadLetters::default())),
            )
            .route("/admin/withdraw", post(Json(Withdrawn::default())))
            .route("/changes", post(changes));
        let server = Server::start(0, routes.with_state(script.clone())).unwrap();
        Self { server, script }
    }

    /// The value for `BLOBSYNC_URL`.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// Locks the script, to set answers or to read what was sent.
    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    /// The keys of the accepted changes, in order of arrival.
    pub fn recorded_keys(&self) -> Vec<String> {
        let key = |change: &Value| change["key"].as_str().unwrap().to_owned();
        self.script().recorded.iter().map(key).collect()
    }
}

async fn config(State(script): State<SharedScript>, headers: HeaderMap) -> Json<Config> {
    script.lock().unwrap().headers = headers;
    let settings = Settings::from_iter([("BLOBSYNC_SERVICES", "google=blobsync-dev")]);
    let services = Services::from_settings(&settings).unwrap();
    Json(Config::new(&services, &Policy::default()))
}

async fn queues(State(script): State<SharedScript>) -> Json<Value> {
    let depth = |waiting: usize| json!({"waiting": waiting, "in_flight": 0});
    let (empty, bulk) = (depth(0), depth(script.lock().unwrap().recorded.len()));
    Json(json!({"live": empty, "bulk": bulk, "dead_letter": empty, "failure": empty}))
}

async fn blobs(
    State(script): State<SharedScript>,
    Query(query): Query<HashMap<String, String>>,
) -> Json<Value> {
    const TIME: &str = "2026-01-01T00:00:00Z";
    let script = script.lock().unwrap();
    let listed = script.unsynced.iter().filter(|it| it.1 == query["listing"]);
    let statuses = listed.map(|&(key, listing, cause)| {
        let is_pending = matches!(listing, "live" | "bulk");
        json!({
            "service_name": "google", "key": key, "metadata": {"custom": {}}, "keys_to_remove": [],
            "state": if is_pending { "pending" } else { listing },
            "priority": if is_pending { listing } else { "live" },
            "changed_at": TIME, "revision": 1, "attempts": u8::from(cause.is_some()),
            "last_error": cause.map(|cause| json!({"cause": cause, "message": "", "at": TIME})),
        })
    });
    Json(json!({"blobs": statuses.collect::<Value>(), "next": null}))
}

async fn counts(State(script): State<SharedScript>) -> Response {
    let unknown = json!({"error": {"code": "not_found", "message": "no such route"}});
    let counts = script.lock().unwrap().counts.clone().map(Json);
    let unknown = (StatusCode::NOT_FOUND, Json(unknown));
    counts.ok_or(unknown).into_response()
}

async fn retry(
    State(script): State<SharedScript>,
    Json(request): Json<RetryRequest>,
) -> Json<Retried> {
    let Script {
        unsynced, retried, ..
    } = &mut *script.lock().unwrap();
    for (key, listing, _) in unsynced {
        if request.blobs.iter().any(|blob| blob.key.as_str() == *key) {
            retried.push((*key).to_owned());
            *listing = match *listing {
                "live" | "bulk" => "failed",
                _ => "bulk",
            };
        }
    }
    let requeued = request.blobs.into_iter().collect();
    Json(Retried { requeued })
}

async fn changes(State(script): State<SharedScript>, Json(body): Json<Value>) -> Response {
    let mut script = script.lock().unwrap();
    let mut changes = body.as_array().cloned().unwrap_or(vec![body.clone()]);
    let status = StatusCode::from_u16(script.statuses.pop_front().unwrap_or(202)).unwrap();
    if !status.is_success() {
        return (status, Json(json!({"message": "Scripted"}))).into_response();
    }
    let unrecorded = changes.pop_if(|_| status == StatusCode::MULTI_STATUS);
    let error = |_| json!({"error": {"code": "unrecorded", "message": "scripted"}});
    let queued =
        |it: &Value| json!({"service_name": "google", "key": it["key"], "outcome": "queued"});
    let results: Value = changes
        .iter()
        .map(queued)
        .chain(unrecorded.map(error))
        .collect();
    script.recorded.extend(changes);
    let results = if body.is_array() {
        &results
    } else {
        &results[0]
    };
    (status, Json(results)).into_response()
}
