//! Bounds a batch's memory, by letting only so much custom metadata be worked on at once.

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

/// Enough for 100 blobs with 8 KiB each, unless it is cut into thousands of keys. In flight, each
/// byte is held about ten times: in the object, the patch, the requests and their buffers.
const BYTES: u32 = 900 * 1024;

pub(super) struct MemoryBudget(Semaphore);

impl MemoryBudget {
    pub fn new() -> Self {
        Self(Semaphore::new(BYTES as usize))
    }

    /// At `latest` the blob goes ahead regardless, so that slow storage costs it no attempt.
    pub async fn take(&self, bytes: usize, latest: Instant) -> Option<SemaphorePermit<'_>> {
        let bytes = bytes.try_into().unwrap_or(BYTES);
        let share = timeout_at(latest, self.0.acquire_many(bytes.min(BYTES)));
        share.await.ok()?.ok()
    }
}
