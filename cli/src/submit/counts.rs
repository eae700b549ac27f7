//! What became of the rows that were submitted.

use crate::exit::Exit;
use crate::terminal::{count, grouped, note};
use blobsync_core::model::record::ChangeOutcome;
use blobsync_core::protocol::accepted_change::AcceptedChange;
use serde::Serialize;

/// The submitted rows by outcome, for the summary and the exit status.
#[derive(Debug, Default, Serialize)]
pub struct SubmitCounts {
    /// Rows whose objects will be checked.
    pub queued: u64,
    /// Rows whose blobs were already synced with the same fields.
    pub unchanged: u64,
    /// Rows that added nothing, because a newer change is recorded.
    pub stale: u64,
    /// Rows that the API refused.
    pub refused: u64,
    /// Rows that were skipped because an interrupted run had submitted them.
    pub resumed: u64,
    /// Whether Ctrl-C stopped the run.
    pub interrupted: bool,
}

impl SubmitCounts {
    /// Counts an accepted change under its outcome.
    pub fn add(&mut self, accepted: &AcceptedChange) {
        *match accepted.outcome {
            _ if accepted.is_stale() => &mut self.stale,
            ChangeOutcome::Unchanged => &mut self.unchanged,
            _ => &mut self.queued,
        } += 1;
    }

    /// The exit status that the submission alone would give.
    pub fn exit(&self) -> Exit {
        (Exit::Interrupted.when(self.interrupted)).max(Exit::Error.when(self.refused > 0))
    }

    /// Prints the counts.
    pub fn summarize(&self) {
        if self.resumed > 0 {
            let rows = count(self.resumed, "row");
            note(format!(
                "Resumed after {rows} that an interrupted run had submitted. To submit those \
                 again, use --restart."
            ));
        }
        let outcomes = [self.queued, self.unchanged, self.stale, self.refused];
        let [queued, unchanged, stale, refused] = outcomes.map(grouped);
        let total = count(outcomes.iter().sum(), "row");
        note(format!(
            "Submitted {total}: {queued} queued, {unchanged} unchanged, {stale} stale, \
             {refused} refused."
        ));
        if self.stale > 0 {
            note(format!(
                "{} skipped: blobsync has changes that are newer than the export. Export again to \
                 get the current rows.",
                count(self.stale, "row")
            ));
        }
    }
}
