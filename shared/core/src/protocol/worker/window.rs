//! Limits the blobs in progress at once, so that a batch of any size and content needs about the
//! same memory and connections.

use super::job::TIME_TO_ATTEMPT;
use crate::model::blob::BlobId;
use crate::protocol::backend::{Backend, before};
use crate::traits::table::ReadResult;
use futures_util::{Stream, StreamExt, stream};
use std::ops::RangeInclusive;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

/// The most blobs in progress. Each may hold a connection to storage for its write. Reads take up
/// to [`OBJECTS_AT_ONCE`] more, and Lambda allows 1,024 open files.
const SLOTS: usize = 400;
/// The most blobs that are between reading their object and claiming their record. An uploader can
/// fill an object with custom metadata, which no record tells of in advance.
const OBJECTS_AT_ONCE: usize = 160;
/// A record takes one more slot for each this many bytes of custom metadata, of which a sync holds
/// several copies.
const BYTES_PER_SLOT: usize = 2048;
/// How many records one call reads. They are in memory before their size is known, so a batch
/// begins with the fewest, and reads more only while its records are small.
const RECORDS_PER_READ: RangeInclusive<usize> = 10..=50;

/// The slots of one batch.
pub(super) struct Window {
    slots: Semaphore,
    objects: Semaphore,
    closes_at: Instant,
}

impl Window {
    /// A window that closes in time for its last blob to make an attempt before `deadline`.
    pub fn new(deadline: Instant) -> Self {
        let time_left = deadline.saturating_duration_since(Instant::now());
        Self {
            slots: Semaphore::new(SLOTS),
            objects: Semaphore::new(OBJECTS_AT_ONCE),
            closes_at: deadline - TIME_TO_ATTEMPT.min(time_left / 2),
        }
    }

    /// Waits for room to hold an object. `None` if the window closes during the wait. Room that is
    /// free is given even after that, so that a blob in progress can start again after a race.
    pub async fn admit_object(&self) -> Option<SemaphorePermit<'_>> {
        timeout_at(self.closes_at, self.objects.acquire())
            .await
            .ok()?
            .ok()
    }

    /// Gives each blob's record in order, once there is room for it. The room lasts until the
    /// permit is dropped. A blob that the window closed on has no permit.
    pub fn admit<'a>(
        &'a self,
        backend: &'a Backend,
        blobs: &'a [&'a BlobId],
    ) -> impl Stream<Item = (ReadResult, Option<SemaphorePermit<'a>>)> {
        let (fewest, most) = RECORDS_PER_READ.into_inner();
        let reads = stream::unfold((blobs, fewest), move |(unread, count)| async move {
            unread.first()?;
            let (chunk, rest) = unread.split_at(count.min(unread.len()));
            let chunk: Vec<BlobId> = chunk.iter().copied().cloned().collect();
            let records = backend.read_before(self.closes_at, &chunk).await;
            let largest = records.iter().map(slots_of).max()?;
            Some((records, (rest, (SLOTS / largest).clamp(fewest, most))))
        });
        reads.flat_map(stream::iter).then(move |read| async move {
            let slots = u32::try_from(slots_of(&read)).expect("it is at most SLOTS");
            let permit = before(self.closes_at, self.slots.acquire_many(slots)).await;
            (read, permit.and_then(Result::ok))
        })
    }
}

fn slots_of(read: &ReadResult) -> usize {
    let stored = read.iter().flatten();
    let bytes: usize = stored.map(|it| it.record.fields.custom_bytes()).sum();
    SLOTS.min(1 + bytes / BYTES_PER_SLOT)
}
