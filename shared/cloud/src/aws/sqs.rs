//! The [`Queue`] trait on SQS.

use super::clients::sqs_client;
use super::error::describe;
use async_trait::async_trait;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::{
    BatchResultErrorEntry, ChangeMessageVisibilityBatchRequestEntry,
    DeleteMessageBatchRequestEntry, Message, MessageSystemAttributeName, QueueAttributeName,
    SendMessageBatchRequestEntry,
};
use aws_types::SdkConfig;
use blobsync_core::model::change::Priority;
use blobsync_core::model::message::SyncMetadata;
use blobsync_core::traits::queue::{
    BatchResults, Depth, Queue, QueueError, QueueName, ReceivedMessage,
};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use std::time::Duration;

/// The most messages that SQS takes in a batch call, or returns from a receive.
const ENTRIES_PER_CALL: u8 = 10;
/// The most batch calls in flight, each of which needs a connection.
const CALLS_AT_ONCE: usize = 50;

/// The entries of a batch call that failed, or why the whole call did.
type FailedEntries = Result<Vec<BatchResultErrorEntry>, String>;

/// A deployment's SQS queues.
pub struct SqsQueue {
    client: Client,
    /// Indexed by [`QueueName`]. Only `admin-handler` has the dead-letter and failure queues' URLs.
    urls: Vec<String>,
}

impl SqsQueue {
    /// Makes a client for the live and bulk queues. Using either of the other two panics, unless
    /// they are added by [`Self::with_operator_queues`].
    pub fn new(config: &SdkConfig, live_url: &str, bulk_url: &str) -> Self {
        Self {
            client: sqs_client(config),
            urls: vec![live_url.to_owned(), bulk_url.to_owned()],
        }
    }

    /// Returns a copy that can also use the dead-letter queue and the failure queue.
    #[must_use]
    pub fn with_operator_queues(&self, dead_letter_url: &str, failure_url: &str) -> Self {
        Self {
            client: self.client.clone(),
            urls: [&self.urls[0], &self.urls[1], dead_letter_url, failure_url]
                .map(String::from)
                .into(),
        }
    }

    /// Tells from an SQS event's source ARN whether it came from the bulk queue or the live one.
    pub fn priority_of(&self, arn: &str) -> Priority {
        if arn.rsplit(':').next() == self.url(QueueName::Bulk).rsplit('/').next() {
            Priority::Bulk
        } else {
            Priority::Live
        }
    }

    fn url(&self, queue: QueueName) -> &str {
        self.urls
            .get(queue as usize)
            .expect("the function was given this queue's URL")
    }
}

/// Builds a [`ReceivedMessage`] from a message's fields and a lookup of its system attributes. The
/// SDK and Lambda's events have different types for the same message.
pub fn received<'a>(
    [id, receipt, body]: [Option<String>; 3],
    attribute: impl Fn(&str) -> Option<&'a String>,
) -> ReceivedMessage {
    let receive_count = attribute("ApproximateReceiveCount").and_then(|count| count.parse().ok());
    let sent_at = attribute("SentTimestamp")
        .and_then(|time| Timestamp::from_millisecond(time.parse().ok()?).ok());
    ReceivedMessage {
        id: id.unwrap_or_default(),
        receipt: receipt.unwrap_or_default(),
        body: body.unwrap_or_default(),
        receive_count: receive_count.unwrap_or(1),
        sent_at: sent_at.unwrap_or_default(),
    }
}

/// Splits `items` into batch calls of ten, and makes the calls concurrently. `entry` builds one
/// entry from an item and its id, which is unique within the call.
async fn in_batches<Item, Entry, Call: Future<Output = FailedEntries>>(
    items: &[Item],
    entry: impl Fn(String, &Item) -> Entry,
    call: impl Fn(Vec<Entry>) -> Call,
) -> BatchResults {
    let calls = items.chunks(ENTRIES_PER_CALL.into()).map(async |chunk| {
        let entries = chunk.iter().enumerate();
        let failures = call(entries.map(|(id, it)| entry(id.to_string(), it)).collect()).await;
        (0..chunk.len())
            .map(|id| result_of(id, &failures))
            .collect::<BatchResults>()
    });
    let calls: Vec<_> = calls.collect();
    stream::iter(calls).buffered(CALLS_AT_ONCE).concat().await
}

/// The result of one entry. A batch call returns 200 even when some of its entries fail.
fn result_of(id: usize, failures: &FailedEntries) -> Result<(), QueueError> {
    let failed = failures
        .as_ref()
        .map_err(|error| QueueError(error.clone()))?;
    match failed.iter().find(|entry| entry.id().parse() == Ok(id)) {
        Some(entry) => {
            let message = entry.message().unwrap_or_default();
            Err(QueueError(format!("{}: {message}", entry.code())))
        }
        None => Ok(()),
    }
}

fn whole_seconds(duration: Duration) -> i32 {
    (duration.as_millis().div_ceil(1000).try_into()).unwrap_or(i32::MAX)
}

#[async_trait]
impl Queue for SqsQueue {
    async fn send(&self, queue: Priority, messages: &[SyncMetadata]) -> BatchResults {
        let entry = |id, message: &SyncMetadata| {
            let entry = SendMessageBatchRequestEntry::builder().id(id);
            (entry.message_body(message.encode()).build()).expect("the id and body are set")
        };
        let call = |entries| async move {
            let request = self
                .client
                .send_message_batch()
                .queue_url(self.url(queue.into()));
            let reply = request.set_entries(Some(entries)).send().await;
            reply.map(|it| it.failed).map_err(|error| describe(&error))
        };
        in_batches(messages, entry, call).await
    }

    async fn receive(
        &self,
        queue: QueueName,
        hidden_for: Duration,
    ) -> Result<Vec<ReceivedMessage>, QueueError> {
        let request = (self.client.receive_message())
            .queue_url(self.url(queue))
            .max_number_of_messages(ENTRIES_PER_CALL.into())
            .message_system_attribute_names(MessageSystemAttributeName::All)
            .visibility_timeout(whole_seconds(hidden_for))
            // A short poll samples SQS's servers, and can return nothing from a queue that has
            // messages. A long poll asks them all.
            .wait_time_seconds(1);
        let reply = request.send().await;
        let reply = reply.map_err(|error| QueueError(describe(&error)))?;
        let convert = |message: Message| {
            let parts = [message.message_id, message.receipt_handle, message.body];
            received(parts, |name| message.attributes.as_ref()?.get(&name.into()))
        };
        Ok(reply.messages.into_iter().flatten().map(convert).collect())
    }

    async fn delay(&self, queue: QueueName, delays: &[(&str, Duration)]) -> BatchResults {
        let entry = |id, (receipt, delay): &(&str, Duration)| {
            let entry = ChangeMessageVisibilityBatchRequestEntry::builder().id(id);
            let entry = entry
                .receipt_handle(*receipt)
                .visibility_timeout(whole_seconds(*delay));
            entry.build().expect("the id and receipt are set")
        };
        let call = |entries| async move {
            let request = self
                .client
                .change_message_visibility_batch()
                .queue_url(self.url(queue));
            let reply = request.set_entries(Some(entries)).send().await;
            reply.map(|it| it.failed).map_err(|error| describe(&error))
        };
        in_batches(delays, entry, call).await
    }

    async fn delete(&self, queue: QueueName, receipts: &[&str]) -> BatchResults {
        let entry = |id, receipt: &&str| {
            let entry = DeleteMessageBatchRequestEntry::builder().id(id);
            (entry.receipt_handle(*receipt).build()).expect("the id and receipt are set")
        };
        let call = |entries| async move {
            let request = self
                .client
                .delete_message_batch()
                .queue_url(self.url(queue));
            let reply = request.set_entries(Some(entries)).send().await;
            reply.map(|it| it.failed).map_err(|error| describe(&error))
        };
        in_batches(receipts, entry, call).await
    }

    async fn depth(&self, queue: QueueName) -> Result<Depth, QueueError> {
        let names = [
            QueueAttributeName::ApproximateNumberOfMessages,
            QueueAttributeName::ApproximateNumberOfMessagesNotVisible,
        ];
        let request = self
            .client
            .get_queue_attributes()
            .queue_url(self.url(queue));
        let reply = request
            .set_attribute_names(Some(names.to_vec()))
            .send()
            .await;
        let reply = reply.map_err(|error| QueueError(describe(&error)))?;
        match names.map(|name| reply.attributes()?.get(&name)?.parse().ok()) {
            [Some(waiting), Some(in_flight)] => Ok(Depth { waiting, in_flight }),
            _ => Err(QueueError("the reply had no message count".into())),
        }
    }
}
