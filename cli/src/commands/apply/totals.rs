//! The totals of a run, with a few names for each kind of object that did not go as planned.

use crate::exit::Exit;
use crate::terminal::{count, grouped, note};
use blobsync_audit::apply::{Direction, JobOutcome, WriteJob};
use serde::Serialize;

/// How many objects of each outcome are named without `--json`.
const EXAMPLES: usize = 5;

/// The summary, which is the last line of `--json`.
#[derive(Default, Serialize)]
pub struct RunTotals {
    writes: u64,
    written: u64,
    already_done: u64,
    resumed: u64,
    safety_headers_only: Tally,
    changed: Tally,
    gone: Tally,
    failed: Tally,
    /// The writes that have no outcome yet.
    pub left: u64,
    /// These objects are also counted under their outcome.
    recorded: Tally,
    /// Whether Ctrl-C was pressed.
    pub interrupted: bool,
}

/// A number of objects, with the names of the first few.
#[derive(Default, Serialize)]
#[serde(transparent)]
struct Tally {
    count: u64,
    #[serde(skip)]
    examples: Vec<String>,
}

impl RunTotals {
    /// The totals before the first write, when an earlier run has finished `resumed` of `writes`.
    pub fn new(writes: u64, resumed: u64) -> Self {
        Self {
            writes,
            resumed,
            left: writes.saturating_sub(resumed),
            ..Self::default()
        }
    }

    /// Counts an outcome.
    pub fn add(&mut self, job: &WriteJob, outcome: &JobOutcome) {
        self.left = self.left.saturating_sub(1);
        match outcome {
            JobOutcome::Written => self.written += 1,
            JobOutcome::AlreadyDone => self.already_done += 1,
            JobOutcome::SafetyHeadersOnly(_) => self.safety_headers_only.add(job, outcome.reason()),
            JobOutcome::Changed => self.changed.add(job, None),
            JobOutcome::Gone => self.gone.add(job, None),
            JobOutcome::Failed(_) => self.failed.add(job, outcome.reason()),
        }
        if job.is_recorded {
            self.recorded.add(job, None);
        }
    }

    /// The exit status that these totals give.
    pub fn exit(&self) -> Exit {
        let skipped = self.safety_headers_only.count + self.changed.count + self.gone.count;
        (Exit::Findings.when(skipped > 0))
            .max(Exit::Error.when(self.failed.count > 0))
            .max(Exit::Interrupted.when(self.interrupted))
    }

    /// Prints the totals and the names.
    pub fn print(&self, direction: Direction) {
        let (verb, values, changed) = match direction {
            Direction::Apply => (
                "Applied",
                "new",
                "skipped: changed since the audit. Audit again for a new plan, with a new \
                 export if you used one",
            ),
            Direction::Revert => (
                "Reverted",
                "old",
                "skipped: changed by someone else. To restore the old values anyway, copy them \
                 from the plan by hand",
            ),
        };
        let done = self.written + self.already_done + self.resumed;
        note(format!(
            "{verb} {} of {}: {} written now, {} with the {values} values already.",
            grouped(done),
            count(self.writes, "write"),
            grouped(self.written),
            grouped(done - self.written),
        ));
        self.safety_headers_only.print(
            "got only the type and the disposition, as GCS refused the rest. Correct the rows, \
             and audit again",
        );
        self.changed.print(changed);
        self.gone
            .print("skipped: deleted since the audit, so there is nothing to do");
        self.failed
            .print("failed. Fix the cause, and run the same command again");
        self.recorded.print(
            "will be set again by the deployment at the next sync, since it has a record that \
             does not come from the plan. To prevent that, change the blob or the rules",
        );
    }
}

impl Tally {
    fn add(&mut self, job: &WriteJob, reason: Option<&str>) {
        self.count += 1;
        if self.examples.len() < EXAMPLES {
            let reason = reason.map(|it| format!(": {it}")).unwrap_or_default();
            let example = format!("  gs://{}/{}{reason}", job.finding.bucket, job.key);
            self.examples.push(example);
        }
    }

    fn print(&self, what_happened: &str) {
        if self.count > 0 {
            note(format!("{} {what_happened}.", count(self.count, "object")));
        }
        self.examples.iter().for_each(note);
        let unnamed = self.count - self.examples.len() as u64;
        if unnamed > 0 {
            note(format!(
                "  and {} more, which --json lists",
                grouped(unnamed)
            ));
        }
    }
}
