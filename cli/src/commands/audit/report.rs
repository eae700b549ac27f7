//! Describes a finished audit for `--report`: what it covered, and what comes next.

use super::files::Files;
use super::{AuditArgs, AuditResult, AuditTarget, totals};
use crate::report::{Report, text};
use crate::terminal::{count, name, note};
use anyhow::Result;
use jiff::Timestamp;
use maud::{Markup, html};
use std::collections::BTreeSet;
use std::path::Path;

/// Saves the report and says so, if one was asked for.
pub fn save(
    files: &Files,
    args: &AuditArgs,
    target: &AuditTarget,
    result: &AuditResult,
) -> Result<()> {
    let Some(path) = files.report else {
        return Ok(());
    };
    let buckets = target.scope.buckets.iter().map(|it| it.bucket.as_str());
    let report = Report {
        subject: buckets.collect::<Vec<_>>().join(", "),
        facts: facts(args, target, result),
        objects: result.totals.objects,
        kinds: result.kinds.clone(),
        summary: &result.totals.summary,
        remarks: totals::remarks(result).collect(),
        next_step: next_step(args, files.plan),
    };
    files.save_report(path, &report.render())?;
    note(format!("Saved a report to {}.", path.display()));
    Ok(())
}

/// When the audit ran, and the options that affected it.
fn facts(
    args: &AuditArgs,
    target: &AuditTarget,
    result: &AuditResult,
) -> Vec<(&'static str, String)> {
    let time = |time: Timestamp| time.strftime("%-d %B %Y, %H:%M UTC").to_string();
    let export = match args.file.as_deref().zip(result.rows.as_ref()) {
        Some((path, rows)) => format!("{}, {}", file_name(path), count(rows.rows, "row")),
        None => "None: headers only".to_owned(),
    };
    let unused = result.rows.as_ref().map_or(0, |it| it.bad + it.skipped);
    let unused = (unused > 0).then(|| {
        let rows = count(unused, "row");
        format!("{rows}, unreadable or of other services")
    });
    let rules = match &args.target.rules {
        Some(path) => file_name(path),
        None if target.api.is_some() => "The deployment's".to_owned(),
        None => "None".to_owned(),
    };
    let kinds: BTreeSet<_> = args.kinds.iter().map(name).collect();
    let facts = [
        ("Audited", Some(time(Timestamp::now()))),
        (
            "Only names that begin with",
            Some(target.scope.prefix.clone()),
        ),
        (
            "Only findings of kind",
            Some(Vec::from_iter(kinds).join(", ")),
        ),
        ("Database export", Some(export)),
        ("Exported", args.export.as_of.map(time)),
        ("Skipped", unused),
        ("Rules", Some(rules)),
    ];
    let given = (facts.into_iter()).filter_map(|(name, value)| Some((name, value?)));
    given.filter(|(_, value)| !value.is_empty()).collect()
}

fn next_step(args: &AuditArgs, plan: Option<&Path>) -> Markup {
    let plan_name = text(&plan.map_or("fix.jsonl".to_owned(), file_name));
    html! {
        @if args.repair {
            "This audit was run with " code { "--repair" } ", and shows the objects as they were before. "
        } @else {
            "The audit changed nothing. "
            @if plan.is_none() {
                "Run it again with " code { "--plan " (plan_name) } " to save the repair as a plan. "
            }
            code { "blobsync apply " (plan_name) } " carries out the repair. "
        }
        code { "blobsync revert " (plan_name) } " undoes it."
    }
}

/// A file's name without its directory, which would reveal details of the user's machine.
fn file_name(path: &Path) -> String {
    match path.file_name().unwrap_or_default().to_string_lossy() {
        name if name == "-" => "standard input".to_owned(),
        name => name.into_owned(),
    }
}
