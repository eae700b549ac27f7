//! `scan`: has the deployment list its buckets now.

use super::scan_report;
use crate::api::ApiClient;
use crate::exit::Exit;
use crate::terminal::{Bar, Output, note};
use anyhow::{Context, Result, ensure};
use blobsync_audit::backoff::Backoff;
use blobsync_audit::progress::Progress;
use blobsync_core::protocol::watch::WatchStatus;
use jiff::Timestamp;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const POLL: Duration = Duration::from_secs(1);
/// How long a scan may take to show that it has begun.
const TIME_TO_BEGIN: Duration = Duration::from_mins(2);
/// How long a scan may show no progress. The state machine gives a failing step up sooner.
const TIME_TO_ADVANCE: Duration = Duration::from_hours(3);
const TOO_OLD: &str = "the deployed blobsync is too old to scan. Upgrade the stack";

/// The arguments of `scan`.
#[derive(clap::Args)]
pub struct ScanArgs {
    /// Show the scan's progress, and then what it found
    #[arg(long)]
    wait: bool,
}

/// Runs `scan`.
pub async fn scan(api: &ApiClient, args: &ScanArgs, output: &mut Output) -> Result<Exit> {
    let before = api.watch().await?.context(TOO_OLD)?;
    let started = api.scan().await?;
    match &before.running {
        Some(running) => note(format!(
            "The scan that began at {:.0} goes on, and no other is started.",
            running.began
        )),
        None if args.wait => {}
        None => note("The scan has been started. `blobsync status` shows what it finds."),
    }
    if !args.wait {
        if output.wants_json {
            output.json(&started)?;
        }
        return Ok(Exit::Clean);
    }
    let status = until_ended(api, started.requested_at).await?;
    if output.wants_json {
        output.json(&status.last)?;
    } else {
        scan_report::print(&status, output)?;
    }
    scan_report::advise(&status, output)?;
    if status.last.as_ref().is_some_and(|it| it.counts.queued > 0) {
        note("The repairs are made in the background. Run `blobsync status` to follow them.");
    }
    Ok(scan_report::exit_for(&status))
}

async fn until_ended(api: &ApiClient, requested_at: Timestamp) -> Result<WatchStatus> {
    let bar = Bar::new("Objects", None);
    let (mut running, mut advanced_at) = (None, Instant::now());
    let (mut backoff, mut shown_error) = (Backoff::LONG_RUN, None);
    loop {
        sleep(POLL).await;
        let status = match api.watch().await {
            Ok(status) => status.context(TOO_OLD)?,
            Err(error) => {
                let pause = backoff.next_wait(error.retry_after());
                sleep(pause.filter(|_| error.is_transient()).ok_or(error)?).await;
                continue;
            }
        };
        backoff = Backoff::LONG_RUN;
        if status.last.as_ref().and_then(|it| it.ended) >= Some(requested_at) {
            return Ok(status);
        }
        if status.running != running {
            (running, advanced_at) = (status.running, Instant::now());
        }
        let (limit, problem) = match running {
            None => (TIME_TO_BEGIN, "has not begun"),
            Some(_) => (TIME_TO_ADVANCE, "has made no progress for three hours"),
        };
        ensure!(
            advanced_at.elapsed() < limit,
            "the scan {problem}. Read the log of the function `scanner`"
        );
        let objects = running.as_ref().map_or(0, |it| it.counts.objects);
        bar.advance(objects.saturating_sub(bar.done()));
        if let Some(error) = status
            .error
            .as_ref()
            .filter(|_| status.error != shown_error)
        {
            note(format!(
                "The scan was interrupted, and will be resumed: {error}"
            ));
            shown_error = status.error;
        }
    }
}
