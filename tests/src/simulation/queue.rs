//! The simulated live, bulk and dead-letter queues.

use super::{Dependency, Sim, Without, World};
use async_trait::async_trait;
use blobsync_core::model::change::Priority;
use blobsync_core::model::message::SyncMetadata;
use blobsync_core::traits::queue::{
    BatchResults, Depth, Queue, QueueError, QueueName, ReceivedMessage,
};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::Instant;

// As in template.yaml.
const VISIBILITY: Duration = Duration::from_mins(3);
const MAX_RECEIVE_COUNT: u32 = 20;
const LONGEST_VISIBILITY: Duration = Duration::from_hours(12);

/// A message in a simulated queue.
pub struct QueuedMessage {
    queue: Priority,
    received: ReceivedMessage,
    visible_at: Instant,
}

/// The simulated queues and their messages.
#[derive(Default)]
pub struct SimQueues {
    /// The messages in the live and bulk queues, whether visible or in flight.
    pub waiting: Vec<QueuedMessage>,
    /// The messages in the dead-letter queue.
    pub dead: Vec<QueuedMessage>,
    /// How many messages have been sent, including those that were lost.
    pub sent: u64,
    /// Wakes the task that delivers messages, when one is added or its visibility changes.
    pub(super) changed: Arc<Notify>,
}

impl QueuedMessage {
    fn hand_out(&mut self, visible_at: Instant) -> ReceivedMessage {
        self.visible_at = visible_at;
        let received = &mut self.received;
        received.receive_count += 1;
        received.receipt = format!("{}/{}", received.id, received.receive_count);
        received.clone()
    }

    fn decode(&self) -> Option<SyncMetadata> {
        SyncMetadata::decode(&self.received.body).ok()
    }
}

impl SimQueues {
    fn held_in(&mut self, queue: QueueName) -> impl Iterator<Item = &mut QueuedMessage> {
        let waiting = self
            .waiting
            .iter_mut()
            .filter(move |it| queue == it.queue.into());
        waiting.chain(
            self.dead
                .iter_mut()
                .filter(move |_| queue == QueueName::DeadLetter),
        )
    }

    /// The dead letters, without any that cannot be decoded.
    pub(super) fn dead_letters(&self) -> impl Iterator<Item = SyncMetadata> {
        self.dead.iter().filter_map(QueuedMessage::decode)
    }

    /// The earliest time at which a waiting message can be received. It may be in the past.
    pub(super) fn next_visible_at(&self) -> Option<Instant> {
        self.waiting.iter().map(|message| message.visible_at).min()
    }
}

impl World {
    /// Sends a message, which the faults may lose or delay.
    pub fn enqueue(&mut self, queue: Priority, body: String) {
        self.queues.sent += 1;
        self.note(format_args!("send {body}"));
        if let Ok(message) = SyncMetadata::decode(&body) {
            (self.oracle).count(message.blob.key.as_str(), |it| it.messages_sent += 1);
        }
        if self.happens(|faults| faults.lost_message) {
            return;
        }
        let mut visible_at = Instant::now();
        if self.happens(|faults| faults.late_message) {
            visible_at += self.up_to(Duration::from_mins(5));
        }
        let received = ReceivedMessage {
            id: format!("m{}", self.queues.sent),
            receipt: String::new(),
            body,
            receive_count: 0,
            sent_at: self.now(),
        };
        self.queues.waiting.push(QueuedMessage {
            queue,
            received,
            visible_at,
        });
        self.queues.changed.notify_one();
    }

    /// Moves the dead letters back, as new messages.
    pub fn redrive(&mut self) {
        for message in std::mem::take(&mut self.queues.dead) {
            if self.without == Some(Without::Redrive) {
                // To the worker, it then looks as if it had never left.
                self.queues.waiting.push(QueuedMessage {
                    received: ReceivedMessage {
                        receive_count: 1,
                        ..message.received
                    },
                    ..message
                });
                self.queues.changed.notify_one();
            } else {
                self.enqueue(message.queue, message.received.body);
            }
        }
    }

    /// Receives up to ten visible messages in random order, after moving any that were received too
    /// often to the dead-letter queue.
    pub fn receive(&mut self, queue: Priority) -> Vec<ReceivedMessage> {
        let (now, queues) = (Instant::now(), &mut self.queues);
        let is_visible =
            |message: &QueuedMessage| message.queue == queue && message.visible_at <= now;
        let is_exhausted = |message: &mut QueuedMessage| {
            is_visible(message) && message.received.receive_count >= MAX_RECEIVE_COUNT
        };
        queues
            .dead
            .extend(queues.waiting.extract_if(.., is_exhausted));
        self.rng.shuffle(&mut queues.waiting);
        let visible = queues
            .waiting
            .iter_mut()
            .filter(|message| is_visible(message));
        let batch = visible.take(self.rng.usize(1..=10)).map(|message| {
            let stays_visible = self.rng.f64() < self.faults.duplicate_message;
            message.hand_out(if stays_visible {
                message.visible_at
            } else {
                now + VISIBILITY
            })
        });
        batch.collect()
    }

    /// Deletes a processed message, as Lambda does. The `duplicate_message` fault may leave it.
    pub fn delete(&mut self, id: &str) {
        if !self.happens(|faults| faults.duplicate_message) {
            self.queues
                .waiting
                .retain(|message| message.received.id != id);
        }
    }

    fn hide(&mut self, queue: QueueName, receipt: &str, delay: Duration) -> Result<(), QueueError> {
        let message = self
            .queues
            .held_in(queue)
            .find(|message| message.received.receipt == receipt);
        let message = message
            .filter(|_| delay <= LONGEST_VISIBILITY)
            .ok_or_else(failure)?;
        let whole_seconds = Duration::from_secs_f64(delay.as_secs_f64().ceil());
        message.visible_at = Instant::now() + whole_seconds;
        self.queues.changed.notify_one();
        Ok(())
    }
}

fn failure() -> QueueError {
    QueueError("simulated".into())
}

impl Sim {
    /// A batch call, whose entries can fail one by one.
    async fn for_each_entry<Entry: Send + 'static>(
        &self,
        entries: Vec<Entry>,
        effect: impl Fn(&mut World, &Entry) -> Result<(), QueueError> + Send + 'static,
    ) -> Vec<Result<(), QueueError>> {
        let count = entries.len();
        if count == 0 {
            return Vec::new();
        }
        let call = self.call(Dependency::Queue, move |world| {
            let apply = |entry| {
                if world.happens(|faults| faults.refused / 2.0) {
                    return Err(failure());
                }
                effect(world, entry)
            };
            entries.iter().map(apply).collect()
        });
        call.await.unwrap_or_else(|| vec![Err(failure()); count])
    }
}

#[async_trait]
impl Queue for Sim {
    async fn send(
        &self,
        queue: Priority,
        messages: &[SyncMetadata],
    ) -> Vec<Result<(), QueueError>> {
        let bodies = messages.iter().map(SyncMetadata::encode).collect();
        let send = move |world: &mut World, body: &String| {
            world.enqueue(queue, body.clone());
            Ok(())
        };
        self.for_each_entry(bodies, send).await
    }

    async fn receive(
        &self,
        queue: QueueName,
        hidden_for: Duration,
    ) -> Result<Vec<ReceivedMessage>, QueueError> {
        let call = self.call(Dependency::Queue, move |world| {
            let (now, held) = (Instant::now(), world.queues.held_in(queue));
            let visible = held.filter(|message| message.visible_at <= now).take(10);
            visible
                .map(|message| message.hand_out(now + hidden_for))
                .collect()
        });
        call.await.ok_or_else(failure)
    }

    async fn delay(&self, queue: QueueName, delays: &[(&str, Duration)]) -> BatchResults {
        let delays = delays
            .iter()
            .map(|&(receipt, delay)| (receipt.to_owned(), delay));
        let hide = move |world: &mut World, (receipt, delay): &(String, _)| {
            world.hide(queue, receipt, *delay)
        };
        self.for_each_entry(delays.collect(), hide).await
    }

    async fn delete(&self, _: QueueName, receipts: &[&str]) -> BatchResults {
        let delete = |world: &mut World, receipt: &String| {
            for held in [&mut world.queues.waiting, &mut world.queues.dead] {
                held.retain(|message| message.received.receipt != *receipt);
            }
            Ok(())
        };
        let receipts = receipts.iter().copied().map(String::from);
        self.for_each_entry(receipts.collect(), delete).await
    }

    async fn depth(&self, queue: QueueName) -> Result<Depth, QueueError> {
        let call = self.call(Dependency::Queue, move |world| {
            let mut count = |is_visible| {
                let held = world.queues.held_in(queue);
                held.filter(|it| (it.visible_at <= Instant::now()) == is_visible)
                    .count() as u64
            };
            Depth {
                waiting: count(true),
                in_flight: count(false),
            }
        });
        call.await.ok_or_else(failure)
    }
}
