//! `audit`: finds the objects that are unsafe or differ from their rows, and plans their repair.

mod files;
mod find;
mod list;
mod repair;
mod report;
mod target;
mod totals;

use crate::connection::Connection;
use crate::exit::Exit;
use crate::export::{self, ExportArgs};
use crate::google;
use crate::submit::SubmitArgs;
use crate::summary;
use crate::terminal::{Output, count, note};
use anyhow::{Result, ensure};
use blobsync_audit::finding::Kind;
use blobsync_audit::plan;
use blobsync_core::model::settings::Settings;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use files::Files;
use find::AuditResult;
use std::path::{Path, PathBuf};
use target::{AuditTarget, TargetArgs};

/// The arguments of `audit`.
#[derive(clap::Args)]
pub struct AuditArgs {
    /// An export of the table `active_storage_blobs` as CSV, TSV or JSON, or - for standard input.
    /// Without one, each object is judged by its own headers
    file: Option<PathBuf>,
    #[command(flatten)]
    target: TargetArgs,
    /// Only the findings of this kind. Can be repeated
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',', value_parser = kinds())]
    kinds: Vec<Kind>,
    /// List every finding, in place of the totals
    #[arg(long)]
    all: bool,
    /// Save the totals, a chart and searchable samples as one HTML page that needs nothing else
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Save the writes that would repair the findings, for `blobsync apply` and `blobsync revert`
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Save a plan, and then have the deployment carry it out. Without this, nothing is written
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    export: ExportArgs,
    #[command(flatten)]
    submit: SubmitArgs,
}

fn kinds() -> impl TypedValueParser<Value = Kind> {
    let names = PossibleValuesParser::new(["unsafe", "drift", "missing"]);
    names.try_map(|name| serde_json::from_value::<Kind>(name.into()))
}

/// Runs `audit`: lists the buckets and prints the findings. If asked to, it then saves a plan and a
/// report, and carries out the plan.
pub async fn audit(
    args: &AuditArgs,
    connection: &Connection,
    settings: &Settings,
    output: &mut Output,
) -> Result<Exit> {
    let plan_path = args.plan_path(connection)?;
    let mut files = Files {
        export: args.file.as_deref(),
        rules: args.target.rules.as_deref(),
        plan: plan_path.as_deref(),
        report: args.report.as_deref(),
    };
    files.check()?;
    let mut target = args.target.resolve(connection, settings).await?;
    let storage = google::connect(settings, connection.instance_credentials).await?;
    let export = (files.export)
        .map(|path| args.export.open(path, &target.scope, files.plan.is_some()))
        .transpose()?;
    let result = find::run(export, &mut target, &args.kinds, &storage).await?;
    let AuditResult {
        findings,
        totals,
        rows,
        ..
    } = &result;

    if args.all || output.wants_json {
        list::print(findings, output)?;
        if plan_path.is_some() {
            summary::note_call_outs(&totals.summary);
        }
    } else {
        summary::print(&totals.summary, output)?;
    }
    if !output.is_closed() || plan_path.is_some() {
        rows.iter().for_each(export::summarize);
        totals::summarize(&result, &args.kinds);
    }
    let planned = totals.summary.planned;
    files.plan = files.plan.filter(|_| args.plan.is_some() || planned > 0);
    if let Some(path) = files.plan {
        save_plan(path, &result, &target)?;
    }
    report::save(&files, args, &target, &result)?;

    let mut exit = (rows.as_ref().map_or(Exit::Clean, export::exit_for))
        .max(Exit::Findings.when(totals.summary.total() > 0));
    let Some(path) = files.plan else {
        if !output.is_closed() {
            totals::advise(totals, rows.is_some());
        }
        return Ok(exit);
    };
    let name = path.display();
    if let Some(api) = target.api.as_ref().filter(|_| args.repair) {
        note(format!(
            "To undo this repair, run `blobsync revert {name}`."
        ));
        exit = exit.max(repair::run(api, args, path).await?);
    } else if planned > 0 {
        note(format!(
            "Nothing was changed. To carry it out, run `blobsync apply {name}`."
        ));
    }
    Ok(exit)
}

fn save_plan(path: &Path, result: &AuditResult, target: &AuditTarget) -> Result<()> {
    let url = target.api.as_ref().map(crate::api::ApiClient::url);
    if url.is_some() && result.totals.summary.planned > 0 && target.overrides_rules {
        note(
            "These are not the deployment's rules. It applies its own rules to every blob that \
             it has a record of, which could undo this plan. Deploy these rules before you \
             apply the plan.",
        );
    }
    if let Some(earlier) = plan::save(path, &result.findings, url)? {
        note(format!(
            "The file that was there is kept as {}.",
            earlier.display()
        ));
    }
    let writes = count(result.totals.summary.planned, "write");
    note(format!("Saved a plan of {writes} to {}.", path.display()));
    Ok(())
}

impl AuditArgs {
    /// Checks the options that write, and says where the plan goes if there is to be one.
    fn plan_path(&self, connection: &Connection) -> Result<Option<PathBuf>> {
        ensure!(
            self.repair || !self.submit.wait,
            "--wait needs --repair, since without it there is nothing to wait for. Add \
             --repair, or leave out --wait"
        );
        ensure!(
            !self.repair || connection.has_deployment(),
            "--repair writes through a deployment, and BLOBSYNC_URL is not set. Without one, use \
             --plan FILE and then `blobsync apply FILE`"
        );
        ensure!(
            !self.repair || self.target.rules.is_none(),
            "--repair follows the deployment's rules, so it cannot take --rules. Deploy those \
             rules first, or use --plan FILE and then `blobsync apply FILE`"
        );
        match &self.plan {
            None if self.repair => repair::default_plan_path().map(Some),
            path => Ok(path.clone()),
        }
    }
}
