//! The last lines of an audit: its counts, and what to do next.

use super::find::AuditResult;
use crate::terminal::{count, grouped, name, note};
use blobsync_audit::compare::Totals;
use blobsync_audit::finding::Kind;

/// Says how many objects were listed and found wrong, and which of them a plan leaves out. `chosen`
/// is the kinds that the user asked for.
pub fn summarize(result: &AuditResult, chosen: &[Kind]) {
    let AuditResult { totals, kinds, .. } = result;
    let found = kinds.iter().map(|kind| {
        let adjective = match kind {
            Kind::Unsafe => "unsafe",
            Kind::Drift => "drifted",
            Kind::Missing => "missing",
        };
        let found = grouped(totals.summary.findings[*kind as usize]);
        format!("{found} {adjective}")
    });
    let (objects, found) = (count(totals.objects, "object"), found.collect::<Vec<_>>());
    let colon = if found.is_empty() { "" } else { ": " };
    note(format!("Listed {objects}{colon}{}.", found.join(", ")));
    for kind in chosen.iter().filter(|kind| !kinds.contains(kind)) {
        note(format!(
            "Without an export, --kind {} checks nothing. To compare the objects with your \
             database, give an export of the table active_storage_blobs.",
            name(kind)
        ));
    }
    remarks(result).for_each(note);
}

/// A sentence for each sort of row or object that was not treated as the others were.
pub fn remarks(result: &AuditResult) -> impl Iterator<Item = String> {
    let AuditResult { totals, rows, .. } = result;
    let without_row = if rows.as_ref().is_some_and(|it| it.bad + it.skipped > 0) {
        "with no row, or one that was skipped: judged by the headers alone"
    } else {
        "with no row: judged by the headers alone"
    };
    let repeated = (totals.repeated_rows > 0).then(|| {
        let rows = count(totals.repeated_rows, "row");
        format!("Passed over {rows} with a repeated key. The newest row for each key was used.")
    });
    let remarks = [
        (totals.without_row, without_row),
        (
            totals.summary.changed_since_export,
            "changed since the export: a plan ignores the row, and only makes an unsafe object \
             a download. Export again to get the current rows",
        ),
        (
            totals.summary.uploading,
            "without a type and under an hour old: left out of a plan, as direct uploads in \
             flight. Audit again in an hour",
        ),
        (
            totals.ignored,
            "that a browser could run: ignored, as the rules say",
        ),
    ];
    let remarks = (remarks.into_iter().filter(|(objects, _)| *objects > 0))
        .map(|(objects, remark)| format!("{} {remark}.", count(objects, "object")));
    repeated.into_iter().chain(remarks)
}

/// Says how to repair what an audit without a plan has found.
pub fn advise(totals: &Totals, has_export: bool) {
    if totals.summary.planned == 0 {
        return;
    }
    let objects = count(totals.summary.planned, "object");
    note(format!(
        "Nothing was changed. To repair {objects}, run this again with --plan fix.jsonl, and then \
         run `blobsync apply fix.jsonl`."
    ));
    if !has_export {
        note(
            "With an export of the table active_storage_blobs, the repair also restores each \
             file's name and type.",
        );
    }
}
