//! The pace of bulk work, which keeps an import within a bucket's write rate.

use crate::model::change::Priority;
use crate::model::settings::{SettingError, Settings};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

/// The share of a batch's time over which its blobs start. The rest is for the last of them to end,
/// so that their calls do not lower the rate.
const STARTING_SHARE: f64 = 0.75;

/// The most bulk blobs that one worker syncs in a second.
#[derive(Debug, Clone, Copy)]
pub struct BulkRate(u32);

impl BulkRate {
    /// Reads `BLOBSYNC_BULK_RATE`, which defaults to 100.
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        const NAME: &str = "BLOBSYNC_BULK_RATE";
        // Below 10, a batch of 100 would not end within an invocation.
        match settings.optional(NAME).unwrap_or("100").parse() {
            Ok(rate @ 10..=10_000) => Ok(Self(rate)),
            _ => Err(SettingError::new(
                NAME,
                "must be a whole number from 10 to 10000",
            )),
        }
    }
}

/// The pace of one batch. Only a blob that needs an attempt takes a turn.
pub(super) struct Pace {
    began: Instant,
    /// Each blob's share of the time. Zero for live work.
    spacing: Duration,
    turns: AtomicU32,
}

impl Pace {
    /// The pace of a batch that begins now.
    pub fn new(queue: Priority, rate: BulkRate) -> Self {
        Self {
            began: Instant::now(),
            spacing: match queue {
                Priority::Live => Duration::ZERO,
                Priority::Bulk => Duration::from_secs(1) / rate.0,
            },
            turns: AtomicU32::new(0),
        }
    }

    /// Waits until the next blob may start.
    pub async fn wait_for_turn(&self) {
        let earlier = self.spacing * self.turns.fetch_add(1, Relaxed);
        self.wait(earlier.mul_f64(STARTING_SHARE)).await;
    }

    /// Waits out the time of every turn taken, so that the next batch does not begin too soon.
    pub async fn finish(&self) {
        self.wait(self.spacing * self.turns.load(Relaxed)).await;
    }

    async fn wait(&self, since_start: Duration) {
        // Even a sleep until a past time can wait for the timer's next tick.
        if since_start > self.began.elapsed() {
            sleep_until(self.began + since_start).await;
        }
    }
}
