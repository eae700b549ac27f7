//! Passes an SQS event to the worker, and turns its results into a partial batch response.

use crate::runtime::Invocation;
use aws_lambda_events::sqs::{SqsBatchResponse, SqsMessage};
use blobsync_cloud::aws::{self, SqsQueue};
use blobsync_core::protocol::worker::Worker;
use blobsync_core::traits::queue::ReceivedMessage;
use serde::Deserialize;

/// What the worker needs of one record of an SQS event. The rest is dropped as each is parsed,
/// since a batch has thousands.
#[derive(Deserialize)]
#[serde(from = "SqsMessage")]
pub struct BatchRecord {
    message: ReceivedMessage,
    source_arn: String,
}

/// Processes one batch of messages. The response lists those that SQS must deliver again, and
/// Lambda deletes the rest.
pub async fn handle(
    worker: &Worker,
    queues: &SqsQueue,
    records: Vec<BatchRecord>,
    invocation: &Invocation,
) -> SqsBatchResponse {
    let source = records.first().map_or("", |record| &record.source_arn);
    let queue = queues.priority_of(source);
    let batch: Vec<ReceivedMessage> = records.into_iter().map(|it| it.message).collect();
    let failed = worker.process(queue, batch, invocation.deadline, &invocation.metrics);
    let mut response = SqsBatchResponse::default();
    response.set_failures(failed.await);
    response
}

impl From<SqsMessage> for BatchRecord {
    fn from(record: SqsMessage) -> Self {
        let parts = [record.message_id, record.receipt_handle, record.body];
        Self {
            message: aws::received(parts, |name| record.attributes.get(name)),
            source_arn: record.event_source_arn.unwrap_or_default(),
        }
    }
}
