//! One invocation's metrics, as log lines that the template's metric filters read.
//!
//! CloudWatch's embedded metric format would need no filters, but it declares each metric anew in
//! every line. That would be half of what a change logs.

mod outcomes;

pub use outcomes::{
    CallOutcome, NotAccepted, NotificationOutcome, Outcome, SweepOutcome, SyncOutcome,
};

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A metric that measures a duration. The variant's name is its name in CloudWatch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    /// How long one call to storage took.
    StorageLatency,
    /// The time from accepting a change to syncing it.
    SyncLag,
    /// How long the oldest pending live change has waited.
    OldestPendingAge,
    /// How long the oldest pending bulk change has waited.
    OldestBulkAge,
    /// How long scans have been trying to complete. 0 if the last one did.
    UnfinishedScanAge,
}

/// A metric that says how many of something there are. The variant's name is its name in
/// CloudWatch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gauge {
    /// Unsafe objects that were reported and left alone.
    UnsafeObjects,
    /// Objects that a harmless edit has made differ from their records.
    EditedObjects,
}

impl Timer {
    /// A duration in the unit that the timer's filter states.
    fn in_unit(self, time: Duration) -> u128 {
        match self {
            Self::StorageLatency | Self::SyncLag => time.as_millis(),
            Self::OldestPendingAge | Self::OldestBulkAge | Self::UnfinishedScanAge => {
                time.as_secs().into()
            }
        }
    }
}

#[derive(Default)]
struct Readings {
    /// By metric and outcome.
    counts: BTreeMap<(&'static str, &'static str), u64>,
    times: Vec<(Timer, Duration)>,
    gauges: BTreeMap<Gauge, u64>,
}

/// Collects the counts and durations of one invocation, from all of its concurrent tasks.
#[derive(Default)]
pub struct Metrics(Mutex<Readings>);

impl Metrics {
    /// Adds one to the outcome's metric.
    pub fn count<O: Outcome>(&self, outcome: O) {
        let counts = &mut self.readings().counts;
        *counts.entry((O::METRIC, outcome.name())).or_default() += 1;
    }

    /// Adds one measurement to a timer.
    pub fn time(&self, timer: Timer, time: Duration) {
        self.readings().times.push((timer, time));
    }

    /// Sets a gauge.
    pub fn set(&self, gauge: Gauge, value: u64) {
        self.readings().gauges.insert(gauge, value);
    }

    /// Everything collected, as lines of JSON such as `{"Stack":"blobsync","SyncLag":120}`. A
    /// filter takes one value from a line.
    pub fn lines(&self, stack: &str) -> String {
        let (stack, mut lines) = (serde_json::Value::from(stack).to_string(), String::new());
        let mut add = |members: std::fmt::Arguments| {
            writeln!(lines, r#"{{"Stack":{stack},{members}}}"#).expect("a string can grow");
        };
        let readings = self.readings();
        for ((counter, outcome), count) in &readings.counts {
            add(format_args!(r#""Outcome":"{outcome}","{counter}":{count}"#));
        }
        for (gauge, value) in &readings.gauges {
            add(format_args!(r#""{gauge:?}":{value}"#));
        }
        for (timer, time) in &readings.times {
            add(format_args!(r#""{timer:?}":{}"#, timer.in_unit(*time)));
        }
        lines
    }

    fn readings(&self) -> MutexGuard<'_, Readings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
