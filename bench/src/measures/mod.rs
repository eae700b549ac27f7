//! The measurements, one module for each section of the benchmark.

pub mod apply;
pub mod audit;
pub mod batches;
pub mod cold_start;
pub mod deployed;
pub mod handler;
pub mod paid_calls;
pub mod steady;
pub mod sweeper;
pub mod watch;

use crate::stand_ins::lambda::{Function, Invoked};
use crate::stand_ins::{gateway, sqs};
use axum::http::{Method, Uri};
use serde_json::{Value, json};

/// A bulk batch at the default `BulkRate`.
const BATCH: usize = 100;
const LIVE_BATCH: usize = 10;
const ROUNDS: usize = 5;

/// Delivers one batch, none of which may fail.
async fn deliver(worker: &mut Function, queue: &str, messages: &[String]) -> Invoked {
    let reply = worker.invoke(sqs::event(queue, messages)).await;
    assert_eq!(reply.body["batchItemFailures"], json!([]));
    reply
}

/// Posts a change or an array of them, all of which must be accepted.
async fn post(handler: &mut Function, changes: &Value) -> Invoked {
    let route = Uri::from_static("/changes");
    let event = gateway::event(&Method::POST, &route, &changes.to_string());
    let reply = handler.invoke(event).await;
    assert_eq!(reply.body["statusCode"], 202, "{}", reply.body);
    reply
}
