//! Claims a scan for one execution, and saves its checkpoints for as long as that one owns it.

use super::{Execution, NextScanStep, Scanner};
use blobsync_core::model::services::Service;
use blobsync_core::protocol::watch::{BucketPass, RunningScan, ScanReport, ScanState};
use blobsync_core::traits::table::TableError;
use jiff::Timestamp;
use std::collections::BTreeMap;
use std::time::Duration;

/// How long an execution may be silent before another takes its scan over. It is longer than a step
/// and the pause before its retry together.
const ABANDONED_AFTER: Duration = Duration::from_mins(15);

/// A step's own copy of the scan.
pub(super) struct OwnedScan {
    /// The checkpoint that is saved next.
    pub scan: RunningScan,
    /// See [`ScanState::complete`].
    pub complete: BTreeMap<String, Timestamp>,
}

impl Scanner {
    /// Makes this execution the scan's owner, or says what it should do instead.
    pub(super) fn claim(
        &self,
        state: &mut ScanState,
        execution: &Execution,
    ) -> Result<OwnedScan, NextScanStep> {
        let now = self.backend.host.now();
        let ended = state.last.as_ref().and_then(|last| last.ended);
        match &state.running {
            Some(scan) if scan.owner == execution.id => {}
            _ if ended >= Some(execution.started_at) => return Err(NextScanStep::Done),
            Some(scan) if now < scan.saved_at + ABANDONED_AFTER => return Err(NextScanStep::Wait),
            _ => {}
        }
        let first_pass =
            |(service, _): &(Service, _)| BucketPass::new(service.bucket.clone(), false);
        let scan = state.running.get_or_insert_with(|| RunningScan {
            owner: String::new(),
            saved_at: now,
            passes: self.buckets.iter().map(first_pass).collect(),
            report: ScanReport {
                began: now,
                ..ScanReport::default()
            },
            error: None,
        });
        (scan.owner, scan.saved_at) = (execution.id.clone(), now);
        state.unfinished_since.get_or_insert(now);
        Ok(OwnedScan {
            scan: scan.clone(),
            complete: state.complete.clone(),
        })
    }

    /// Saves a checkpoint, or ends the scan if no pass is left. Returns false if another execution
    /// has taken the scan over.
    pub(super) async fn save(&self, owned: &mut OwnedScan) -> Result<bool, TableError> {
        let (scan, now) = (&mut owned.scan, self.backend.host.now());
        (scan.saved_at, scan.error) = (now, None);
        scan.report.ended = scan.passes.is_empty().then_some(now);
        let is_saved = self.backend.update_document(|state: &mut ScanState| {
            if state
                .running
                .as_ref()
                .is_none_or(|it| it.owner != scan.owner)
            {
                return state.last.as_ref() == Some(&scan.report);
            }
            state.complete.clone_from(&owned.complete);
            state.running = (scan.report.ended.is_none()).then(|| scan.clone());
            if scan.report.ended.is_some() {
                state.last = Some(scan.report.clone());
                state
                    .unfinished_since
                    .take_if(|_| scan.report.failures.is_empty());
            }
            true
        });
        let is_saved = is_saved.await?;
        if is_saved && scan.report.ended.is_some() {
            let counts = scan.report.counts;
            tracing::info!(
                objects = counts.objects,
                looked_up = counts.looked_up,
                queued = counts.queued,
                left_unsafe = counts.left_unsafe,
                edited = counts.edited,
                "scan ended"
            );
        }
        Ok(is_saved)
    }
}
