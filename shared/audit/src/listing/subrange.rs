//! One range of a listing, which is fetched page by page and has its own retries.

use super::paging::{Paging, Stalled};
use super::split;
use crate::backoff::Backoff;
use blobsync_core::model::storage_error::StorageError;
use blobsync_core::traits::lister::{Lister, NameRange, ObjectPage, RemainingRange};
use std::sync::Arc;
use std::time::Duration;

/// A range of names, and how far its listing has got.
pub struct Subrange {
    part: RemainingRange,
    paging: Paging,
    /// The retries that its next call has left.
    pub backoff: Backoff,
    /// The pause before the next call, after an error.
    pub wait: Duration,
}

impl Subrange {
    /// A range that no page has been fetched of.
    pub fn new(part: RemainingRange, backoff: Backoff) -> Self {
        Self {
            part,
            paging: Paging::default(),
            backoff,
            wait: Duration::ZERO,
        }
    }

    /// Waits out any backoff and fetches the next page. It gives itself back, since it runs as a
    /// task.
    pub async fn fetch(
        self,
        bucket: Arc<dyn Lister>,
        page_size: usize,
    ) -> (Self, Result<ObjectPage, StorageError>) {
        // Even a sleep of no time waits for the timer, which a busy runtime seldom looks at.
        if !self.wait.is_zero() {
            tokio::time::sleep(self.wait).await;
        }
        let page = bucket.list(&self.part.range, self.paging.token(), page_size);
        let page = page.await;
        (self, page)
    }

    /// The name that its first page may repeat from an earlier range.
    pub fn seen_name(&self) -> Option<&str> {
        (self.part.has_seen_start).then_some(&self.part.range.start)
    }

    /// The names that it has yet to give. They go by name, since a page token may not last.
    pub fn remaining(&self) -> RemainingRange {
        let mut part = self.part.clone();
        if let Some(last) = self.paging.last_name() {
            (part.range.start, part.has_seen_start) = (last.to_owned(), true);
        }
        part
    }

    /// What is left to list after `page`, split into at most `free_slots + 1` subranges.
    pub fn rest(mut self, page: &ObjectPage, free_slots: usize) -> Result<Vec<Self>, Stalled> {
        self.paging.advance(&self.part.range, page)?;
        if page.next_page_token.is_none() {
            return Ok(Vec::new());
        }
        let NameRange { prefix, end, .. } = &self.part.range;
        let names: Vec<&str> = page.items.iter().map(|it| it.name.as_str()).collect();
        let cuts = match free_slots {
            0 => Vec::new(),
            _ => split::cuts(&names, end, free_slots),
        };
        let Some(last) = names.last().filter(|_| !cuts.is_empty()) else {
            return Ok(vec![Self {
                paging: self.paging,
                ..Self::new(self.part, Backoff::LONG_RUN)
            }]);
        };
        // A page token holds only for the range that gave it, so the first subrange starts afresh.
        let bounds = [vec![(*last).to_owned()], cuts, vec![end.clone()]].concat();
        let subranges = bounds.windows(2).enumerate().map(|(index, pair)| {
            let range = NameRange {
                prefix: prefix.clone(),
                start: pair[0].clone(),
                end: pair[1].clone(),
            };
            Self::new(
                RemainingRange {
                    range,
                    has_seen_start: index == 0,
                },
                Backoff::LONG_RUN,
            )
        });
        Ok(subranges.collect())
    }
}
