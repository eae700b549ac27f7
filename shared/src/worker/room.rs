//! Bounds a batch's memory, by letting only so much custom metadata be worked on at once.

use crate::record::Record;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

/// Enough for 100 blobs with 8 KiB each, unless it is cut into thousands of keys. In flight, each
/// byte is held about ten times: in the object, the patch, the requests and their buffers.
const BYTES: u32 = 900 * 1024;

pub(super) struct Room(Semaphore);

impl Room {
    pub fn new() -> Self {
        Self(Semaphore::new(BYTES as usize))
    }

    /// At `latest` the blob goes ahead regardless, so that slow storage costs it no attempt.
    pub async fn enter(&self, record: &Record, latest: Instant) -> Option<SemaphorePermit<'_>> {
        let bytes = record.custom_bytes().try_into().unwrap_or(BYTES);
        let place = timeout_at(latest, self.0.acquire_many(bytes.min(BYTES)));
        place.await.ok()?.ok()
    }
}
