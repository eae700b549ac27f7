//! HTTP front ends for a function: API Gateway, with payload format 2.0, and Lambda's `Invoke`.

use super::lambda::Function;
use axum::http::{Method, StatusCode, Uri};
use axum::routing::{MethodRouter, any, post};
use axum::{Json, Router};
use serde_json::json;
use std::sync::Arc;
use tokio::sync::Mutex;

/// The API's routes. Each function has one instance, so it serves one request at a time.
pub fn routes(update_handler: Function, admin_handler: Function) -> Router {
    let update_handler = forward_to(update_handler);
    Router::new()
        .route("/changes", update_handler.clone())
        .route("/blobs", update_handler)
        .route("/admin/{action}", forward_to(admin_handler))
}

/// Lambda's `Invoke` route, which calls `function` whatever name is asked for.
pub fn invoke_route(function: Function) -> Router {
    let function = Arc::new(Mutex::new(function));
    let invoke = async move |event: String| Json(function.lock().await.invoke(event).await.body);
    Router::new().route("/2015-03-31/functions/{name}/invocations", post(invoke))
}

fn forward_to(function: Function) -> MethodRouter {
    let function = Arc::new(Mutex::new(function));
    any(async move |method: Method, uri: Uri, body: String| {
        let event = event(&method, &uri, &body);
        let reply = function.lock().await.invoke(event).await.body;
        let status = reply["statusCode"].to_string().parse::<StatusCode>();
        let body = reply["body"].as_str().unwrap_or_default().to_owned();
        (status.expect("an HTTP status"), body)
    })
}

/// The event that API Gateway makes of a request, with headers the size of a signed one's.
pub fn event(method: &Method, uri: &Uri, body: &str) -> String {
    let (method, path) = (method.as_str(), uri.path());
    let event = json!({
        "version": "2.0",
        "routeKey": format!("{method} {path}"),
        "rawPath": path,
        "rawQueryString": uri.query().unwrap_or_default(),
        "pathParameters": path.strip_prefix("/admin/").map(|action| json!({"action": action})),
        "headers": {
            "authorization": format!("AWS4-HMAC-SHA256 {:x<200}", ""),
            "content-length": body.len().to_string(),
            "content-type": "application/json",
            "x-amz-date": "20270101T093000Z",
            "x-amz-security-token": "x".repeat(900),
        },
        "requestContext": {
            "accountId": "000000000000",
            "http": {"method": method, "path": path, "protocol": "HTTP/1.1"},
            "stage": "$default",
            "timeEpoch": 0,
        },
        "body": body,
        "isBase64Encoded": false,
    });
    event.to_string()
}
