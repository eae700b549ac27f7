//! Takes a plan's changes back, so that `blobsync revert` is not undone by the deployment.

use crate::model::blob::BlobId;
use crate::model::record::Record;
use crate::protocol::backend::Backend;
use crate::traits::table::TableError;
use futures_util::future::join_all;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tokio::time::Instant;

/// The body of `POST /admin/withdraw`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WithdrawRequest {
    /// The changes to take back.
    pub changes: Vec<PlannedChange>,
}

/// Identifies one change of a plan, whether or not it was ever sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PlannedChange {
    /// Its blob, under the service name that the blob's record has.
    #[serde(flatten)]
    pub blob: BlobId,
    /// The time that the change was sent with.
    pub changed_at: Timestamp,
    /// The generation of the object that it was planned for.
    pub generation: u64,
}

/// The reply to `POST /admin/withdraw`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Withdrawn {
    /// The blobs that still have a record, which their objects will be set to again.
    pub recorded: Vec<BlobId>,
    /// The blobs for which a worker's write may still land. Any write to the object prevents that.
    pub unsettled: Vec<BlobId>,
}

/// Withdraws each change, with its queued work. It is safe to repeat.
pub async fn withdraw(
    backend: &Backend,
    request: WithdrawRequest,
    deadline: Instant,
) -> Result<Withdrawn, TableError> {
    let changes = request.changes.into_iter();
    let changes: BTreeMap<_, _> = changes
        .map(|it| (it.blob, (it.changed_at, it.generation)))
        .collect();
    let blobs: Vec<BlobId> = changes.keys().cloned().collect();
    let reads = changes.iter().zip(backend.table.read(&blobs).await);
    let writes = reads.map(async |((blob, (as_of, generation)), known)| {
        let edit = |record: &mut Record, now| {
            let message = (record.withdraw(*as_of, *generation, now))
                .then(|| (record.priority(), record.message()));
            (message, record.fields.has_blob(), record.unsettled)
        };
        backend.update(blob, &mut known?, edit).await
    });
    let (mut reply, mut messages, mut failure) = (Withdrawn::default(), Vec::new(), None);
    for (blob, written) in blobs.iter().zip(join_all(writes).await) {
        match written {
            Ok((message, is_recorded, is_unsettled)) => {
                messages.extend(message);
                reply.recorded.extend(is_recorded.then(|| blob.clone()));
                reply.unsettled.extend(is_unsettled.then(|| blob.clone()));
            }
            Err(error) => failure = Some(error),
        }
    }
    backend.send_best_effort(&messages, deadline).await;
    failure.map_or(Ok(reply), Err)
}
