//! The triggers of `update-handler`: an HTTP request, an EventBridge event or a direct invocation.
//! A new trigger is recognized and unwrapped here.

use crate::api::ChangeApi;
use crate::http::{self, ApiError, ApiReply};
use crate::runtime::Invocation;
use ::http::{Method, StatusCode};
use aws_lambda_events::apigw::ApiGatewayV2httpRequest;
use blobsync_core::model::change::{Change, Refusal};
use lambda_runtime::Diagnostic;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// The fields that identify an event from API Gateway or EventBridge. A change has none of them, so
/// an event without them is a direct invocation.
#[derive(Default, Deserialize)]
struct EventMarkers<'a> {
    #[serde(rename = "requestContext", borrow)]
    request_context: Option<&'a RawValue>,
    #[serde(rename = "detail-type")]
    detail_type: Option<String>,
    detail: Option<&'a RawValue>,
}

/// Handles one event from any trigger. An HTTP request always gets an HTTP response. For the other
/// triggers, a change that is not accepted makes the invocation fail.
pub async fn handle(
    api: &ChangeApi,
    event: Box<RawValue>,
    invocation: &Invocation,
) -> Result<Value, Diagnostic> {
    let is_object = event.get().starts_with('{');
    let markers = is_object.then(|| serde_json::from_str(event.get()).ok());
    let markers: EventMarkers = markers.flatten().unwrap_or_default();
    if markers.request_context.is_some()
        && let Ok(request) = serde_json::from_str(event.get())
    {
        drop(event);
        let reply = route(api, &request, invocation).await;
        return Ok(reply.unwrap_or_else(ApiReply::from).into_http());
    }
    let reply = match (markers.detail_type.as_deref(), markers.detail) {
        (Some("Blob Changed"), Some(detail)) => {
            api.post_one(api.parse(detail).and_then(require_changed_at), invocation)
                .await
        }
        _ => api.post_changes(event.get().as_bytes(), invocation).await,
    };
    let (code, reply) = match reply {
        Ok(reply) if reply.status == StatusCode::ACCEPTED => return Ok(reply.body),
        Ok(reply) => ("partly_failed", reply),
        Err(error) => (error.code.into(), error.into()),
    };
    // Lambda sends an asynchronous invocation to its on-failure destination only if it fails.
    Err(Diagnostic {
        error_type: code.into(),
        error_message: reply.body.to_string(),
    })
}

async fn route(
    api: &ChangeApi,
    request: &ApiGatewayV2httpRequest,
    invocation: &Invocation,
) -> Result<ApiReply, ApiError> {
    // The path may start with the name of an API Gateway stage.
    let last_segment = request
        .raw_path
        .as_deref()
        .and_then(|path| path.rsplit('/').next());
    match (&request.request_context.http.method, last_segment) {
        (&Method::POST, Some("changes")) => {
            api.post_changes(&http::body(request)?, invocation).await
        }
        (&Method::POST, Some("notifications")) => {
            Ok(api.notifications.post(request, invocation).await)
        }
        (&Method::GET, Some("blobs")) => {
            let [service_name, key] = http::parameters(request, ["service_name", "key"])?;
            api.get_blob(service_name.as_deref().filter(|name| !name.is_empty()), key)
                .await
        }
        _ => Err(ApiError::not_found(
            "the routes are POST /changes and GET /blobs",
        )),
    }
}

fn require_changed_at(change: Change) -> Result<Change, Refusal> {
    match change.changed_at {
        Some(_) => Ok(change),
        None => Err(Refusal::of(
            "changed_at",
            "is required in an event, as events come in any order",
        )),
    }
}
