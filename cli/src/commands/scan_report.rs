//! How `status` and `scan` show what the scans and the notifications have found.

use crate::exit::Exit;
use crate::terminal::{Output, TextTable, count, grouped, note};
use anyhow::Result;
use blobsync_core::protocol::watch::{ScanReport, WatchStatus};
use console::Style;

/// 1 if an unsafe object was left alone, or a bucket could not be scanned.
pub fn exit_for(status: &WatchStatus) -> Exit {
    let has_failed = status
        .last
        .as_ref()
        .is_some_and(|it| !it.failures.is_empty());
    Exit::Findings.when(status.unsafe_objects() > 0 || has_failed)
}

/// Prints each scan's time and counts, and names some of the objects that were left alone.
pub fn print(status: &WatchStatus, output: &mut Output) -> Result<()> {
    let scans: Vec<&ScanReport> = status.last.iter().chain(&status.running).collect();
    if scans.is_empty() {
        output.line("No scan has run yet. `blobsync scan` starts one.")?;
    } else {
        output.table(&scan_table(&scans))?;
    }
    let mut problems = TextTable::default();
    let mut named = Vec::from_iter(&status.unsafe_uploads);
    named.extend(scans.iter().flat_map(|scan| &scan.left_unsafe));
    named.sort();
    named.dedup();
    for blob in named {
        problems.styled_row(Style::new().red(), &["unsafe", &blob.to_string()]);
    }
    for blob in status.last.iter().flat_map(|scan| &scan.edited) {
        problems.row(&["edited", &blob.to_string()]);
    }
    for (bucket, error) in status.last.iter().flat_map(|scan| &scan.failures) {
        problems.styled_row(
            Style::new().red(),
            &["not scanned", &format!("{bucket}: {error}")],
        );
    }
    if let Some(error) = &status.error {
        problems.row(&["interrupted", error]);
    }
    if problems.height() > 0 {
        output.line("")?;
    }
    output.table(&problems)
}

/// Says what to do about the objects that were left alone.
pub fn advise(status: &WatchStatus, output: &mut Output) -> Result<()> {
    output.flush()?;
    if status.unsafe_objects() > 0 {
        note(format!(
            "A browser could run {} with no record. To repair them, run `blobsync audit --kind \
             unsafe --plan fix.jsonl` and apply the plan. Then run `blobsync scan`.",
            count(status.unsafe_objects(), "object")
        ));
    }
    if status.last.as_ref().is_some_and(|it| it.counts.edited > 0) {
        note(
            "An edited object is safe, but differs from its record. `blobsync retry KEY` sets \
             it back.",
        );
    }
    Ok(())
}

fn scan_table(scans: &[&ScanReport]) -> TextTable {
    let heading = [
        "SCAN BEGAN",
        "ENDED",
        "OBJECTS",
        "REPAIRS QUEUED",
        "LEFT UNSAFE",
        "EDITED",
    ];
    let mut table = TextTable::with_heading(&heading);
    for ScanReport {
        began,
        ended,
        counts,
        ..
    } in scans
    {
        let ended = ended.map_or("not yet".to_owned(), |time| format!("{time:.0}"));
        let [objects, queued, left_unsafe, edited] = [
            counts.objects,
            counts.queued,
            counts.left_unsafe,
            counts.edited,
        ]
        .map(grouped);
        table.row(&[
            &format!("{began:.0}"),
            &ended,
            &objects,
            &queued,
            &left_unsafe,
            &edited,
        ]);
    }
    table
}
