//! Has the deployment carry out a plan, the unsafe objects first.

use super::AuditArgs;
use crate::api::ApiClient;
use crate::exit::Exit;
use crate::state;
use crate::submit::{Batch, Journal, Submission, Submitter, fingerprint};
use crate::terminal::Bar;
use anyhow::{Context, Result};
use blobsync_audit::plan::Plan;
use blobsync_audit::progress::Progress;
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::change::Origin;
use jiff::Timestamp;
use std::path::{Path, PathBuf};

/// Where a repair without `--plan` saves its plan. It is not the current directory, where a file
/// with custom values might get committed.
pub fn default_plan_path() -> Result<PathBuf> {
    let directory = state::directory()
        .context("there is no directory to save the plan in; name a file with --plan FILE")?;
    let time = Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
    Ok(directory.join(format!("plan-{time}.jsonl")))
}

/// Submits each write of the plan, and prints a summary.
pub async fn run(api: &ApiClient, args: &AuditArgs, plan: &Path) -> Result<Exit> {
    let export = args.file.as_deref().unwrap_or(Path::new("-"));
    let journal = Journal::open(api.url(), Submission::Repair, export, args.submit.restart);
    let mut submitter = Submitter::new(api, &args.submit, journal);
    let result = submit(&mut submitter, Plan::open(plan)?).await;
    let (_, exit) = submitter.finish(result).await;
    exit
}

/// Sends the writes in batches, skipping those that an interrupted run sent.
///
/// The journal has a fingerprint for each write, not for each batch: between two runs some findings
/// are repaired and others appear, so the batches differ. It covers the new values, since a change
/// of rules can alter those alone.
async fn submit(submitter: &mut Submitter<'_>, mut plan: Plan) -> Result<()> {
    let (bar, mut batch) = (
        Bar::new("Repairs", Some(plan.header.writes)),
        Batch::default(),
    );
    while !submitter.is_interrupted()
        && let Some(finding) = plan.next_write()?
    {
        bar.advance(1);
        let change = finding.change(&finding.service_name, Origin::Plan);
        let fingerprint = fingerprint([serde_json::to_vec(&finding)?]);
        if submitter.journal.has(fingerprint) {
            submitter.counts.resumed += 1;
            continue;
        }
        batch.fingerprints.push(fingerprint);
        let (service_name, key) = (finding.service_name, finding.key.try_into()?);
        batch.push(BlobId { service_name, key }, change);
        if batch.is_full() {
            submitter.send(std::mem::take(&mut batch)).await?;
        }
    }
    submitter.send(batch).await
}
