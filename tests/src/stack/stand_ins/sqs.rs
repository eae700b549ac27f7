//! Queues in memory. They deliver to no function: the caller hands out each batch itself.

use super::aws::Answer;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// The length of a receipt handle from SQS, which is most of an event.
const RECEIPT_BYTES: usize = 412;

/// The messages of every SQS queue.
#[derive(Default)]
pub struct SqsQueues {
    messages: Vec<SqsMessage>,
    last_id: u64,
}

struct SqsMessage {
    queue_url: String,
    /// The message's id, which is also its receipt handle.
    id: String,
    body: String,
    visible_at: Instant,
}

/// The members of every request, and of a batch's entries.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct SqsRequest {
    queue_url: String,
    entries: Vec<Self>,
    id: String,
    message_body: String,
    receipt_handle: String,
    visibility_timeout: u64,
    max_number_of_messages: usize,
}

impl SqsRequest {
    fn hidden_until(&self) -> Instant {
        Instant::now() + Duration::from_secs(self.visibility_timeout)
    }
}

impl SqsQueues {
    /// How many messages all the queues hold.
    pub fn count(&self) -> usize {
        self.messages.len()
    }

    /// Empties every queue, and gives the bodies.
    pub fn take(&mut self) -> Vec<String> {
        self.messages.drain(..).map(|it| it.body).collect()
    }

    /// Answers `SendMessageBatch`. Each message is visible at once.
    pub fn send_message_batch(&mut self, body: &[u8]) -> Answer {
        self.batch(body, |queues, queue_url, entry| {
            queues.last_id += 1;
            queues.messages.push(SqsMessage {
                queue_url: queue_url.to_owned(),
                id: queues.last_id.to_string(),
                body: entry.message_body,
                visible_at: Instant::now(),
            });
            Some(())
        })
    }

    /// Answers `ChangeMessageVisibilityBatch`. An entry with an unknown receipt fails.
    pub fn change_message_visibility_batch(&mut self, body: &[u8]) -> Answer {
        self.batch(body, |queues, _, entry| {
            // The messages of an `event` are in no queue, but the worker must be able to delay
            // them.
            if entry.receipt_handle.len() == RECEIPT_BYTES {
                return Some(());
            }
            let index = queues.find(&entry.receipt_handle)?;
            queues.messages[index].visible_at = entry.hidden_until();
            Some(())
        })
    }

    /// Answers `DeleteMessageBatch`. An entry with an unknown receipt fails.
    pub fn delete_message_batch(&mut self, body: &[u8]) -> Answer {
        self.batch(body, |queues, _, entry| {
            queues.messages.remove(queues.find(&entry.receipt_handle)?);
            Some(())
        })
    }

    /// Answers `ReceiveMessage` at once, without long polling.
    pub fn receive_message(&mut self, body: &[u8]) -> Answer {
        let (request, now): (SqsRequest, _) = (serde_json::from_slice(body)?, Instant::now());
        let visible = (self.messages.iter_mut())
            .filter(|it| it.queue_url == request.queue_url && it.visible_at <= now);
        let received = visible.take(request.max_number_of_messages).map(|message| {
            message.visible_at = request.hidden_until();
            json!({"MessageId": message.id, "ReceiptHandle": message.id, "Body": message.body})
        });
        Ok(Ok(
            json!({"Messages": received.collect::<Value>()}).to_string()
        ))
    }

    /// Answers `GetQueueAttributes` with the numbers of visible and in-flight messages.
    pub fn get_queue_attributes(&self, body: &[u8]) -> Answer {
        let (request, now): (SqsRequest, _) = (serde_json::from_slice(body)?, Instant::now());
        let count = |is_visible: bool| {
            let held = (self.messages.iter()).filter(|it| it.queue_url == request.queue_url);
            held.filter(|it| (it.visible_at <= now) == is_visible)
                .count()
                .to_string()
        };
        let counts = json!({
            "ApproximateNumberOfMessages": count(true),
            "ApproximateNumberOfMessagesNotVisible": count(false),
        });
        Ok(Ok(json!({"Attributes": counts}).to_string()))
    }

    fn find(&self, receipt: &str) -> Option<usize> {
        self.messages.iter().position(|it| it.id == receipt)
    }

    /// `perform` gives `None` for an entry whose receipt is unknown.
    fn batch(
        &mut self,
        body: &[u8],
        perform: impl Fn(&mut Self, &str, SqsRequest) -> Option<()>,
    ) -> Answer {
        let request: SqsRequest = serde_json::from_slice(body)?;
        let (mut successful, mut failed) = (Vec::new(), Vec::new());
        for entry in request.entries {
            let id = entry.id.clone();
            match perform(self, &request.queue_url, entry) {
                Some(()) => {
                    successful.push(json!({"Id": id, "MessageId": id, "MD5OfMessageBody": ""}));
                }
                None => failed
                    .push(json!({"Id": id, "Code": "ReceiptHandleIsInvalid", "SenderFault": true})),
            }
        }
        Ok(Ok(
            json!({"Successful": successful, "Failed": failed}).to_string()
        ))
    }
}

/// The JSON event that Lambda gives a function for a batch from `queue`.
pub fn event(queue: &str, bodies: &[String]) -> String {
    let now = Timestamp::now().as_millisecond().to_string();
    let records = bodies.iter().enumerate().map(|(index, body)| {
        json!({
            "messageId": format!("00000000-0000-4000-8000-{index:012}"),
            "receiptHandle": format!("{index:A>RECEIPT_BYTES$}"),
            "body": body,
            "attributes": {
                "ApproximateReceiveCount": "1",
                "SentTimestamp": now,
                "SenderId": "AROAEXAMPLE:update-handler",
                "ApproximateFirstReceiveTimestamp": now,
            },
            "messageAttributes": {},
            "md5OfBody": "0".repeat(32),
            "eventSource": "aws:sqs",
            "eventSourceARN": format!("arn:aws:sqs:us-east-1:000000000000:{queue}"),
            "awsRegion": "us-east-1",
        })
    });
    json!({"Records": records.collect::<Value>()}).to_string()
}
