//! The worker, which syncs the blobs of a batch of messages concurrently.
//!
//! A batch is a pipeline: records are read a few at a time, and each blob starts as soon as the
//! `window` has room for it and the `pace` allows.

mod attempt;
mod job;
mod pace;
mod window;

pub use pace::BulkRate;

use crate::model::blob::BlobId;
use crate::model::change::Priority;
use crate::model::message::{DecodeError, Delivery, SyncMetadata};
use crate::model::policy::Policy;
use crate::model::record::Record;
use crate::protocol::backend::Backend;
use crate::protocol::metrics::{Metrics, SyncOutcome};
use crate::protocol::storages::Storages;
use crate::traits::queue::ReceivedMessage;
use crate::traits::table::{StoredRecord, TableError};
use futures_util::StreamExt;
use job::MessageAction;
use pace::Pace;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};
use window::Window;

/// Time kept free before the deadline to set the visibility timeouts of unfinished messages.
const REPORT_TIME: Duration = Duration::from_secs(3);

/// Consumes sync messages, and makes each blob's object match its record. It is the only part of
/// a deployment that writes to storage.
pub struct Worker {
    /// The table and the queues.
    pub backend: Backend,
    /// The bucket of each service.
    pub storages: Storages,
    /// Decides the headers that each object gets.
    pub policy: Policy,
    /// The pace of bulk work. Live work is not paced.
    pub bulk_rate: BulkRate,
}

/// The work on one message. `job` has its loop, and `attempt` one pass through the protocol.
#[derive(Clone, Copy)]
struct SyncJob<'a> {
    worker: &'a Worker,
    delivery: &'a Delivery,
    pace: &'a Pace,
    window: &'a Window,
    metrics: &'a Metrics,
    deadline: Instant,
}

impl SyncJob<'_> {
    fn blob(&self) -> &BlobId {
        &self.delivery.message.blob
    }

    /// [`Backend::update`] on this message's blob.
    async fn update<T>(
        self,
        known: &mut Option<StoredRecord>,
        edit: impl FnMut(&mut Record, jiff::Timestamp) -> T,
    ) -> Result<T, TableError> {
        self.worker.backend.update(self.blob(), known, edit).await
    }
}

impl Worker {
    /// Syncs a batch from `queue`. Returns the ids of the messages that must be delivered again;
    /// the others may be deleted.
    pub async fn process(
        &self,
        queue: Priority,
        mut batch: Vec<ReceivedMessage>,
        deadline: Instant,
        metrics: &Metrics,
    ) -> Vec<String> {
        let pace = Pace::new(queue, self.bulk_rate);
        let mut failed = Vec::new();
        let mut newest = newest_for_each_blob(&mut batch, &mut failed, metrics);
        // The messages that are nearest to the dead-letter queue go first.
        newest.sort_by_key(|(_, delivery)| Reverse(delivery.receive_count));
        let jobs_end = deadline - REPORT_TIME;
        let window = Window::new(jobs_end);
        let jobs = newest.iter().map(|(_, delivery)| SyncJob {
            worker: self,
            delivery,
            pace: &pace,
            window: &window,
            metrics,
            deadline: jobs_end,
        });
        let jobs: Vec<SyncJob> = jobs.collect();
        for (index, action) in self.run(&jobs, &window).await {
            if let MessageAction::RedeliverIn(delay) = action {
                failed.push((newest[index].0, Some(delay)));
            }
        }

        self.delay(queue, &failed, deadline).await;
        // At the deadline, finished work matters more than the pace.
        let _ = timeout_at(deadline, pace.finish()).await;
        failed
            .iter()
            .map(|(received, _)| received.id.clone())
            .collect()
    }

    /// Runs the jobs through the window. Returns each one's index and action, as they end.
    async fn run(&self, jobs: &[SyncJob<'_>], window: &Window) -> Vec<(usize, MessageAction)> {
        let blobs: Vec<&BlobId> = jobs.iter().map(SyncJob::blob).collect();
        let admitted = window.admit(&self.backend, &blobs).enumerate();
        let ended = admitted.map(|(index, (read, permit))| async move {
            match permit {
                Some(_held) => (index, jobs[index].run(read).await),
                None => (index, jobs[index].defer()),
            }
        });
        ended.buffer_unordered(usize::MAX).collect().await
    }

    /// Sets each message's visibility timeout. A failure is only logged: the queue's default then
    /// applies, and the record still enforces the backoff.
    async fn delay(
        &self,
        queue: Priority,
        failed: &[(&ReceivedMessage, Option<Duration>)],
        deadline: Instant,
    ) {
        let delays: Vec<(&str, Duration)> = (failed.iter())
            .filter_map(|(received, delay)| Some((received.receipt.as_str(), (*delay)?)))
            .collect();
        let error =
            match timeout_at(deadline, self.backend.queue.delay(queue.into(), &delays)).await {
                Ok(results) => results
                    .into_iter()
                    .find_map(Result::err)
                    .map(|it| it.to_string()),
                Err(_) => Some("the queue gave no answer in time".into()),
            };
        if let Some(error) = error {
            tracing::warn!(error, "visibility not set");
        }
    }
}

/// Decodes a batch and keeps each blob's newest message, since one sync serves them all. Unreadable
/// messages are added to `failed`.
fn newest_for_each_blob<'a>(
    batch: &'a mut [ReceivedMessage],
    failed: &mut Vec<(&'a ReceivedMessage, Option<Duration>)>,
    metrics: &Metrics,
) -> Vec<(&'a ReceivedMessage, Delivery)> {
    let mut newest = BTreeMap::new();
    for received in batch {
        // The body is freed here, since a batch of long keys has megabytes of them.
        let decoded = SyncMetadata::decode(&std::mem::take(&mut received.body));
        let received = &*received;
        let message = match decoded {
            Ok(message) => message,
            Err(error) => {
                let (message_id, problem) = (received.id.as_str(), error.to_string());
                tracing::error!(message_id, error = problem, "message not readable");
                // A malformed message returns at once, to be dead-lettered. One in a later format
                // waits out the queue's visibility timeout, so that a deployment can finish.
                failed.push((
                    received,
                    (error == DecodeError::Malformed).then_some(Duration::ZERO),
                ));
                continue;
            }
        };
        let delivery = Delivery {
            id: received.id.clone(),
            receive_count: received.receive_count,
            sent_at: received.sent_at,
            message,
        };
        // At equal revisions the last one sent wins, since it may have been moved back from the
        // dead-letter queue to revive the blob.
        let rank = |delivery: &Delivery| (delivery.message.revision, delivery.sent_at);
        match newest.entry(delivery.message.blob.clone()) {
            Entry::Vacant(vacant) => {
                vacant.insert((received, delivery));
            }
            Entry::Occupied(mut chosen) => {
                metrics.count(SyncOutcome::Discarded);
                if rank(&delivery) > rank(&chosen.get().1) {
                    chosen.insert((received, delivery));
                }
            }
        }
    }
    newest.into_values().collect()
}
