//! Watching the buckets, for uploads that nobody reports. Notifications are taken here. The scan
//! itself is in `blobsync-audit`, and keeps its state here.

mod notifications;
mod scan_state;

pub(crate) use notifications::log_unsafe_upload;
pub use notifications::{Notification, NotificationLog, Watcher};
pub use scan_state::{BucketPass, RunningScan, ScanCounts, ScanReport, ScanState};

use crate::model::blob::BlobId;
use crate::protocol::backend::Backend;
use crate::protocol::metrics::{Gauge, Metrics, Timer};
use crate::traits::table::TableError;
use futures_util::future::try_join;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// How many objects of each kind are named in a report.
const MAX_EXAMPLES: usize = 10;

/// The reply to `GET /admin/scan`: what the scans and the notifications have found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WatchStatus {
    /// The scan under way, so far.
    pub running: Option<ScanReport>,
    /// The last scan that ended.
    pub last: Option<ScanReport>,
    /// Why the running scan's last step failed, if it did. It is tried again.
    pub error: Option<String>,
    /// When the first scan since the last complete one began. `None` if the last scan was complete.
    pub unfinished_since: Option<Timestamp>,
    /// When a notification last came from each bucket, to within a minute.
    pub notified_at: BTreeMap<String, Timestamp>,
    /// Some unsafe uploads that a rule says only to report, since the last scan began.
    pub unsafe_uploads: Vec<BlobId>,
}

impl WatchStatus {
    /// Reads both documents.
    pub async fn read(backend: &Backend) -> Result<Self, TableError> {
        let (scan, log): (ScanState, NotificationLog) =
            try_join(backend.document(), backend.document()).await?;
        let scanned_at = scan.last.as_ref().map(|last| last.began);
        let recent = (log.reported.into_iter()).filter(|(_, time)| Some(*time) > scanned_at);
        Ok(Self {
            error: scan.running.as_ref().and_then(|it| it.error.clone()),
            running: scan.running.map(|it| it.report),
            last: scan.last,
            unfinished_since: scan.unfinished_since,
            notified_at: log.notified_at,
            unsafe_uploads: recent.map(|(blob, _)| blob).collect(),
        })
    }

    /// About how many unsafe objects are known, and left alone.
    pub fn unsafe_objects(&self) -> u64 {
        let scans = self.last.iter().chain(&self.running);
        let scanned = scans
            .map(|it| it.counts.left_unsafe)
            .max()
            .unwrap_or_default();
        scanned + self.unsafe_uploads.len() as u64
    }
}

/// Publishes the metrics that the alarms watch. Each sweep repeats them, so an alarm lasts as long
/// as its cause.
pub(crate) async fn publish(backend: &Backend, metrics: &Metrics) -> Result<(), TableError> {
    let (status, now) = (WatchStatus::read(backend).await?, backend.host.now());
    metrics.set(Gauge::UnsafeObjects, status.unsafe_objects());
    metrics.set(
        Gauge::EditedObjects,
        status.last.map_or(0, |it| it.counts.edited),
    );
    let age = now.duration_since(status.unfinished_since.unwrap_or(now));
    metrics.time(Timer::UnfinishedScanAge, age.unsigned_abs());
    Ok(())
}
