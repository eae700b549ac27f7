//! Scans one page of a listing: looks up the objects that could be wrong, and queues their repairs.

use super::Scanner;
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::change::Priority;
use blobsync_core::model::record::{Record, ScanAction};
use blobsync_core::model::services::Service;
use blobsync_core::protocol::watch::RunningScan;
use blobsync_core::traits::lister::ListedObject;
use blobsync_core::traits::table::TableError;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use std::time::Duration;
use tokio::time::Instant;

/// Records that are written at once.
const WRITES_AT_ONCE: usize = 100;
const SEND_TIME: Duration = Duration::from_secs(10);

impl Scanner {
    /// `since` is when the last complete scan of this bucket began.
    pub(super) async fn scan_page(
        &self,
        scan: &mut RunningScan,
        service: &Service,
        objects: Vec<ListedObject>,
        since: Option<Timestamp>,
    ) -> Result<(), TableError> {
        let (backend, is_second, listed) = (&self.backend, scan.passes[0].is_second, objects.len());
        let began = scan.report.began;
        let candidates = objects
            .into_iter()
            .filter_map(|ListedObject { name, object }| {
                let policy = self.policy.for_object(&service.bucket, &name);
                let is_unsafe = policy.is_unsafe(&object.metadata);
                let needs_lookup = if is_unsafe {
                    !is_second
                } else {
                    // The last complete scan has seen an older object as it is now.
                    object.updated.is_none_or(|updated| Some(updated) >= since)
                };
                if !needs_lookup {
                    return None;
                }
                let (service_name, key) = (service.name.clone(), name.try_into().ok()?);
                Some((BlobId { service_name, key }, (object, policy, is_unsafe)))
            });
        let (blobs, candidates): (Vec<_>, Vec<_>) = candidates.unzip();
        if !is_second {
            scan.report.counts.objects += listed as u64;
            scan.report.counts.looked_up += blobs.len() as u64;
        }

        let reads = backend.table.read(&blobs).await;
        let mut repairs = Vec::new();
        for ((blob, (object, policy, is_unsafe)), read) in
            blobs.into_iter().zip(candidates).zip(reads)
        {
            let judge = |record: &Record| record.scan_action(&object, policy, began, since);
            let (action, known) = match read {
                Ok(Some(stored)) => (judge(&stored.record), Some(stored)),
                Ok(None) => (judge(&Record::unknown(blob.clone(), began)), None),
                // It cannot be repaired, and must not hold up the scan.
                Err(TableError::Unreadable(_)) => (
                    ScanAction {
                        is_reported: is_unsafe,
                        check_request: None,
                    },
                    None,
                ),
                Err(error) => return Err(error),
            };
            if action.is_reported && !is_second {
                scan.report.add(blob.clone(), is_unsafe);
            }
            match action.check_request {
                Some(check_request) if is_unsafe || is_second => {
                    repairs.push((blob, known, check_request));
                }
                Some(_) => scan.passes[0].needs_second = true,
                None => {}
            }
        }

        scan.report.counts.queued += repairs.len() as u64;
        let writes = stream::iter(repairs).map(|(blob, mut known, check_request)| async move {
            let edit = |record: &mut Record, now| {
                record.request_check(check_request, Priority::Bulk, now);
                (record.priority(), record.message())
            };
            backend.update(&blob, &mut known, edit).await
        });
        let messages: Vec<_> = writes
            .buffer_unordered(WRITES_AT_ONCE)
            .try_collect()
            .await?;
        backend
            .send_best_effort(&messages, Instant::now() + SEND_TIME)
            .await;
        Ok(())
    }
}
