//! Gives failed and missing blobs a new revision, with fresh attempts.

use crate::backend::Backend;
use crate::blob::BlobId;
use crate::change::Priority;
use crate::message::SyncMetadata;
use crate::record::State;
use crate::table::TableError;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use tokio::time::Instant;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RetryRequest {
    pub blobs: BTreeSet<BlobId>,
    pub priority: Priority,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Retried {
    /// Those that were failed or missing. The others are left as they are.
    pub requeued: Vec<BlobId>,
}

/// Safe to repeat after an error: what was requeued is no longer failed or missing.
pub async fn retry(
    backend: &Backend,
    request: RetryRequest,
    deadline: Instant,
) -> Result<Retried, TableError> {
    let (blobs, priority) = (Vec::from_iter(request.blobs), request.priority);
    let reads = blobs.iter().zip(backend.table.read(&blobs).await);
    let writes = reads.map(async |(blob, known)| {
        let mut known = known?;
        let requeue = backend.update(blob, &mut known, |record, now| {
            matches!(record.state, State::Failed | State::Missing).then(|| {
                record.queue(priority, now);
                (priority, SyncMetadata::of(record))
            })
        });
        requeue.await
    });
    let written = join_all(writes).await;
    let messages: Vec<_> = written.iter().flatten().flatten().cloned().collect();
    backend.announce(&messages, deadline).await;
    let requeued: Vec<BlobId> = messages.into_iter().map(|(_, it)| it.blob).collect();
    for blob in &requeued {
        let (service, key) = (blob.service_name.as_str(), blob.key.as_str());
        tracing::info!(service, key, "blob requeued");
    }
    match written.into_iter().find_map(Result::err) {
        Some(error) => Err(error),
        None => Ok(Retried { requeued }),
    }
}
