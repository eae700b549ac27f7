//! What comes before the first write: the check of the whole plan, its totals, and the question.

use crate::summary;
use crate::terminal::{Bar, Output, count, grouped, note};
use anyhow::{Context, Result};
use blobsync_audit::apply::Direction;
use blobsync_audit::finding::{Finding, Kind};
use blobsync_audit::plan::{Plan, PlanDigest, earlier_plans};
use blobsync_audit::progress::Progress;
use blobsync_audit::summary::Summary;
use std::io::{self, IsTerminal};
use std::path::Path;

/// Reads the whole plan, so that a bad line is found before anything is written, and shows its
/// totals.
pub fn validate_and_show(
    plan: &mut Plan,
    direction: Direction,
    output: &mut Output,
) -> Result<PlanDigest> {
    let (saved, mut summary) = (plan.header.writes, Summary::default());
    let bar = Bar::new("Checked", Some(saved));
    let digest = plan.validate(|finding| {
        bar.advance(1);
        match direction {
            Direction::Apply => summary.add(finding),
            Direction::Revert => summary.add(&Finding {
                old: finding.new.clone(),
                new: finding.old.clone(),
                ..finding.clone()
            }),
        }
    })?;
    drop(bar);
    // The groups are worded for a repair, so a revert shows only what it does to browsers.
    if direction == Direction::Apply && !output.wants_json {
        summary::print(&summary, output)?;
    } else {
        summary::note_call_outs(&summary);
    }
    show_totals(
        direction,
        digest.writes,
        summary.findings[Kind::Unsafe as usize],
    );
    if digest.writes != saved {
        note(format!(
            "It was saved with {}. Unless you edited it, check that this copy is whole.",
            count(saved, "write")
        ));
    }
    Ok(digest)
}

fn show_totals(direction: Direction, writes: u64, unsafe_objects: u64) {
    let (dangerous, drifted) = (grouped(unsafe_objects), grouped(writes - unsafe_objects));
    let writes = count(writes, "write");
    note(format!(
        "The plan has {writes}: {dangerous} unsafe, {drifted} drifted."
    ));
    if direction == Direction::Revert && unsafe_objects > 0 {
        note("Reverting it lets a browser run the unsafe objects again.");
    }
}

/// Points out the plans that this one replaced, which may hold the old values that are wanted.
pub fn note_earlier_plans(path: &Path) {
    if let Some(latest) = earlier_plans(path).last() {
        note(format!(
            "This plan replaced an earlier one, which is kept as {}. Revert each earlier plan \
             that you carried out, the highest number first.",
            latest.display()
        ));
    }
}

/// Asks whether to go on, if someone is there to answer.
pub fn is_confirmed(direction: Direction) -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(true);
    }
    note(format!("Type yes to {} it:", direction.name()));
    let mut answer = String::new();
    let read = io::stdin().read_line(&mut answer);
    read.context("the answer could not be read. Pass --yes to go on without the question")?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
