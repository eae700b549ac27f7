//! Backoff for a compare-and-swap that keeps losing to other writers of the same record.
//!
//! A record takes at most one write in each round trip to the table, and a refused write still uses
//! capacity. So pauses are measured in round trips, which also lengthens them when load slows the
//! table down.

use crate::traits::host::Host;
use std::time::Duration;
use tokio::time::Instant;

/// The cap on a pause, in case a round trip was slow for another reason.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// The backoff state of one update.
pub struct Contention {
    began: Instant,
    losses: u32,
}

impl Contention {
    /// The state before the first swap.
    pub fn new() -> Self {
        Self {
            began: Instant::now(),
            losses: 0,
        }
    }

    /// Counts a lost swap that took `round_trip`, and waits until the next one is due.
    pub async fn lost(&mut self, round_trip: Duration, host: &dyn Host) {
        self.losses += 1;
        // The first two losses need no pause. After a pause, the first try mostly just fetches the
        // newer record, so only every second loss pauses.
        if self.losses < 3 || self.losses.is_multiple_of(2) {
            return;
        }
        let rising = 5_u32.saturating_pow(self.losses / 2);
        // The cap starts at 100 round trips and falls as this writer waits, so that newer writers
        // cannot starve it.
        let falling = 400.0 / (4.0 + self.began.elapsed().as_secs_f64());
        let limit = round_trip.mul_f64(falling.min(rising.into()));
        let jitter = u32::from(host.random().to_le_bytes()[0]);
        tokio::time::sleep(limit.min(LONGEST_PAUSE) * jitter / 255).await;
    }
}
