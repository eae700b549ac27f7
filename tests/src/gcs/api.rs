//! The JSON API's routes, and what every call goes through: the token, the faults and the log.

use std::time::Duration;

use axum::Router;
use axum::body::{Bytes, HttpBody};
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use jiff::Timestamp;
use serde::Deserialize;

use super::behaviour::Fault;
use super::calls::{LoggedCall, Method};
use super::operations::{Operation, pause};
use super::reply::GcsError;
use super::{SharedState, compression};

#[derive(Deserialize)]
struct PathParameters {
    bucket: String,
    key: Option<String>,
}

#[derive(Deserialize)]
struct UploadName {
    name: Option<String>,
}

/// The routes of the JSON API, and the route for uploads to a signed URL.
pub(super) fn routes() -> Router<SharedState> {
    let object = "/storage/v1/b/{bucket}/o/{key}";
    Router::new()
        .route(
            "/storage/v1/b/{bucket}",
            route(MethodFilter::GET, Method::Bucket),
        )
        .route(
            "/storage/v1/b/{bucket}/o",
            route(MethodFilter::GET, Method::List),
        )
        .route(object, route(MethodFilter::GET, Method::Get))
        .route(object, route(MethodFilter::PATCH, Method::Patch))
        .route(object, route(MethodFilter::DELETE, Method::Delete))
        .route(
            "/upload/storage/v1/b/{bucket}/o",
            route(MethodFilter::POST, Method::Upload),
        )
        .route(
            "/signed/{bucket}/{*key}",
            route(MethodFilter::PUT, Method::Upload),
        )
}

fn route(filter: MethodFilter, method: Method) -> MethodRouter<SharedState> {
    let handler = move |State(shared): State<SharedState>,
                        Path(PathParameters { bucket, key }): Path<PathParameters>,
                        Query(UploadName { name }): Query<UploadName>,
                        uri: Uri,
                        headers: HeaderMap,
                        body: Bytes| async move {
        let operation = Operation {
            method,
            bucket,
            key: key.or(name),
            uri,
            headers,
            body,
        };
        // Spawned, so that a write still takes effect if its caller disconnects.
        match tokio::spawn(answer(shared, operation)).await {
            Ok(Some(response)) => response,
            Ok(None) => std::future::pending().await,
            Err(error) => GcsError::new(500, error.to_string()).into_response(),
        }
    };
    on(filter, handler)
}

/// Checks the token, applies any fault and logs the call. `None` means that the call must hang.
async fn answer(shared: SharedState, operation: Operation) -> Option<Response> {
    let arrived_us = Timestamp::now().as_microsecond();
    let bearer_token = operation
        .header(header::AUTHORIZATION)
        .map(|value| value.strip_prefix("Bearer ").unwrap_or_default().to_owned());
    let required_token = shared.lock().behaviour.required_token.clone();
    let response = if required_token.is_some() && required_token != bearer_token {
        Some(GcsError::new(401, "Invalid Credentials").into_response())
    } else {
        let fault = shared
            .lock()
            .fault_for(operation.method, operation.key.as_deref());
        perform_under(fault, &operation, &shared).await
    };
    let compressed = response.is_some() && compression::is_wanted(&operation);
    let response = match response {
        Some(response) if compressed => Some(compression::compress(response).await),
        plain => plain,
    };
    let is_patch = operation.method == Method::Patch;
    let call = LoggedCall {
        method: operation.method,
        query: operation.uri.query().unwrap_or_default().to_owned(),
        body: is_patch.then(|| serde_json::from_slice(&operation.body).unwrap_or_default()),
        bucket: operation.bucket,
        key: operation.key,
        bearer_token,
        status: response
            .as_ref()
            .map_or(0, |response| response.status().as_u16()),
        compressed,
        reply_bytes: (response.as_ref()).map_or(0, |it| it.body().size_hint().lower()),
        arrived_us,
        answered_us: Timestamp::now().as_microsecond(),
    };
    shared.lock().log.record(call);
    response
}

async fn perform_under(
    fault: Fault,
    operation: &Operation,
    shared: &SharedState,
) -> Option<Response> {
    pause(Duration::from_millis(fault.delay_ms)).await;
    let mut response = None;
    if !fault.prevents_work() {
        response = Some(operation.perform(shared).await.into_response());
    }
    if let Some(status) = fault.status {
        let message = fault
            .message
            .unwrap_or_else(|| "An injected fault.".to_owned());
        let retry_after = fault
            .retry_after
            .map(|seconds| [(header::RETRY_AFTER, seconds)]);
        let error = GcsError {
            reason: fault.reason,
            ..GcsError::new(status, message)
        };
        let error = (retry_after, error).into_response();
        response = Some(match fault.body {
            Some(body) => error.map(|_| body.into()),
            None => error,
        });
    }
    response.filter(|_| !fault.hang)
}
