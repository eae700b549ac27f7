//! Lists a bucket in parallel. It starts with one range of names, and splits a range whenever fewer
//! calls are in flight than are allowed.

mod paging;
mod split;
mod subrange;
#[cfg(test)]
mod tests;

use crate::backoff::Backoff;
use crate::progress::Progress;
use anyhow::{Context, Result};
use blobsync_core::model::storage_error::{Diagnosis, StorageError};
use blobsync_core::traits::lister::{ListedObject, Lister, NameRange, ObjectPage, RemainingRange};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use subrange::Subrange;
use tokio::task::JoinSet;

/// The most objects that GCS gives in a page.
pub const PAGE_SIZE: usize = 1000;
/// The most list calls that an audit has in flight.
const MAX_CALLS: usize = 96;
/// The memory budget for pages in flight. Pages with much custom metadata are fetched fewer at a
/// time.
const PAGES_MEMORY: usize = 72 * 1024 * 1024;

/// Why a listing cannot go on.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ListingError {
    message: String,
    /// Whether a later try may succeed with nothing having been put right.
    pub is_transient: bool,
}

/// Calls `take` once for each object under `prefix`, in no particular order. `name` is used only in
/// the error message.
pub async fn list_bucket(
    name: &str,
    bucket: &Arc<dyn Lister>,
    prefix: &str,
    progress: &dyn Progress,
    mut take: impl FnMut(ListedObject) -> Result<()>,
) -> Result<()> {
    let range = NameRange {
        prefix: prefix.to_owned(),
        start: String::new(),
        end: split::end_of(prefix),
    };
    let whole = RemainingRange {
        range,
        has_seen_start: false,
    };
    let mut listing = BucketListing::new(bucket.clone(), vec![whole], PAGE_SIZE, MAX_CALLS);
    let failure = || format!("gs://{name} could not be listed");
    while let Some(objects) = listing.next_page(progress).await.with_context(failure)? {
        objects.into_iter().try_for_each(&mut take)?;
    }
    Ok(())
}

/// A listing under way. It gives each object once, and retries transient errors.
pub struct BucketListing {
    bucket: Arc<dyn Lister>,
    page_size: usize,
    waiting: VecDeque<Subrange>,
    calls: JoinSet<(Subrange, Result<ObjectPage, StorageError>)>,
    /// What each call in flight has yet to cover.
    in_flight: Vec<RemainingRange>,
    /// The most calls in flight for now. It halves after an error, and then grows by one a page.
    limit: usize,
    max_calls: usize,
    has_answered: bool,
}

impl BucketListing {
    /// Lists these parts of a bucket, which must not overlap.
    pub fn new(
        bucket: Arc<dyn Lister>,
        parts: Vec<RemainingRange>,
        page_size: usize,
        max_calls: usize,
    ) -> Self {
        // The first calls give up quickly: a bucket that never answers is probably misconfigured.
        let first_call = |part| Subrange::new(part, Backoff::INTERACTIVE);
        Self {
            bucket,
            page_size,
            waiting: parts.into_iter().map(first_call).collect(),
            calls: JoinSet::new(),
            in_flight: Vec::new(),
            limit: max_calls,
            max_calls,
            has_answered: false,
        }
    }

    /// The objects of the next page to arrive, or `None` at the end. It may be cancelled.
    pub async fn next_page(
        &mut self,
        progress: &dyn Progress,
    ) -> Result<Option<Vec<ListedObject>>, ListingError> {
        loop {
            self.start_calls();
            let Some(finished) = self.calls.join_next().await else {
                return Ok(None);
            };
            let (subrange, page) = finished.expect("a call does not panic");
            let remaining = subrange.remaining();
            self.in_flight.retain(|other| *other != remaining);
            match page {
                Ok(page) => {
                    let objects = self.take(subrange, page)?;
                    progress.advance(objects.len() as u64);
                    self.start_calls();
                    return Ok(Some(objects));
                }
                Err(error) => self.retry(subrange, &error, progress)?,
            }
        }
    }

    /// What the pages so far have not covered. A new listing of these parts gives the other
    /// objects. It is incomplete once the listing has failed.
    pub fn remaining(&self) -> Vec<RemainingRange> {
        let waiting = self.waiting.iter().map(Subrange::remaining);
        self.in_flight.iter().cloned().chain(waiting).collect()
    }

    fn start_calls(&mut self) {
        while self.calls.len() < self.limit
            && let Some(subrange) = self.waiting.pop_front()
        {
            self.in_flight.push(subrange.remaining());
            self.calls
                .spawn(subrange.fetch(self.bucket.clone(), self.page_size));
        }
    }

    fn take(
        &mut self,
        subrange: Subrange,
        mut page: ObjectPage,
    ) -> Result<Vec<ListedObject>, ListingError> {
        self.has_answered = true;
        let affordable = PAGES_MEMORY / page.items.iter().map(size).sum::<usize>().max(1);
        self.limit = (self.limit + 1).min(affordable).clamp(1, self.max_calls);
        let free_slots = (self.limit).saturating_sub(self.calls.len() + self.waiting.len() + 1);
        let seen = subrange.seen_name().map(str::to_owned);
        let rest = subrange
            .rest(&page, free_slots)
            .map_err(|stalled| ListingError {
                message: stalled.to_string(),
                is_transient: false,
            });
        self.waiting.extend(rest?);
        page.items
            .retain(|object| Some(&object.name) != seen.as_ref());
        Ok(page.items)
    }

    fn retry(
        &mut self,
        mut subrange: Subrange,
        error: &StorageError,
        progress: &dyn Progress,
    ) -> Result<(), ListingError> {
        let wait = match error {
            StorageError::Unavailable { retry_after, .. } => {
                subrange.backoff.next_wait(*retry_after)
            }
            // The credentials worked before, so a failure to renew the token may pass.
            StorageError::Credentials(_) if self.has_answered => subrange.backoff.next_wait(None),
            _ => None,
        };
        subrange.wait = wait.ok_or_else(|| ListingError {
            message: with_advice(error),
            is_transient: matches!(
                error,
                StorageError::Unavailable { .. } | StorageError::Credentials(_)
            ),
        })?;
        if self.has_answered
            && (self.limit == self.max_calls || subrange.wait > Duration::from_secs(10))
        {
            progress.warn(&format!("{error}. Slowing down, and trying again."));
        }
        self.limit = self.limit.div_ceil(2);
        self.waiting.push_front(subrange);
        Ok(())
    }
}

/// The error that ends a listing, and what to do about it where that is known.
fn with_advice(error: &StorageError) -> String {
    let advice = match (error, error.diagnosis()) {
        (_, Some(Diagnosis::TokenRefused)) => "renew your Google credentials",
        (_, Some(Diagnosis::RequesterPays)) => "blobsync does not support requester pays",
        (_, Some(Diagnosis::Intercepted)) => "check any proxy or firewall on the way to GCS",
        (StorageError::Denied(_), None) => {
            "give your Google identity storage.objects.list on the bucket"
        }
        (StorageError::BucketMissing(_), _) => {
            "check its name, and STORAGE_EMULATOR_HOST if that is set"
        }
        (StorageError::Unavailable { .. }, _) => {
            "try again, or check your network and any STORAGE_EMULATOR_HOST"
        }
        _ => return error.to_string(),
    };
    format!("{error} ({advice})")
}

/// An object's approximate size in memory, as JSON and parsed together.
fn size(listed: &ListedObject) -> usize {
    let custom = listed.object.metadata.metadata.bytes();
    let disposition = listed.object.metadata.content_disposition.as_ref();
    2 * (300 + listed.name.len() + disposition.map_or(0, String::len) + custom)
}
