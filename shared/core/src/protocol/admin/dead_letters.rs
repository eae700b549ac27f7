//! Deletes the dead-lettered messages whose blobs have moved on, and keeps every other.

use crate::model::blob::BlobId;
use crate::model::message::SyncMetadata;
use crate::protocol::backend::Backend;
use crate::traits::queue::{QueueError, QueueName, ReceivedMessage};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

const QUEUE: QueueName = QueueName::DeadLetter;
/// Concurrent receive calls in a round. Each returns up to ten messages.
const RECEIVES_AT_ONCE: usize = 10;
/// The visibility timeout of received messages, so that a kept one is not received again and again.
const HIDDEN_FOR: Duration = Duration::from_mins(5);
/// Time kept free before the deadline for the last round.
const TIME_TO_FINISH: Duration = Duration::from_secs(15);
/// The most unreadable messages in one reply. With `BODY_CHARACTERS`, this keeps it under Lambda's
/// 6 MB.
const MAX_UNREADABLE: usize = 500;
const BODY_CHARACTERS: usize = 1000;

/// What one call of `POST /admin/clear-dead-characters` did.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ClearedDeadLetters {
    /// How many messages were deleted.
    pub cleared: u64,
    /// How many readable messages stay, usually because their blobs have not been retried.
    pub kept: u64,
    /// Messages that are not sync messages of a known format. They are kept too.
    pub unreadable: Vec<UnreadableMessage>,
    /// Whether the call stopped before the end of the queue, and so should be repeated.
    pub more: bool,
}

/// A dead-lettered message that could not be decoded, for an operator to look at.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UnreadableMessage {
    /// The queue's id for it.
    pub id: String,
    /// Why it cannot be read.
    pub problem: String,
    /// Its first 1,000 characters.
    pub body: String,
}

/// Deletes the obsolete messages of the dead-letter queue, until it has seen them all or time is
/// up.
pub async fn clear_dead_letters(
    backend: &Backend,
    deadline: Instant,
) -> Result<ClearedDeadLetters, QueueError> {
    let mut pass = Pass {
        backend,
        report: ClearedDeadLetters::default(),
        kept_receipts: Vec::new(),
    };
    let result = pass.run(deadline - TIME_TO_FINISH).await;
    // If there is more, the kept messages stay hidden so that the next call gets past them. They
    // reappear after `HIDDEN_FOR`.
    if !pass.report.more {
        let _ = timeout_at(deadline, pass.unhide_kept()).await;
    }
    result.map(|()| pass.report)
}

/// One pass through the dead-letter queue.
struct Pass<'a> {
    backend: &'a Backend,
    report: ClearedDeadLetters,
    kept_receipts: Vec<String>,
}

impl Pass<'_> {
    async fn run(&mut self, stop_at: Instant) -> Result<(), QueueError> {
        let queue = &self.backend.queue;
        while !self.report.more {
            let receives = (0..RECEIVES_AT_ONCE).map(|_| queue.receive(QUEUE, HIDDEN_FOR));
            let messages = try_join_all(receives).await?.concat();
            if messages.is_empty() {
                break;
            }
            let readable = messages
                .into_iter()
                .filter_map(|it| self.parse(it))
                .collect();
            self.clear(readable).await?;
            self.report.more =
                Instant::now() >= stop_at || self.report.unreadable.len() >= MAX_UNREADABLE;
        }
        Ok(())
    }

    /// Decodes a message, and returns it with its receipt. An unreadable one is reported and kept.
    fn parse(&mut self, received: ReceivedMessage) -> Option<(SyncMetadata, String)> {
        let problem = match SyncMetadata::decode(&received.body) {
            Ok(message) => return Some((message, received.receipt)),
            Err(problem) => problem.to_string(),
        };
        self.kept_receipts.push(received.receipt);
        self.report.unreadable.push(UnreadableMessage {
            id: received.id,
            problem,
            body: received.body.chars().take(BODY_CHARACTERS).collect(),
        });
        None
    }

    async fn clear(&mut self, messages: Vec<(SyncMetadata, String)>) -> Result<(), QueueError> {
        let blobs: BTreeSet<BlobId> = messages.iter().map(|(it, _)| it.blob.clone()).collect();
        let blobs = Vec::from_iter(blobs);
        let reads = self.backend.table.read(&blobs).await;
        let records: BTreeMap<_, _> = blobs.iter().zip(reads).collect();
        let (obsolete, current): (Vec<_>, Vec<_>) =
            messages.into_iter().partition(|(message, _)| {
                records[&message.blob].as_ref().is_ok_and(|stored| {
                    (stored.as_ref()).is_none_or(|stored| stored.record.makes_obsolete(message))
                })
            });
        self.report.kept += current.len() as u64;
        (self.kept_receipts).extend(current.into_iter().map(|(_, receipt)| receipt));

        let receipts: Vec<&str> = obsolete.iter().map(|(_, it)| it.as_str()).collect();
        let results = self.backend.queue.delete(QUEUE, &receipts).await;
        let deleted = results.iter().flatten().count();
        self.report.cleared += deleted as u64;
        self.report.kept += (results.len() - deleted) as u64;
        // A single failure leaves its message for next time. If all fail, the queue is at fault.
        match deleted {
            0 => results.into_iter().collect(),
            _ => Ok(()),
        }
    }

    /// Makes the kept messages visible again, so that they can be inspected or moved back at once.
    async fn unhide_kept(&self) {
        for receipts in self.kept_receipts.chunks(10 * RECEIVES_AT_ONCE) {
            let delays: Vec<_> = (receipts.iter())
                .map(|it| (it.as_str(), Duration::ZERO))
                .collect();
            let results = self.backend.queue.delay(QUEUE, &delays).await;
            if let Some(error) = results.into_iter().find_map(Result::err) {
                let error = error.to_string();
                tracing::warn!(error, "kept messages stay hidden for five minutes");
            }
        }
    }
}
