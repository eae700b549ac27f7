//! The limits on writes to one object: one at a time, and one a second.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::reply::GcsError;

/// The recent writes to every object, by bucket and name.
#[derive(Default)]
pub(super) struct WriteLimiter(HashMap<(String, String), Writes>);

/// Whether one object is being written, and when it last was.
#[derive(Default)]
pub(super) struct Writes {
    in_flight: bool,
    last_applied: Option<Instant>,
}

impl WriteLimiter {
    /// The entry for one object, created on first use.
    pub fn of(&mut self, bucket: &str, name: &str) -> &mut Writes {
        self.0
            .entry((bucket.to_owned(), name.to_owned()))
            .or_default()
    }
}

impl Writes {
    /// Starts a write. Fails with 409 if another is in flight, or with 429 if the last one was less
    /// than `interval` ago.
    pub fn begin(&mut self, interval: Duration) -> Result<(), GcsError> {
        if self.in_flight {
            let message = "The metadata for the object was edited during the operation. Try again.";
            return Err(GcsError::new(409, message));
        }
        if self
            .last_applied
            .is_some_and(|last| last.elapsed() < interval)
        {
            let message = "The object exceeded the rate limit for object mutation operations.";
            return Err(GcsError::new(429, message));
        }
        self.in_flight = true;
        Ok(())
    }

    /// Ends the write in flight. Only one that was `applied` counts toward the rate limit.
    pub fn end(&mut self, applied: bool) {
        self.in_flight = false;
        if applied {
            self.last_applied = Some(Instant::now());
        }
    }
}
