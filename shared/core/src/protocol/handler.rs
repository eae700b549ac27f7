//! The handler, which records changes and sends their sync messages.

use crate::model::blob::BlobId;
use crate::model::change::{Change, Origin, Priority};
use crate::model::message::SyncMetadata;
use crate::model::policy::Policy;
use crate::model::record::{Accepted, State};
use crate::protocol::backend::{Backend, before, out_of_time};
use crate::protocol::metrics::{Metrics, NotAccepted};
use crate::traits::table::{ReadResult, StoredRecord, TableError};
use futures_util::{StreamExt, stream};
use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;
use tokio::time::Instant;

/// Blobs recorded concurrently. It is as many as the table reads in one call, and bounds the
/// connections and the records in memory.
const BLOBS_AT_ONCE: usize = 100;
/// Time kept free before the deadline to send the messages, even if the table is slow.
const SEND_TIME: Duration = Duration::from_secs(2);

/// Accepts changes: it merges each into its blob's record, and then queues a sync. It never calls
/// storage, so no caller waits for GCS.
pub struct Handler {
    /// The table and the queues.
    pub backend: Backend,
    /// Decides whether a change needs a sync at all.
    pub policy: Policy,
}

/// The result of recording one blob's changes, and the message to send for them.
struct Recorded {
    accepted: Vec<Accepted>,
    message: Option<(Priority, SyncMetadata)>,
}

impl Handler {
    /// Records the changes and sends their messages. Returns one result for each change, in order.
    ///
    /// A blob's changes are recorded in one write, so all of them or none.
    pub async fn submit(
        &self,
        changes: &[&Change],
        deadline: Instant,
        metrics: &Metrics,
    ) -> Vec<Result<Accepted, TableError>> {
        let mut indexes: BTreeMap<&BlobId, Vec<usize>> = BTreeMap::new();
        for (index, change) in changes.iter().enumerate() {
            indexes.entry(&change.blob).or_default().push(index);
        }
        let blobs: Vec<BlobId> = indexes.keys().copied().cloned().collect();
        let mut results = vec![Err(out_of_time()); changes.len()];
        let mut messages = Vec::new();

        let recording_ends = deadline - SEND_TIME;
        // A single blob is assumed to be new, which saves a read. A wrong guess costs no extra
        // round trip, since the refused write returns the record. An applied plan would make no
        // write.
        let assumes_new =
            blobs.len() == 1 && changes.iter().all(|it| it.origin != Origin::AppliedPlan);
        // The next records are read as soon as a write ends, so no chunk waits for a slow write.
        let reads = stream::iter(blobs.chunks(BLOBS_AT_ONCE))
            .then(|chunk| self.read(chunk, assumes_new, recording_ends))
            .flat_map(stream::iter);
        let writes = reads
            .zip(stream::iter(&indexes))
            .map(|(known, (blob, indexes))| async move {
                let changes: Vec<&Change> = indexes.iter().map(|at| changes[*at]).collect();
                let write = async { self.record(blob, known?, &changes).await };
                let written = before(recording_ends, write).await;
                (indexes, written.unwrap_or_else(|| Err(out_of_time())))
            });
        let mut writes = pin!(writes.buffer_unordered(BLOBS_AT_ONCE));
        while let Some((indexes, recorded)) = writes.next().await {
            for (nth, index) in indexes.iter().enumerate() {
                let accepted = recorded.as_ref().map(|it| it.accepted[nth]);
                results[*index] = accepted.map_err(Clone::clone);
            }
            messages.extend(recorded.ok().and_then(|it| it.message));
        }

        self.backend.send_best_effort(&messages, deadline).await;
        for (change, result) in changes.iter().zip(&results) {
            report(&change.blob, result, metrics);
        }
        results
    }

    async fn read(
        &self,
        blobs: &[BlobId],
        assumes_new: bool,
        deadline: Instant,
    ) -> Vec<ReadResult> {
        if assumes_new {
            return vec![Ok(None)];
        }
        self.backend.read_before(deadline, blobs).await
    }

    async fn record(
        &self,
        blob: &BlobId,
        mut known: Option<StoredRecord>,
        changes: &[&Change],
    ) -> Result<Recorded, TableError> {
        let write = self.backend.update(blob, &mut known, |record, now| {
            let revision = record.revision;
            let accept = |change: &&Change| record.accept(change, &self.policy, now);
            let accepted: Vec<Accepted> = changes.iter().map(accept).collect();
            let message = (record.revision > revision && record.state == State::Pending)
                .then(|| (record.priority(), record.message()));
            Recorded { accepted, message }
        });
        write.await
    }
}

/// Logs and counts the result of one change.
fn report(blob: &BlobId, result: &Result<Accepted, TableError>, metrics: &Metrics) {
    let (service, key) = (blob.service_name.as_str(), blob.key.as_str());
    match result {
        Ok(Accepted {
            outcome, warning, ..
        }) => {
            metrics.count(*outcome);
            let (outcome, warning) = (outcome.as_str(), warning.map(|fault| fault.to_string()));
            tracing::info!(service, key, outcome, warning, "change accepted");
        }
        Err(error) => {
            metrics.count(NotAccepted::Unrecorded);
            tracing::error!(
                service,
                key,
                error = error.to_string(),
                "change not recorded"
            );
        }
    }
}
