//! The routes under `/_control/`, for tests and scripts in another process.

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::response::IntoResponse;
use axum::routing::{get, post, put};
use axum::{Json, Router};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::SharedState;
use super::behaviour::Behaviour;
use super::model::Fields;
use super::notifications::Subscription;
use super::reply::GcsError;

#[derive(Deserialize)]
struct NewObject {
    name: String,
    /// When it was uploaded. The default is now.
    updated: Option<Timestamp>,
    #[serde(flatten)]
    fields: Fields,
}

/// The control routes, which the [parent module](super) lists.
pub(super) fn routes() -> Router<SharedState> {
    Router::new()
        .route(
            "/_control/buckets/{bucket}",
            put(create_bucket).delete(delete_bucket),
        )
        .route("/_control/buckets/{bucket}/objects", post(put_objects))
        .route("/_control/subscription", put(subscribe))
        .route("/_control/pushes", get(pushes))
        .route("/_control/behaviour", post(change_behaviour))
        .route("/_control/faults", post(inject).delete(heal))
        .route("/_control/calls", get(calls).delete(forget_calls))
        .route("/_control/counts", get(counts))
}

async fn create_bucket(State(shared): State<SharedState>, Path(bucket): Path<String>) {
    shared.lock().buckets.entry(bucket).or_default();
}

async fn delete_bucket(State(shared): State<SharedState>, Path(bucket): Path<String>) {
    shared.lock().buckets.remove(&bucket);
}

async fn put_objects(
    State(shared): State<SharedState>,
    Path(bucket): Path<String>,
    body: Bytes,
) -> Result<(), GcsError> {
    let objects: Vec<NewObject> = parse(&body)?;
    let mut state = shared.lock();
    let target = state.bucket(&bucket)?;
    let now = target.clock;
    for NewObject {
        name,
        updated,
        fields,
    } in objects
    {
        target.clock = updated.unwrap_or(now);
        target
            .upload(&name, fields, Vec::new())
            .map_err(|error| GcsError::refused(error, &bucket, &name))?;
    }
    Ok(())
}

async fn subscribe(State(shared): State<SharedState>, body: Bytes) -> Result<(), GcsError> {
    let subscription: Subscription = parse(&body)?;
    if !subscription.is_on_loopback() {
        return Err(GcsError::new(400, "The stand-in pushes only to loopback."));
    }
    shared.lock().subscription = Some(subscription);
    Ok(())
}

async fn pushes(State(shared): State<SharedState>) -> impl IntoResponse {
    Json(shared.lock().pushes)
}

async fn change_behaviour(
    State(shared): State<SharedState>,
    body: Bytes,
) -> Result<Json<Behaviour>, GcsError> {
    let changes: Map<String, Value> = parse(&body)?;
    let mut state = shared.lock();
    let mut merged = serde_json::json!(state.behaviour);
    for (name, value) in changes {
        merged[name] = value;
    }
    state.behaviour = parse(merged.to_string().as_bytes())?;
    Ok(Json(state.behaviour.clone()))
}

async fn inject(State(shared): State<SharedState>, body: Bytes) -> Result<(), GcsError> {
    shared.lock().faults.push(parse(&body)?);
    Ok(())
}

async fn heal(State(shared): State<SharedState>) {
    shared.lock().faults.clear();
}

async fn calls(State(shared): State<SharedState>) -> impl IntoResponse {
    Json(&shared.lock().log.latest).into_response()
}

async fn forget_calls(State(shared): State<SharedState>) {
    std::mem::take(&mut shared.lock().log);
}

async fn counts(State(shared): State<SharedState>) -> impl IntoResponse {
    Json(shared.lock().log.counts.clone())
}

/// Takes JSON under any content type, as `curl -d` sends it.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, GcsError> {
    serde_json::from_slice(body).map_err(|error| GcsError::new(400, error.to_string()))
}
