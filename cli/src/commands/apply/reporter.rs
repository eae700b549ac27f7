//! What a run prints: with `--json` a line for each object that needs attention, and at the end its
//! summary.

use super::totals::RunTotals;
use crate::exit::Exit;
use crate::terminal::{Output, count, note};
use anyhow::Result;
use blobsync_audit::apply::{Direction, JobOutcome, WriteJob};
use serde::Serialize;

/// A line of `--json` about one object.
#[derive(Serialize)]
struct ObjectLine<'a> {
    outcome: &'static str,
    bucket: &'a str,
    key: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    recorded: bool,
}

/// The results of a run so far.
pub struct Reporter<'a> {
    direction: Direction,
    totals: RunTotals,
    output: &'a mut Output,
    /// A failure to print does not stop the writes, so it is kept for the end.
    printed: Result<()>,
}

impl<'a> Reporter<'a> {
    /// Starts the report on a plan of `writes`, of which an earlier run finished `resumed`.
    pub fn new(direction: Direction, writes: u64, resumed: u64, output: &'a mut Output) -> Self {
        if resumed > 0 {
            note(format!(
                "Resuming after {} that an earlier run finished. To visit those again, use \
                 --restart.",
                count(resumed, "object")
            ));
        }
        Self {
            direction,
            totals: RunTotals::new(writes, resumed),
            output,
            printed: Ok(()),
        }
    }

    /// How many writes have no outcome yet.
    pub fn left(&self) -> u64 {
        self.totals.left
    }

    /// Counts an outcome. With `--json`, it prints one that needs attention.
    pub fn add(&mut self, job: &WriteJob, outcome: &JobOutcome) {
        self.totals.add(job, outcome);
        if self.output.wants_json && self.printed.is_ok() && job.needs_attention(outcome) {
            self.printed = self.output.json(&ObjectLine {
                outcome: outcome.name(),
                bucket: &job.finding.bucket,
                key: &job.finding.key,
                reason: outcome.reason(),
                recorded: job.is_recorded,
            });
        }
    }

    /// Prints the summary of a run that ended with this result, and gives its exit status.
    pub fn finish(mut self, result: Result<()>, interrupted: bool) -> Result<Exit> {
        self.totals.interrupted = interrupted;
        if self.output.wants_json {
            self.printed = self.printed.and(self.output.json(&self.totals));
        }
        let result = result.and(self.printed).and(self.output.flush());
        self.totals.print(self.direction);
        if interrupted || result.is_err() {
            let first = if result.is_err() {
                "Fix the error below, and then run"
            } else {
                "Run"
            };
            note(format!(
                "Stopped with {} left. {first} the same command again to finish.",
                count(self.totals.left, "object")
            ));
        }
        match result {
            Err(error) if !interrupted => return Err(error),
            Err(error) => note(format!("error: {error:#}")),
            Ok(()) => {}
        }
        Ok(self.totals.exit())
    }
}
