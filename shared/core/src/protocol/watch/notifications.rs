//! Takes a bucket's notification of an upload, and has the worker look at the object.

use super::MAX_EXAMPLES;
use crate::model::blob::{BlobId, ObjectKey};
use crate::model::change::Priority;
use crate::model::record::{CheckRequest, Record};
use crate::model::services::Services;
use crate::protocol::backend::{Backend, Document};
use crate::protocol::metrics::NotificationOutcome;
use crate::traits::table::TableError;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use tokio::time::{Instant, timeout, timeout_at};

/// How long an entry of the [`NotificationLog`] is kept before a newer one may replace it, so that
/// a flood of uploads does not become a flood of writes to that one item.
const LOG_INTERVAL: Duration = Duration::from_mins(1);
/// The longest that a write to that log may delay a notification or a sync.
const LOG_TIMEOUT: Duration = Duration::from_secs(2);

/// A bucket's report that an object was uploaded.
#[derive(Debug, Clone)]
pub struct Notification {
    /// The bucket.
    pub bucket: String,
    /// The object's name.
    pub key: ObjectKey,
    /// The generation that the upload made.
    pub generation: u64,
}

/// What operators are shown of the notifications. It is kept on a best-effort basis.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NotificationLog {
    /// When a notification last came from each bucket.
    pub(super) notified_at: BTreeMap<String, Timestamp>,
    /// The latest unsafe uploads that were only reported, the oldest first.
    pub(super) reported: Vec<(BlobId, Timestamp)>,
}

impl Document for NotificationLog {
    const NAME: &'static str = "notifications";
}

/// Records notifications. Like the handler, it never calls storage.
pub struct Watcher {
    backend: Backend,
    services: Services,
    /// When this process last logged a notification of each bucket.
    logged_at: Mutex<BTreeMap<String, Timestamp>>,
}

impl Watcher {
    /// A watcher of these services' buckets.
    pub fn new(backend: Backend, services: Services) -> Self {
        Self {
            backend,
            services,
            logged_at: Mutex::default(),
        }
    }

    /// Records a notification and sends its message. After an error it must be sent again.
    pub async fn accept(
        &self,
        notification: &Notification,
        deadline: Instant,
    ) -> Result<NotificationOutcome, TableError> {
        let Some(service) = self.services.of_bucket(&notification.bucket) else {
            return Ok(NotificationOutcome::UnknownBucket);
        };
        let blob = BlobId {
            service_name: service.name.clone(),
            key: notification.key.clone(),
        };
        let record = timeout_at(
            deadline,
            self.record(&blob, notification.generation, deadline),
        );
        let (recorded, ()) = tokio::join!(record, self.log_arrival(&notification.bucket));
        recorded.unwrap_or_else(|_| Err(TableError::Unavailable("no answer in time".into())))
    }

    async fn record(
        &self,
        blob: &BlobId,
        generation: u64,
        deadline: Instant,
    ) -> Result<NotificationOutcome, TableError> {
        let edit = |record: &mut Record, now| {
            if record.is_duplicate(generation) {
                return (NotificationOutcome::Duplicate, None);
            }
            record.request_check(CheckRequest::notified(generation, now), Priority::Live, now);
            // An old generation still gets a look, since GCS does not promise that their numbers
            // rise.
            let outcome = if record.known_generation > Some(generation) {
                NotificationOutcome::OldGeneration
            } else {
                NotificationOutcome::Queued
            };
            (outcome, Some((Priority::Live, record.message())))
        };
        // The blob is assumed to be new, since a refused write returns its record.
        let (outcome, message) = self.backend.update(blob, &mut None, edit).await?;
        self.backend
            .send_best_effort(message.as_slice(), deadline)
            .await;
        Ok(outcome)
    }

    async fn log_arrival(&self, bucket: &str) {
        let now = self.backend.host.now();
        {
            let mut logged_at = self
                .logged_at
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            if logged_at
                .get(bucket)
                .is_some_and(|time| now < *time + LOG_INTERVAL)
            {
                return;
            }
            logged_at.insert(bucket.to_owned(), now);
        }
        update_log(&self.backend, |log| {
            let time = log.notified_at.entry(bucket.to_owned()).or_insert(now);
            *time = now.max(*time);
        })
        .await;
    }
}

/// Logs an unsafe upload, and saves its name for `status` unless many have just been saved.
pub async fn log_unsafe_upload(backend: &Backend, blob: &BlobId) {
    let (service, key) = (blob.service_name.as_str(), blob.key.as_str());
    tracing::warn!(service, key, "unsafe object left alone");
    let now = backend.host.now();
    update_log(backend, |NotificationLog { reported, .. }| {
        reported.retain(|(other, _)| other != blob);
        if reported.len() == MAX_EXAMPLES && reported[0].1 + LOG_INTERVAL <= now {
            reported.remove(0);
        }
        if reported.len() < MAX_EXAMPLES {
            reported.push((blob.clone(), now));
        }
    })
    .await;
}

async fn update_log(backend: &Backend, edit: impl FnMut(&mut NotificationLog)) {
    if !matches!(
        timeout(LOG_TIMEOUT, backend.update_document(edit)).await,
        Ok(Ok(()))
    ) {
        tracing::warn!("notification log not saved");
    }
}
