//! What can go wrong in a run, and how often.

use fastrand::Rng;
use std::ops::Range;
use std::time::Duration;

/// A simulated service that can fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dependency {
    /// The DynamoDB table.
    Table,
    /// The SQS queues.
    Queue,
    /// The GCS bucket.
    Storage,
}

/// How often each kind of fault happens, as a probability. The default has no faults.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Faults {
    /// A call, or one entry of a batch call, is throttled or fails, and has no effect.
    pub refused: f64,
    /// A call has its effect, and is reported as failed.
    pub unacknowledged: f64,
    /// The client repeats a call that had its effect, and reports only the repeat.
    pub repeated: f64,
    /// A call times out, and has its effect up to ten minutes later.
    pub late: f64,
    /// An extra chance of `late` for writes to storage, where it can do the most harm.
    pub late_write: f64,
    /// A reply is so slow that the caller's lease may expire while it waits.
    pub stalled: f64,
    /// An invocation crashes at one of its awaits.
    pub crash: f64,
    /// A message is accepted by its queue, and never delivered.
    pub lost_message: f64,
    /// A message is delivered up to five minutes late.
    pub late_message: f64,
    /// A message stays in its queue after a receive or a delete, and is delivered again.
    pub duplicate_message: f64,
    /// Storage answers a write with 400.
    pub rejected: f64,
    /// A call to storage that fails is a 403.
    pub denied: f64,
    /// A call to storage that fails, and is not a 403, has a `Retry-After` of up to a day.
    pub retry_after: f64,
    /// How far an invocation's clock may be off.
    pub skew_ms: i64,
    /// Times since the start in which a service refuses every call.
    pub outages: Vec<(Dependency, Range<Duration>)>,
}

/// What happens to one call. Each variant but `Normal` is the [`Faults`] field of that name.
pub(super) enum SimulatedOutcome {
    Normal,
    Refused,
    Unacknowledged,
    Repeated,
    Late,
    Stalled,
}

impl Faults {
    /// A random mix of faults. It leaves some kinds out, since one that is always there can hide
    /// another.
    pub(super) fn random(rng: &mut Rng) -> Self {
        let mut up_to = |most: f64| if rng.bool() { rng.f64() * most } else { 0.0 };
        let mut faults = Self {
            refused: up_to(0.25),
            unacknowledged: up_to(0.15),
            repeated: up_to(0.15),
            late: up_to(0.15),
            stalled: up_to(0.1),
            crash: up_to(0.3),
            lost_message: up_to(0.4),
            late_message: up_to(0.4),
            duplicate_message: up_to(0.3),
            rejected: up_to(0.05),
            denied: up_to(1.0),
            retry_after: up_to(1.0),
            ..Self::default()
        };
        faults.late_write = rng.f64() * 0.6;
        faults.skew_ms = rng.choice([0, 500, 40_000]).unwrap_or_default();
        for service in [Dependency::Table, Dependency::Queue, Dependency::Storage] {
            if rng.u8(..8) == 0 {
                let start = Duration::from_secs(rng.u64(..120));
                let longest = rng.choice([60, 900, 7 * 3600]).unwrap_or(1);
                let length = Duration::from_secs(rng.u64(..longest));
                faults.outages.push((service, start..start + length));
            }
        }
        faults
    }

    /// Only the faults that let one write overtake another, with nothing to slow the work down.
    pub(super) fn overtaking(rng: &mut Rng) -> Self {
        Self {
            late_write: rng.f64() * 0.6,
            stalled: rng.f64() * 0.3,
            duplicate_message: rng.f64() * 0.3,
            skew_ms: rng.choice([0, 40_000, 40_000]).unwrap_or_default(),
            ..Self::default()
        }
    }

    /// Chooses what happens to a call that is made `elapsed` after the start of the run.
    pub(super) fn outcome(
        &self,
        service: Dependency,
        elapsed: Duration,
        rng: &mut Rng,
    ) -> SimulatedOutcome {
        if self.is_down(service, elapsed) {
            return SimulatedOutcome::Refused;
        }
        let odds = [
            (self.refused, SimulatedOutcome::Refused),
            (self.unacknowledged, SimulatedOutcome::Unacknowledged),
            (self.repeated, SimulatedOutcome::Repeated),
            (self.late, SimulatedOutcome::Late),
            (self.stalled, SimulatedOutcome::Stalled),
        ];
        let chosen = odds.into_iter().find(|(odds, _)| rng.f64() < *odds);
        chosen.map_or(SimulatedOutcome::Normal, |(_, outcome)| outcome)
    }

    /// Whether the service is in an outage, `elapsed` after the start of the run.
    pub(super) fn is_down(&self, service: Dependency, elapsed: Duration) -> bool {
        (self.outages.iter()).any(|(down, time)| *down == service && time.contains(&elapsed))
    }
}
