//! The pace of the writes to one bucket.
//!
//! GCS adds capacity to a bucket only as its load grows, and asks that the rate double no faster
//! than every 20 minutes: <https://cloud.google.com/storage/docs/request-rate#ramp-up>.

#[cfg(test)]
mod tests;

use blobsync_core::model::backoff::LONGEST_RETRY_AFTER;
use std::num::NonZeroU32;
use std::time::Duration;

/// Writes a second at the start. It is half of what a new bucket takes, which leaves the
/// application the other half.
const FIRST_RATE: f64 = 500.0;
/// Errors slow the writes no further than this.
const SLOWEST_RATE: f64 = 25.0;
/// How long a rate must really be held before it doubles.
const DOUBLING_TIME: Duration = Duration::from_mins(20);
/// The share of the rate that must be reached for it to count as held.
const HELD_SHARE: f64 = 0.9;
/// Errors are judged together over this long, so that a burst of them slows the writes once.
const WINDOW: Duration = Duration::from_secs(1);
/// A window is overloaded if more than this share of its calls fail. Fewer are just retried.
const OVERLOADED_SHARE: f64 = 0.05;
/// It also takes this many failures, so that one bad object slows nothing.
const OVERLOADED_FAILURES: u32 = 3;
/// What each good window multiplies a lowered rate by.
const RECOVERY: f64 = 1.25;
/// Turns that were missed this recently can still be taken, since timers fire late.
const CATCH_UP: Duration = Duration::from_millis(20);

/// Says when the next write may start. It reads no clock: each `now` is the time since the first
/// write, so it can run in virtual time.
#[derive(Debug)]
pub struct Pacer {
    /// Writes a second at present. Errors take it below the ceiling.
    rate: f64,
    ceiling: f64,
    /// How long the ceiling has been held. `None` if it is fixed.
    held_for: Option<Duration>,
    /// The highest rate that a window has reached. A fixed limit may be far above it.
    fastest: f64,
    next_turn: Duration,
    window: CallStats,
}

/// The calls that have ended since `start`.
#[derive(Debug, Default)]
struct CallStats {
    start: Duration,
    calls: u32,
    failures: u32,
}

impl CallStats {
    fn failed_share(&self) -> f64 {
        f64::from(self.failures) / f64::from(self.calls.max(1))
    }

    fn is_overloaded(&self) -> bool {
        self.failures >= OVERLOADED_FAILURES && self.failed_share() > OVERLOADED_SHARE
    }
}

impl Pacer {
    /// A pacer that ramps up, or with a `limit` one that starts there and never exceeds it.
    pub fn new(limit: Option<NonZeroU32>) -> Self {
        let rate = limit.map_or(FIRST_RATE, |limit| limit.get().into());
        Self {
            rate,
            ceiling: rate,
            held_for: limit.is_none().then_some(Duration::ZERO),
            fastest: FIRST_RATE,
            next_turn: Duration::ZERO,
            window: CallStats::default(),
        }
    }

    /// The writes a second that it allows at present.
    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// Takes the turn for one write, or gives the time of the next turn.
    pub fn take_turn(&mut self, now: Duration) -> Result<(), Duration> {
        self.end_window(now);
        if now < self.next_turn {
            return Err(self.next_turn);
        }
        let turn = self.next_turn.max(now.saturating_sub(CATCH_UP));
        self.next_turn = turn + Duration::from_secs_f64(self.rate.recip());
        Ok(())
    }

    /// Notes a call that the bucket had the capacity for, whatever its answer.
    pub fn answered(&mut self, now: Duration) {
        self.end_window(now);
        self.window.calls += 1;
    }

    /// Notes a 429, a 5xx or a timeout. In an overloaded window, `retry_after` holds back every
    /// write. Otherwise it concerns only the one object, which is the caller's to hold back.
    pub fn failed(&mut self, now: Duration, retry_after: Option<Duration>) {
        self.answered(now);
        self.window.failures += 1;
        if let Some(pause) = retry_after.filter(|_| self.window.is_overloaded()) {
            self.next_turn = self.next_turn.max(now + pause.min(LONGEST_RETRY_AFTER));
        }
    }

    /// Sets the rate by the window's calls, if the window is over.
    fn end_window(&mut self, now: Duration) {
        let length = now.saturating_sub(self.window.start);
        if length < WINDOW {
            return;
        }
        let window = std::mem::take(&mut self.window);
        self.window.start = now;
        let reached = f64::from(window.calls) / length.as_secs_f64();
        self.fastest = self.fastest.max(reached);
        if window.is_overloaded() {
            // A little under what got through, but at least half.
            let kept = ((1.0 - window.failed_share()) * HELD_SHARE).max(0.5);
            let lowered = self.rate.min(self.fastest) * kept;
            self.rate = lowered.max(SLOWEST_RATE).min(self.ceiling);
        } else if self.rate < self.ceiling {
            if window.calls > window.failures {
                self.rate = (self.rate * RECOVERY).min(self.ceiling);
            }
        } else if reached >= self.ceiling * HELD_SHARE {
            self.hold(length);
        }
    }

    fn hold(&mut self, length: Duration) {
        let Some(held_for) = &mut self.held_for else {
            return;
        };
        *held_for += length;
        if *held_for >= DOUBLING_TIME {
            *held_for = Duration::ZERO;
            self.ceiling *= 2.0;
            self.rate = self.ceiling;
        }
    }
}
