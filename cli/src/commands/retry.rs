//! `retry`: requeues blobs, and then deletes the dead-lettered messages that are now obsolete.

use crate::api::{self, ApiClient};
use crate::exit::Exit;
use crate::terminal::{Bar, Output, TextTable, count, grouped, name, note};
use anyhow::{Context, Result};
use blobsync_audit::progress::Progress;
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::change::Priority;
use blobsync_core::model::record::{Cause, Status};
use blobsync_core::protocol::admin::{ClearedDeadLetters, MAX_PAGE, RetryRequest};
use blobsync_core::traits::table::Listing;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

/// The most unreadable messages to print. The rest are only counted, which bounds memory.
const UNREADABLE_TO_SHOW: usize = 1000;

/// The arguments of `retry`.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("blobs").required(true).args(["key", "all", "cause"]))]
pub struct RetryArgs {
    /// Retry the blob with this key, even if it is synced or pending
    key: Option<String>,
    /// Retry every blob that is failed, missing or waiting after a failed attempt
    #[arg(long)]
    all: bool,
    /// Retry only the blobs whose last error has this cause, such as denied. `status` shows the
    /// causes
    #[arg(long, value_parser = causes())]
    cause: Option<Cause>,
    /// The blob's service, if not the default one
    #[arg(long, value_name = "NAME", conflicts_with_all = ["all", "cause"])]
    service: Option<String>,
}

fn causes() -> impl TypedValueParser<Value = Cause> {
    PossibleValuesParser::new(Cause::NAMES).try_map(|name| name.parse::<Cause>())
}

/// Runs `retry`.
pub async fn retry(api: &ApiClient, args: &RetryArgs, output: &mut Output) -> Result<Exit> {
    let requeued = match args.key {
        Some(_) => retry_one(api, args).await?,
        None => retry_many(api, args.cause).await?,
    };
    let blobs = count(requeued, "blob");
    let clearing = clear_dead_letters(api).await.with_context(|| {
        format!(
            "requeued {blobs}, but the dead-letter queue could not be cleared. Run the same \
             command again to clear it"
        )
    })?;
    if output.wants_json {
        output.json(&json!({
            "requeued": requeued,
            "cleared": clearing.cleared,
            "kept": clearing.kept,
            "unreadable": clearing.unreadable,
        }))?;
    } else {
        let cleared = count(clearing.cleared, "dead-lettered message");
        let kept = grouped(clearing.kept);
        output.line(&format!(
            "Requeued {blobs}. Cleared {cleared} and kept {kept}."
        ))?;
        if !clearing.unreadable.is_empty() {
            let mut table = TextTable::with_heading(&["UNREADABLE, AND KEPT", "PROBLEM", "BODY"]);
            for message in &clearing.unreadable {
                table.row(&[&message.id, &message.problem, &message.body]);
            }
            output.line("")?;
            output.table(&table)?;
            output.flush()?;
            note(
                "No worker can read those messages. Upgrade the stack if a later release sent \
                 them, and otherwise delete them from the dead-letter queue in SQS.",
            );
        }
    }
    Ok(Exit::Findings.when(!clearing.unreadable.is_empty()))
}

async fn retry_one(api: &ApiClient, args: &RetryArgs) -> Result<u64> {
    let services = api::services(&api.config().await?)?;
    let blob = api::blob_id(&services, args.service.as_deref(), args.key.clone())?;
    let requeued = requeue(api, [blob.clone()].into(), Priority::Live).await?;
    if requeued == 0 {
        let status = api.blob(&blob).await?;
        let status = status.with_context(|| {
            format!(
                "no change has named {blob}, so there is nothing to retry. Check the key and \
                 --service, or send the blob with `blobsync put`"
            )
        })?;
        note(format!(
            "{blob} is {}, so it was not requeued. If the blob exists, send it with `blobsync \
             put`.",
            name(status.state)
        ));
    }
    Ok(requeued)
}

/// Requeues every blob that has an error, or only those with `cause`. They go as bulk work, so that
/// the end of an outage does not hold up live changes.
async fn retry_many(api: &ApiClient, cause: Option<Cause>) -> Result<u64> {
    let bar = Bar::new("Requeued", None);
    // A pending blob without an error is already on its way.
    let is_wanted = |status: &Status| {
        let failure = status.last_error.as_ref();
        failure.is_some_and(|failure| cause.is_none_or(|cause| cause == failure.cause))
    };
    // A listing leaves out the blobs that enter it after its first page. So every first page is
    // fetched before anything is requeued, and a blob that fails again is not retried twice.
    let mut listings = Vec::new();
    for listing in Listing::ALL {
        listings.push((listing, api.page(listing, None, MAX_PAGE.into()).await?));
    }
    for (listing, mut page) in listings {
        loop {
            let blobs = page.blobs.into_iter().filter(is_wanted).map(|it| it.blob);
            bar.advance(requeue(api, blobs.collect(), Priority::Bulk).await?);
            let Some(after) = page.next else { break };
            page = api.page(listing, Some(&after), MAX_PAGE.into()).await?;
        }
    }
    Ok(bar.done())
}

async fn requeue(api: &ApiClient, blobs: BTreeSet<BlobId>, priority: Priority) -> Result<u64> {
    if blobs.is_empty() {
        return Ok(0);
    }
    let retried = api.retry(&RetryRequest { blobs, priority }).await?;
    Ok(retried.requeued.len() as u64)
}

/// Clears the whole queue, in as many calls as it takes. In the total, `kept` includes the
/// unreadable messages.
async fn clear_dead_letters(api: &ApiClient) -> Result<ClearedDeadLetters> {
    // Kept messages come round again in a long queue, so its length is what ends the loop.
    let length = api.queues().await?.dead_letter.total();
    let bar = Bar::new("Dead letters", Some(length));
    let (mut total, mut unreadable) = (ClearedDeadLetters::default(), BTreeMap::new());
    loop {
        let clearing = api.clear_dead_letters().await?;
        total.cleared += clearing.cleared;
        total.kept += clearing.kept + clearing.unreadable.len() as u64;
        let remaining = UNREADABLE_TO_SHOW - unreadable.len();
        let shown = clearing.unreadable.into_iter().take(remaining);
        unreadable.extend(shown.map(|message| (message.id.clone(), message)));
        bar.advance(total.cleared + total.kept - bar.done());
        if !clearing.more || bar.done() >= length {
            total.unreadable = unreadable.into_values().collect();
            return Ok(total);
        }
    }
}
