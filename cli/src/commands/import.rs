//! `import`: every row of an export, as a bulk change.

use crate::api::{self, ApiClient};
use crate::exit::Exit;
use crate::export::{self, ExportArgs};
use crate::submit::{Batch, Journal, Submission, SubmitArgs, Submitter, fingerprint};
use crate::terminal::{Bar, Output, count};
use anyhow::Result;
use blobsync_audit::export::{Export, RowCounts};
use blobsync_audit::finding::bulk_change;
use blobsync_audit::progress::Progress;
use blobsync_audit::scope::Scope;
use blobsync_audit::sorter::{Sorted, Sorter};
use blobsync_core::model::change::Origin;
use serde::Serialize;
use serde_json::json;
use std::path::PathBuf;

/// US cents for a million reads, in Standard storage: <https://cloud.google.com/storage/pricing>.
const READ_CENTS: u64 = 40;
/// US cents for a million writes.
const WRITE_CENTS: u64 = 500;
/// US cents on AWS for a million changes sent in arrays, rounded from `docs/cost.md`.
const AWS_CENTS: u64 = 400;

/// The arguments of `import`.
#[derive(clap::Args)]
pub struct ImportArgs {
    /// An export of the table `active_storage_blobs` as CSV, TSV or JSON, or - for standard input
    file: PathBuf,
    /// Check the rows and estimate the cost, without submitting anything
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    export: ExportArgs,
    #[command(flatten)]
    submit: SubmitArgs,
}

#[derive(Serialize)]
struct ImportSummary<'a, Rest> {
    #[serde(flatten)]
    counts: &'a RowCounts,
    #[serde(flatten)]
    rest: Rest,
}

/// Runs `import`: submits every usable row, or with `--dry-run` estimates the cost.
pub async fn import(api: &ApiClient, args: &ImportArgs, output: &mut Output) -> Result<Exit> {
    let scope = Scope::whole(api::services(&api.config().await?)?);
    let export = args.export.open(&args.file, &scope, !args.dry_run)?;
    let (changes, counts) = &read(export, &scope)?;
    export::summarize(counts);
    if args.dry_run {
        return estimate(counts, output);
    }
    let journal = Journal::open(
        api.url(),
        Submission::Import,
        &args.file,
        args.submit.restart,
    );
    let mut submitter = Submitter::new(api, &args.submit, journal);
    let result = submit(changes, counts.usable(), &mut submitter).await;
    let (rest, exit) = submitter.finish(result).await;
    if output.wants_json {
        output.json(&ImportSummary { counts, rest })?;
    }
    Ok(exit?.max(export::exit_for(counts)))
}

/// Reads the whole export into a temporary file, so that a fault in the export as a whole is found
/// before anything is sent. Each entry is a blob and its change, on two lines.
fn read(mut export: Export, scope: &Scope) -> Result<(Sorted, RowCounts)> {
    let mut changes = Sorter::new()?;
    while let Some(row) = export.next_row()? {
        let service = &scope.buckets[row.bucket].name;
        let change = bulk_change(&row.document(), service, Origin::Export);
        // Equal sort keys keep the export's order.
        changes.push("", format!("{service}/{}\n{change}", row.key).as_bytes())?;
    }
    Ok((changes.finish()?, export.finish()?))
}

/// Sends the changes in batches, skipping those that an interrupted run sent.
///
/// The journal has a fingerprint of each batch's content. So standard input can be resumed too, and
/// a batch whose rows have changed is sent again.
async fn submit(changes: &Sorted, total: u64, submitter: &mut Submitter<'_>) -> Result<()> {
    let (mut changes, bar) = (changes.read()?, Bar::new("Rows", Some(total)));
    while !submitter.is_interrupted() {
        let mut batch = Batch::default();
        while !batch.is_full()
            && let Some(entry) = changes.next().transpose()?
        {
            let (blob, change) =
                (str::from_utf8(&entry.value)?.split_once('\n')).unwrap_or_default();
            batch.push(blob.parse()?, change.to_owned());
            bar.advance(1);
        }
        if batch.changes.is_empty() {
            break;
        }
        let fingerprint = fingerprint(batch.changes.iter().map(|(_, document)| document));
        if submitter.journal.has(fingerprint) {
            submitter.counts.resumed += batch.changes.len() as u64;
        } else {
            batch.fingerprints.push(fingerprint);
            submitter.send(batch).await?;
        }
    }
    Ok(())
}

/// Prints what importing these rows would cost.
fn estimate(counts: &RowCounts, output: &mut Output) -> Result<Exit> {
    let rows = counts.usable();
    let [least, most, aws] = [READ_CENTS, READ_CENTS + WRITE_CENTS, AWS_CENTS].map(|price| {
        let cents = u32::try_from((rows * price).div_ceil(1_000_000));
        f64::from(cents.unwrap_or(u32::MAX)) / 100.0
    });
    if output.wants_json {
        let cost = json!({"gcs_least": least, "gcs_most": most, "aws": aws});
        let rest = json!({"would_submit": rows, "cost_usd": cost});
        output.json(&ImportSummary { counts, rest })?;
    } else {
        output.line(&format!(
            "Would submit {}, at a cost of about ${aws:.2} on AWS, and on GCS from ${least:.2} \
             (no object differs) to ${most:.2} (all do).\n\
             `blobsync audit FILE --repair` submits only the rows whose objects differ.",
            count(rows, "row"),
        ))?;
    }
    Ok(export::exit_for(counts))
}
