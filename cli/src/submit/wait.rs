//! `--wait`: follows the deployment until its bulk work is done.

use super::interrupt::Interrupt;
use crate::api::{ApiClient, CallError};
use crate::exit::Exit;
use crate::terminal::{Bar, count, grouped, note};
use anyhow::Result;
use blobsync_audit::backoff::Backoff;
use blobsync_audit::progress::Progress;
use blobsync_core::model::change::Priority;
use blobsync_core::model::record::Cause;
use blobsync_core::traits::table::Listing;
use std::time::Duration;

const POLL: Duration = Duration::from_secs(1);

/// Shows progress until no bulk blob is pending, and then says whether any blob is left unsynced.
/// `queued` is how many this run added.
pub async fn until_synced(api: &ApiClient, queued: u64, interrupt: &Interrupt) -> Result<Exit> {
    let bar = Bar::new("Synced", Some(queued));
    let (mut backoff, mut idle_polls, mut has_explained) = (Backoff::LONG_RUN, 0, false);
    // The table's index and the queue's counts both lag, so one idle answer proves little.
    while idle_polls < 2 {
        interrupt.sleep(POLL).await;
        if interrupt.is_requested() {
            note("The deployment goes on. Run `blobsync status` to follow its progress.");
            return Ok(Exit::Interrupted);
        }
        let Backlog { blobs, retrying } = match backlog(api).await {
            Ok(backlog) => backlog,
            Err(error) => {
                let pause = backoff.next_wait(error.retry_after());
                let pause = pause.filter(|_| error.is_transient()).ok_or(error)?;
                interrupt.sleep(pause).await;
                continue;
            }
        };
        if let Some(cause) = retrying.filter(|_| !has_explained) {
            note(format!(
                "Some blobs failed with `{}`, and will be tried again. `blobsync status` shows \
                 them.",
                cause.as_str()
            ));
            has_explained = true;
        }
        bar.advance(queued.saturating_sub(blobs).saturating_sub(bar.done()));
        (backoff, idle_polls) = (
            Backoff::LONG_RUN,
            if blobs == 0 { idle_polls + 1 } else { 0 },
        );
    }
    drop(bar);
    let counts = api.counts().await?;
    let (failed, missing) = counts.map_or((0, 0), |it| (it.failed.blobs, it.missing.blobs));
    note("The deployment has no bulk work left.");
    if failed + missing > 0 {
        note(format!(
            "It has {} and {} missing, from this run or before. `blobsync status` says why.",
            count(failed, "failed blob"),
            grouped(missing)
        ));
    }
    Ok(Exit::Findings.when(failed + missing > 0))
}

/// The bulk work that is left.
struct Backlog {
    /// About how many blobs are pending. It is 0 only if none is.
    blobs: u64,
    /// Why one of them failed its last attempt, if it did.
    retrying: Option<Cause>,
}

async fn backlog(api: &ApiClient) -> Result<Backlog, CallError> {
    let page = api.page(Listing::Pending(Priority::Bulk), None, 1);
    let (queues, page) = tokio::try_join!(api.queues(), page)?;
    let is_idle = page.blobs.is_empty() && page.next.is_none();
    Ok(Backlog {
        // The queue may also hold messages that have nothing left to do, so the records decide.
        blobs: if is_idle {
            0
        } else {
            queues.bulk.total().max(1)
        },
        retrying: page
            .blobs
            .first()
            .and_then(|it| Some(it.last_error.as_ref()?.cause)),
    })
}
