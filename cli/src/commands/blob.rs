//! `status KEY`: one blob's record, and its desired metadata beside its object's.

use super::describe::{exit_for, explain};
use crate::api::ApiClient;
use crate::exit::Exit;
use crate::terminal::{Output, TextTable, name, note};
use anyhow::Result;
use blobsync_audit::fields::FieldComparison;
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::object::ObjectMetadata;
use blobsync_core::model::policy::{Policy, Unrecorded};
use blobsync_core::model::record::{Cause, State, Status};
use blobsync_core::protocol::admin::ObjectReport;
use console::Style;
use jiff::Timestamp;
use serde_json::{Map, json};

/// Prints one blob's status, and what to do if it is not synced.
pub async fn show(
    api: &ApiClient,
    policy: &Policy,
    blob: &BlobId,
    output: &mut Output,
) -> Result<Exit> {
    let (status, report) = tokio::join!(api.blob(blob), api.object(blob));
    let status = status?;
    // The record often says why the object cannot be read, so it is shown all the same.
    let (object, problem, mut exit) = match report {
        Ok(ObjectReport::Object(object)) => (Some(object), None, Exit::Clean),
        Ok(ObjectReport::Problem(problem)) => {
            let is_unknown = problem.cause != Cause::ObjectMissing;
            (None, Some(problem.message), Exit::Findings.when(is_unknown))
        }
        Err(error) => (None, Some(error.to_string()), Exit::Error),
    };
    let fields = status
        .as_ref()
        .map(|it| fields(policy, it, object.as_ref()));
    let fields = fields.unwrap_or_default();
    let differs = fields.iter().any(FieldComparison::differs);
    let state = status.as_ref().map(|status| status.state);
    exit = (exit.max(state.map_or(Exit::Findings, exit_for))).max(Exit::Findings.when(differs));
    // With a blob, the comparison of the fields already shows an unsafe object.
    let policy = policy.for_blob(blob);
    let is_unsafe = fields.is_empty()
        && policy.unrecorded() != Some(Unrecorded::Ignore)
        && object.as_ref().is_some_and(|it| policy.is_unsafe(it));
    exit = exit.max(Exit::Findings.when(is_unsafe && state == Some(State::Guarded)));

    if output.wants_json {
        let mut document = status.as_ref().map_or_else(|| json!(blob), |it| json!(it));
        let side = |value: fn(&FieldComparison) -> &Option<String>| -> Map<_, _> {
            let pairs = fields.iter().map(|it| (it.name.clone(), json!(value(it))));
            pairs.collect()
        };
        document["state"] = json!(state);
        document["expected"] = json!(side(|field| &field.expected));
        document["actual"] = json!(object.map(|_| side(|field| &field.actual)));
        document["object_error"] = json!(problem);
        if is_unsafe {
            document["unsafe"] = json!(true);
        }
        output.json(&document)?;
        return Ok(exit);
    }
    let mut table = facts(blob, status.as_ref());
    if let Some(problem) = &problem {
        table.row(&["Object", problem]);
    }
    if is_unsafe {
        table.styled_row(
            Style::new().red(),
            &["Object", "unsafe: a browser could run it"],
        );
    }
    output.table(&table)?;
    if !fields.is_empty() {
        output.line("")?;
        output.table(&side_by_side(&fields, object.is_some()))?;
    }
    output.flush()?;
    let cause = status.and_then(|it| Some(it.last_error?.cause));
    match state {
        Some(State::Failed) if cause == Some(Cause::InvalidCustom) => note(
            "The headers are right, but the custom metadata was ignored. Send a change with valid \
             `metadata`.",
        ),
        Some(State::Failed | State::Missing) => {
            note(
                "blobsync has stopped trying. Fix the cause of the last error, and then run \
                 `blobsync retry KEY`.",
            );
        }
        Some(State::Pending) if cause.is_some() => {
            note(
                "blobsync will try again by itself. Once the cause is fixed, run \
                 `blobsync retry KEY` to skip the wait.",
            );
        }
        Some(State::Synced) if differs && object.is_some() => note(
            "The object has changed since it was synced. Run `blobsync retry KEY` to sync it \
             again.",
        ),
        None | Some(State::Guarded | State::Deleted) if is_unsafe => note(
            "To make it a download, run `blobsync audit --kind unsafe --prefix KEY --plan \
             fix.jsonl` and apply the plan.",
        ),
        None => note("Check the key and --service, or send the blob with `blobsync put`."),
        _ => {}
    }
    Ok(exit)
}

/// Every managed field of the blob, compared with the object's, whether it differs or not.
fn fields(
    policy: &Policy,
    status: &Status,
    object: Option<&ObjectMetadata>,
) -> Vec<FieldComparison> {
    let Some(desired) = status.desired() else {
        return Vec::new();
    };
    let object = object.cloned().unwrap_or_default();
    let mut patch = policy
        .for_blob(&status.blob)
        .patch(&desired, &object, status.forced_download);
    // A patch names only the custom keys that differ, so the others are added back.
    let values = desired.custom.without_nulls().entries().into_iter();
    patch.metadata = values.chain(patch.metadata.entries()).collect();
    FieldComparison::all(&patch, &object).collect()
}

/// The table of the blob's state, times and last error.
fn facts(blob: &BlobId, status: Option<&Status>) -> TextTable {
    let mut table = TextTable::default();
    table.row(&["Blob", &blob.to_string()]);
    let Some(status) = status else {
        table.row(&["State", "unknown: blobsync has no record of this blob"]);
        return table;
    };
    let time = |time: Timestamp| format!("{time:.0}");
    let error = (status.last_error.as_ref()).map(|it| format!("{}, {}", time(it.at), explain(it)));
    let changed = status.changed_at.map(|changed_at| match changed_at {
        epoch if epoch == Timestamp::UNIX_EPOCH => "by an export without a time".to_owned(),
        changed_at => time(changed_at),
    });
    let replaced = status.guard.as_ref().map(|guard| {
        let [content_type, disposition] = [&guard.content_type, &guard.content_disposition]
            .map(|value| value.as_deref().unwrap_or("(none)"));
        format!("type {content_type}, disposition {disposition}")
    });
    let facts = [
        ("State", Some(name(status.state))),
        ("Priority", Some(name(status.priority))),
        ("Changed", changed),
        ("Before the guard", replaced),
        ("Synced", status.synced_at.map(time)),
        ("Attempts", Some(status.attempts.to_string())),
        ("Last error", error),
        ("Next try", status.next_attempt_at.map(time)),
    ];
    for (label, value) in facts {
        if let Some(value) = value {
            table.row(&[label, &value]);
        }
    }
    table
}

fn side_by_side(fields: &[FieldComparison], is_object_known: bool) -> TextTable {
    let mut table = TextTable::with_heading(&["FIELD", "MATCHES", "WANTED", "ACTUAL"]);
    for field in fields {
        let [wanted, actual] =
            [&field.expected, &field.actual].map(|it| it.as_deref().unwrap_or("(none)"));
        match (is_object_known, field.differs()) {
            (false, _) => table.row(&[&field.name, "-", wanted, "-"]),
            (true, false) => table.row(&[&field.name, "yes", wanted, actual]),
            (true, true) => {
                table.styled_row(Style::new().red(), &[&field.name, "no", wanted, actual]);
            }
        }
    }
    table
}
