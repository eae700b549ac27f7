//! `put` and `delete`: one change from flags.

use super::describe::{exit_for, explain};
use crate::api::ApiClient;
use crate::exit::Exit;
use crate::terminal::{Output, name, note};
use anyhow::{Context, Result};
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::policy::{CacheControl, Disposition};
use blobsync_core::model::record::{ChangeOutcome, State, Status};
use serde_json::{Map, Value, json};
use std::time::Duration;

const FIRST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_POLL: Duration = Duration::from_secs(2);

/// The arguments of `delete`, which `put` has too.
#[derive(clap::Args)]
pub struct ChangeArgs {
    /// The blob's key, which is its object's name in the bucket
    key: String,
    /// The blob's service, if not the default one
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// When the blob changed, such as 2026-11-05T09:30:00Z. Fields that a later change set are
    /// kept. Without this, the change always wins
    #[arg(long, value_name = "TIME")]
    changed_at: Option<String>,
    /// Wait until the blob is no longer pending, and report each failed attempt
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long, and exit with status 2. The sync itself goes on
    #[arg(long, value_name = "SECONDS", requires = "wait")]
    timeout: Option<u32>,
}

/// The arguments of `put`.
#[derive(clap::Args)]
pub struct PutArgs {
    /// The file name that a download is saved under
    #[arg(long, value_name = "NAME")]
    filename: String,
    /// The blob's content type, such as image/png, or '' for none
    #[arg(long, value_name = "TYPE")]
    content_type: String,
    /// Set a custom metadata key; may be repeated. Keys that an earlier change set are removed
    /// unless given again
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    custom: Vec<(String, String)>,
    /// Remove a custom metadata key from the object, whoever set it; may be repeated
    #[arg(long, value_name = "KEY")]
    remove_custom: Vec<String>,
    /// Keep the custom metadata that earlier changes set
    #[arg(long, conflicts_with_all = ["custom", "remove_custom"])]
    keep_custom: bool,
    /// The Content-Disposition: attachment or inline, or '' to remove one that an earlier change
    /// set
    #[arg(long, value_name = "KIND", value_parser = disposition)]
    disposition: Option<String>,
    /// The Cache-Control header, or '' to remove one that an earlier change set
    #[arg(long, value_name = "VALUE", value_parser = cache_control)]
    cache_control: Option<String>,
    /// Serve the object as opaque bytes, as a download or inline. If the deployment's rule for the
    /// type is stricter, that applies
    #[arg(long, value_name = "HOW", value_parser = ["binary", "download", "inline"])]
    serving: Option<String>,
    /// Check the object even if the blob is unchanged, as is needed after a new upload
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

fn disposition(text: &str) -> Result<String, &'static str> {
    let is_valid = text.is_empty() || Disposition::named(text).is_some();
    (is_valid.then(|| text.to_owned())).ok_or("give attachment, inline, or '' for none")
}

fn cache_control(text: &str) -> Result<String, String> {
    if !text.is_empty() {
        text.parse::<CacheControl>()?;
    }
    Ok(text.to_owned())
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// Runs `put`: builds a change from the options, and sends it.
pub async fn put(api: &ApiClient, args: &PutArgs, output: &mut Output) -> Result<Exit> {
    let or_null = |text: &String| json!(Some(text).filter(|text| !text.is_empty()));
    let removed = args
        .remove_custom
        .iter()
        .map(|key| (key.clone(), Value::Null));
    let set = (args.custom.iter()).map(|(key, value)| (key.clone(), json!(value)));
    let mut change = json!({
        "filename": args.filename,
        "content_type": or_null(&args.content_type),
        "force": args.force,
    });
    if args.keep_custom {
        change["keep_custom"] = json!(true);
    } else {
        change["metadata"] = json!({"custom": removed.chain(set).collect::<Map<_, _>>()});
    }
    let edits = [
        ("disposition", &args.disposition),
        ("cache_control", &args.cache_control),
        ("serving", &args.serving),
    ];
    for (field, edit) in edits {
        if let Some(text) = edit {
            change[field] = or_null(text);
        }
    }
    send(api, change, &args.change, output).await
}

/// Runs `delete`.
pub async fn delete(api: &ApiClient, args: &ChangeArgs, output: &mut Output) -> Result<Exit> {
    send(api, json!({"op": "delete"}), args, output).await
}

/// Sends the change and prints its outcome. With `--wait`, it also prints the state that it ends
/// in.
async fn send(
    api: &ApiClient,
    mut change: Value,
    args: &ChangeArgs,
    output: &mut Output,
) -> Result<Exit> {
    change["key"] = json!(args.key);
    change["service_name"] = json!(args.service);
    change["changed_at"] = json!(args.changed_at);
    let accepted = api.change(&change).await?;
    let blob = &accepted.blob;
    let mut exit = Exit::Findings.when(accepted.is_stale() || accepted.warning.is_some());
    if let Some(warning) = &accepted.warning {
        note(format!(
            "warning: {warning}. The rest of the change was accepted. Correct the custom \
             metadata, and put the blob again."
        ));
    }
    if accepted.is_stale() {
        note(
            "This change was ignored because blobsync has a newer one. To override that, \
             leave out --changed-at.",
        );
    }
    if !output.wants_json {
        output.escaped_line(&format!("{blob}: {}", accepted.outcome.as_str()))?;
        output.flush()?;
    }
    let mut result = json!(accepted);
    if args.wait {
        let limit = args
            .timeout
            .map_or(Duration::MAX, |it| Duration::from_secs(it.into()));
        let followed = tokio::time::timeout(limit, follow(api, blob)).await.ok();
        let status = followed.with_context(|| {
            format!(
                "{blob} is still pending after {limit:?}. The sync goes on: follow it with \
                 `blobsync status KEY`"
            )
        })??;
        exit = exit.max(exit_for(status.state));
        let repeats_outcome =
            (accepted.outcome, status.state) == (ChangeOutcome::Deleted, State::Deleted);
        if !output.wants_json && !repeats_outcome {
            let why = status
                .last_error
                .as_ref()
                .filter(|_| status.state != State::Synced);
            let why = why.map(|failure| format!(" ({})", explain(failure)));
            output.escaped_line(&format!(
                "{blob}: {}{}",
                name(status.state),
                why.unwrap_or_default()
            ))?;
        }
        result["state"] = json!(status.state);
        result["last_error"] = json!(status.last_error);
    }
    if output.wants_json {
        output.json(&result)?;
    }
    Ok(exit)
}

/// Polls until the blob is no longer pending, and reports each failed attempt once.
async fn follow(api: &ApiClient, blob: &BlobId) -> Result<Status> {
    let (mut pause, mut last_reported) = (FIRST_POLL, None);
    loop {
        let status = api
            .blob(blob)
            .await?
            .context("the blob's record disappeared during the wait. Send the change again")?;
        if status.state != State::Pending {
            return Ok(status);
        }
        if let (Some(failure), Some(next)) = (&status.last_error, status.next_attempt_at)
            && last_reported.replace(failure.at) != Some(failure.at)
        {
            let (attempt, why) = (status.attempts, explain(failure));
            note(format!(
                "Attempt {attempt} failed ({why}). The next attempt is at {next:.0}."
            ));
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 3 / 2).min(SLOWEST_POLL);
    }
}
