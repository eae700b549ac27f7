//! Checks the stack's workers against Lambda's concurrency quota, which an account's functions
//! share.

use serde::{Deserialize, Serialize};

/// The highest value of the template's `LiveWorkers` that Lambda allows.
const MOST_LIVE_WORKERS: u32 = 1000;
/// The lowest value of `LiveWorkers` that Lambda allows.
const FEWEST_LIVE_WORKERS: u32 = 2;

/// The reply to `GET /admin/concurrency`: how many functions the account may run at once, and how
/// many workers the stack may run. Workers that fill the quota starve the API.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Concurrency {
    /// The account's quota in the stack's region.
    pub account_limit: u32,
    /// What is left of it after other functions' reservations. blobsync's functions share this.
    pub unreserved: u32,
    /// The most workers that take live changes at once: the parameter `LiveWorkers`.
    pub live_workers: u32,
    /// The most workers that take bulk changes at once.
    pub bulk_workers: u32,
}

impl Concurrency {
    /// The highest `LiveWorkers` that leaves half of the unreserved quota to the API and the
    /// sweeper, or `None` if even the lowest does not.
    pub fn most_live_workers(self) -> Option<u32> {
        let available = (self.unreserved / 2).saturating_sub(self.bulk_workers);
        (available >= FEWEST_LIVE_WORKERS).then_some(available.min(MOST_LIVE_WORKERS))
    }

    /// Whether the workers, at their busiest, leave half of the unreserved quota free.
    pub fn leaves_room(self) -> bool {
        (self.most_live_workers()).is_some_and(|most| self.live_workers <= most)
    }
}
