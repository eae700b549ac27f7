//! One endpoint for DynamoDB and SQS, which delays and counts each call.

use super::dynamodb::DynamoItems;
use super::latency::hold_until;
use super::sqs::SqsQueues;
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::post;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// The JSON body of a response: `Ok(Ok(_))` for status 200, and `Ok(Err(_))` for 400. The outer
/// error means that the request was malformed.
pub type Answer = serde_json::Result<Result<String, String>>;

/// A shared handle on the stand-ins for DynamoDB and SQS. Serve its [`routes`](Self::routes) at
/// `AWS_ENDPOINT_URL`.
#[derive(Clone, Default)]
pub struct Aws(Arc<Mutex<AwsState>>);

/// The state behind an [`Aws`], for a test to set up and examine.
#[derive(Default)]
pub struct AwsState {
    /// The DynamoDB table.
    pub table: DynamoItems,
    /// The SQS queues.
    pub queues: SqsQueues,
    /// How long each call takes.
    pub latency: Duration,
    /// How many calls were made, by operation.
    pub calls: BTreeMap<String, u32>,
}

impl Aws {
    /// The one route that serves both services. It dispatches on the `X-Amz-Target` header.
    pub fn routes(&self) -> Router {
        Router::new()
            .route("/", post(answer))
            .with_state(self.clone())
    }

    /// Locks the state. Calls to the stand-in block until the guard is dropped.
    pub fn lock(&self) -> MutexGuard<'_, AwsState> {
        self.0.lock().expect("no holder of the lock panicked")
    }
}

impl AwsState {
    fn perform(&mut self, operation: &str, body: &[u8]) -> Answer {
        *self.calls.entry(operation.to_owned()).or_default() += 1;
        match operation {
            "GetItem" => self.table.get_item(body),
            "BatchGetItem" => self.table.batch_get_item(body),
            "PutItem" => self.table.put_item(body),
            "Query" => self.table.query(body),
            "SendMessageBatch" => self.queues.send_message_batch(body),
            "ChangeMessageVisibilityBatch" => self.queues.change_message_visibility_batch(body),
            "DeleteMessageBatch" => self.queues.delete_message_batch(body),
            "ReceiveMessage" => self.queues.receive_message(body),
            "GetQueueAttributes" => self.queues.get_queue_attributes(body),
            _ => panic!("the stand-in has no {operation}"),
        }
    }
}

async fn answer(State(aws): State<Aws>, headers: HeaderMap, body: Bytes) -> impl IntoResponse {
    let arrived = Instant::now();
    let target = headers["x-amz-target"].to_str().expect("ASCII");
    let (_, operation) = target.split_once('.').expect("SERVICE.OPERATION");
    let answer = aws.lock().perform(operation, &body);
    let latency = aws.lock().latency;
    hold_until(arrived + latency).await;
    let (status, body) = match answer.expect("a well-formed request") {
        Ok(result) => (StatusCode::OK, result),
        Err(error) => (StatusCode::BAD_REQUEST, error),
    };
    let json = [(header::CONTENT_TYPE, "application/x-amz-json-1.0")];
    (status, json, body)
}
