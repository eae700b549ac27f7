//! `status`: how many blobs are not synced and why, the queues, the first of those blobs, and the
//! last scan.

use super::describe::explain;
use super::scan_report;
use crate::api::{self, ApiClient, CallError};
use crate::exit::Exit;
use crate::terminal::{Output, TextTable, grouped, name, note};
use anyhow::Result;
use blobsync_core::model::change::Priority;
use blobsync_core::model::record::Status;
use blobsync_core::protocol::admin::{Count, Counts, Depths};
use blobsync_core::traits::table::Listing;
use serde_json::json;
use std::cmp::Reverse;

/// The arguments of `status`.
#[derive(clap::Args)]
pub struct StatusArgs {
    /// The key of one blob to show. Without one, all unsynced blobs are summarized
    key: Option<String>,
    /// The blob's service, if not the default one
    #[arg(long, value_name = "NAME", requires = "key")]
    service: Option<String>,
    /// How many blobs to list in each state
    #[arg(long, default_value_t = 20, conflicts_with = "key")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=10_000))]
    limit: u16,
}

/// Runs `status`, for one blob or for the whole deployment.
pub async fn status(api: &ApiClient, args: &StatusArgs, output: &mut Output) -> Result<Exit> {
    if args.key.is_some() {
        let config = api.config().await?;
        let services = api::services(&config)?;
        let blob = api::blob_id(&services, args.service.as_deref(), args.key.clone())?;
        return super::blob::show(api, &config.policy(&services), &blob, output).await;
    }
    let limit = usize::from(args.limit);
    let pending = Priority::ALL.map(Listing::Pending);
    let (counts, watch, queues, pending, failed, missing) = tokio::try_join!(
        api.counts(),
        api.watch(),
        api.queues(),
        first_blobs(api, &pending, limit + 1),
        first_blobs(api, &[Listing::Failed], limit + 1),
        first_blobs(api, &[Listing::Missing], limit + 1),
    )?;
    if counts.is_none() {
        note(
            "The deployed blobsync is too old to count its blobs. Upgrade the stack to see \
             the counts.",
        );
    }
    // Pending blobs are work under way, so they do not affect the exit status.
    let lost_messages = queues.dead_letter.total() + queues.failure.total();
    let has_given_up = failed.len() + missing.len() > 0;
    let exit = Exit::Findings
        .when(has_given_up || lost_messages > 0)
        .max(watch.as_ref().map_or(Exit::Clean, scan_report::exit_for));
    let mut lists = [
        ("pending", pending),
        ("failed", failed),
        ("missing", missing),
    ];
    let mut more = Vec::new();
    for (state, blobs) in &mut lists {
        more.extend((blobs.len() > limit).then_some(*state));
        blobs.truncate(limit);
        blobs.sort_by(|one, other| one.blob.cmp(&other.blob));
    }

    if output.wants_json {
        let mut document =
            json!({"counts": counts, "queues": queues, "more": more, "watch": watch});
        for (state, blobs) in lists {
            document[state] = json!(blobs);
        }
        output.json(&document)?;
        return Ok(exit);
    }
    if let Some(counts) = &counts {
        output.table(&count_table(counts))?;
        output.line("")?;
    }
    output.table(&queue_table(&queues))?;
    output.line("")?;
    let blobs: Vec<&Status> = lists.iter().flat_map(|(_, blobs)| blobs).collect();
    if blobs.is_empty() {
        output.line("No blob is pending, failed or missing.")?;
    } else {
        output.table(&blob_table(&blobs))?;
    }
    if let Some(watch) = &watch {
        output.line("")?;
        scan_report::print(watch, output)?;
        scan_report::advise(watch, output)?;
    }
    output.flush()?;
    if !more.is_empty() && !output.is_closed() {
        note(format!(
            "More are {} than are listed here. Raise --limit to see them.",
            more.join(" and ")
        ));
    }
    if has_given_up && !output.is_closed() {
        note(
            "`blobsync status KEY` explains a failed or missing blob. Once the cause is fixed, \
             run `blobsync retry --all`.",
        );
    }
    Ok(exit)
}

/// Up to `limit` blobs from these listings, taken in order.
async fn first_blobs(
    api: &ApiClient,
    listings: &[Listing],
    limit: usize,
) -> Result<Vec<Status>, CallError> {
    let mut blobs = Vec::new();
    for &listing in listings {
        let mut after = None;
        while blobs.len() < limit {
            let page = api
                .page(listing, after.as_deref(), limit - blobs.len())
                .await?;
            blobs.extend(page.blobs);
            after = page.next;
            if after.is_none() {
                break;
            }
        }
    }
    Ok(blobs)
}

fn count_table(counts: &Counts) -> TextTable {
    let mut table = TextTable::with_heading(&["STATE", "BLOBS", "CAUSES"]);
    for (state, count) in [
        ("pending", &counts.pending),
        ("failed", &counts.failed),
        ("missing", &counts.missing),
    ] {
        let bound = if count.exact { "" } else { "at least " };
        let blobs = format!("{bound}{}", grouped(count.blobs));
        table.row(&[state, &blobs, &causes(count)]);
    }
    table
}

/// The causes of a state's blobs, the commonest first, such as `denied 110, conflict 2`.
fn causes(count: &Count) -> String {
    let mut causes = Vec::from_iter(&count.causes);
    causes.sort_by_key(|(_, blobs)| Reverse(**blobs));
    let named: Vec<String> = (causes.into_iter())
        .map(|(cause, blobs)| format!("{} {}", cause.as_str(), grouped(*blobs)))
        .collect();
    let named = Some(named.join(", ")).filter(|named| !named.is_empty());
    if count.exact && count.examined == count.blobs {
        return named.unwrap_or("-".into());
    }
    let (named, examined) = (named.unwrap_or("none".into()), grouped(count.examined));
    format!("{named} among the {examined} examined")
}

fn queue_table(queues: &Depths) -> TextTable {
    let mut table = TextTable::with_heading(&["QUEUE", "WAITING", "IN FLIGHT"]);
    for (queue, depth) in [
        ("live", queues.live),
        ("bulk", queues.bulk),
        ("dead-letter", queues.dead_letter),
        ("failure", queues.failure),
    ] {
        table.row(&[queue, &grouped(depth.waiting), &grouped(depth.in_flight)]);
    }
    table
}

fn blob_table(blobs: &[&Status]) -> TextTable {
    let heading = [
        "STATE",
        "SERVICE",
        "KEY",
        "ATTEMPTS",
        "NEXT TRY",
        "LAST ERROR",
    ];
    let mut table = TextTable::with_heading(&heading);
    for status in blobs {
        let next_try = status.next_attempt_at.map(|time| format!("{time:.0}"));
        table.row(&[
            &name(status.state),
            status.blob.service_name.as_str(),
            status.blob.key.as_str(),
            &status.attempts.to_string(),
            next_try.as_deref().unwrap_or("-"),
            &status.last_error.as_ref().map_or("-".into(), explain),
        ]);
    }
    table
}
