//! One pass through the protocol, from a record that was just read (step 1).
//!
//! The precondition is taken (step 2) before the state is (step 4). A write that lands late can
//! therefore only meet the object that it saw, never one that holds a newer state. That is why no
//! retry happens here: a claimed state must never be sent with a later precondition.

use super::SyncJob;
use crate::model::object::{ObjectVersion, Patch};
use crate::model::record::{Attempt, Cause, Decision, Purpose, State};
use crate::model::storage_error::StorageError;
use crate::protocol::metrics::{Outcome, SyncOutcome, Timer};
use crate::protocol::watch;
use crate::traits::table::{StoredRecord, TableError};
use tokio::sync::SemaphorePermit;

/// How an attempt ended.
pub(super) enum AttemptOutcome {
    /// It succeeded or failed, and the record says which.
    Finished,
    /// The record changed before anything was written.
    RecordChanged,
    /// The object changed between the read and the write.
    ObjectChanged,
}

/// What one attempt has decided, on the newest record.
struct Decided {
    decision: Decision,
    /// Whether it took the lease and must write. If not, the record is already marked.
    must_write: bool,
    pending_since: jiff::Timestamp,
}

/// What came of writing a patch.
enum WriteOutcome {
    /// All of it was written.
    Complete,
    /// It was refused with this error, and then the type and the disposition were written alone.
    SafetyHeadersOnly(StorageError),
    /// No write is known to have succeeded, though one may still land.
    Failed(StorageError),
}

impl SyncJob<'_> {
    /// Runs steps 2 to 6 of `docs/architecture.md`. With `may_restart`, a conflict is left for the
    /// caller to retry at once, and is not counted as a failure.
    pub async fn attempt(
        self,
        known: &mut Option<StoredRecord>,
        object_permit: SemaphorePermit<'_>,
        may_restart: bool,
    ) -> Result<AttemptOutcome, TableError> {
        let Some(StoredRecord { record: read, .. }) = known.as_ref() else {
            return Ok(AttemptOutcome::RecordChanged);
        };
        let token = self.worker.backend.host.random();

        // Step 2: get the object.
        let object = match self
            .worker
            .storages
            .read_metadata(self.blob(), self.metrics)
            .await
        {
            Ok(object) => object,
            Err(error) => {
                drop(object_permit);
                return self.fail(read.attempt(token), known, &error, false).await;
            }
        };

        let (revision, was_settled) = (read.revision, !read.unsettled);
        // If another worker records a different generation meanwhile, the object just read may have
        // been replaced. It is then read again, so as not to overwrite what that worker recorded.
        let recorded = read.recorded_generations();
        let is_other =
            |it: &u64| *it != object.version.generation && !recorded.contains(&Some(*it));
        let policy = self.worker.policy.for_blob(self.blob());
        let decide = self.update(known, |record, now| {
            let may_be_replaced = record.recorded_generations().iter().flatten().any(is_other);
            if record.state != State::Pending
                || may_be_replaced
                || record.wait_for_change(&object, now)
            {
                return None;
            }
            let mut next = record.clone();
            let decision = next.decide(token, &object, policy);
            // Step 3: if the object matches, skip the write. An unsettled blob is written anyway,
            // so that an earlier write that is still in flight fails its precondition.
            let may_skip = next.revision == revision && was_settled && !next.unsettled;
            let must_write = !may_skip || decision.patch.changes(&object.metadata);
            if must_write {
                // Step 4: claim the lease, and with it the newest state.
                next.claim(token, now).then_some(())?;
            } else {
                next.mark_synced(decision.attempt, decision.served(), now);
            }
            let pending_since = std::mem::replace(record, next).since;
            Some(Decided {
                decision,
                must_write,
                pending_since,
            })
        });
        let Some(decided) = decide.await? else {
            return Ok(AttemptOutcome::RecordChanged);
        };
        drop((object.metadata, object_permit));
        let (decision, attempt) = (&decided.decision, decided.decision.attempt);
        if decision.has_fallen_back {
            let (service, key) = (self.blob().service_name.as_str(), self.blob().key.as_str());
            tracing::info!(service, key, "object changed since the export");
        }
        let outcome = match decision.purpose {
            Purpose::Guard => SyncOutcome::Guarded,
            Purpose::Report => {
                watch::log_unsafe_upload(&self.worker.backend, self.blob()).await;
                SyncOutcome::Reported
            }
            _ if decided.must_write => SyncOutcome::Written,
            Purpose::Nothing => SyncOutcome::Skipped,
            Purpose::Blob(_) => SyncOutcome::Matched,
        };
        if !decided.must_write {
            return Ok(self.succeed(outcome, &decided, known.as_ref()));
        }

        // Steps 5 and 6: write, and mark what came of it.
        match self.write(&decision.patch, object.version).await {
            WriteOutcome::Complete => {
                let mark = self.update(known, |record, now| {
                    if record.settle(token, now) {
                        record.mark_synced(attempt, decision.served(), now);
                    }
                });
                mark.await?;
                Ok(self.succeed(outcome, &decided, known.as_ref()))
            }
            WriteOutcome::Failed(StorageError::Conflict(_)) if may_restart => {
                self.update(known, |record, now| record.release(token, now))
                    .await?;
                Ok(AttemptOutcome::ObjectChanged)
            }
            WriteOutcome::Failed(error) => self.fail(attempt, known, &error, false).await,
            WriteOutcome::SafetyHeadersOnly(error) => self.fail(attempt, known, &error, true).await,
        }
    }

    /// Writes the patch. If its content may be why it is refused, writes just the safety headers.
    async fn write(self, patch: &Patch, version: ObjectVersion) -> WriteOutcome {
        let (storages, blob) = (&self.worker.storages, self.blob());
        let rejection = match storages
            .update_metadata(blob, patch, version, self.metrics)
            .await
        {
            Ok(()) => return WriteOutcome::Complete,
            Err(error) if error.may_be_due_to_content() => error,
            Err(error) => return WriteOutcome::Failed(error),
        };
        let headers = patch.clone().safety_headers();
        match storages
            .update_metadata(blob, &headers, version, self.metrics)
            .await
        {
            Ok(()) => WriteOutcome::SafetyHeadersOnly(rejection),
            Err(error) => WriteOutcome::Failed(error),
        }
    }

    /// Reports a sync in the metrics, or a failure if the blob's custom metadata is invalid.
    fn succeed(
        self,
        outcome: SyncOutcome,
        decided: &Decided,
        known: Option<&StoredRecord>,
    ) -> AttemptOutcome {
        let lag = self
            .worker
            .backend
            .host
            .now()
            .duration_since(decided.pending_since);
        self.metrics
            .time(Timer::SyncLag, lag.try_into().unwrap_or_default());
        let failure = known
            .filter(|stored| stored.record.revision == decided.decision.attempt.revision)
            .and_then(|stored| stored.record.progress.last_error.as_ref());
        match failure.filter(|failure| failure.cause == Cause::InvalidCustom) {
            Some(failure) => self.report(SyncOutcome::Failed, failure.cause, &failure.message, 1),
            None => self.metrics.count(outcome),
        }
        AttemptOutcome::Finished
    }

    /// Releases the lease, and records and reports a failure. `settled` says that a write of this
    /// attempt did succeed, so no earlier one can still land.
    async fn fail(
        self,
        attempt: Attempt,
        known: &mut Option<StoredRecord>,
        error: &StorageError,
        settled: bool,
    ) -> Result<AttemptOutcome, TableError> {
        let mark = self.update(known, |record, now| {
            if settled {
                record.settle(attempt.token, now);
                record.confirm_in_part(attempt);
            } else {
                record.release(attempt.token, now);
            }
            record.mark_failed(attempt, error, self.delivery, now);
            let outcome = match record.state {
                _ if record.revision != attempt.revision => SyncOutcome::Discarded,
                State::Synced | State::Deleted | State::Guarded => SyncOutcome::Discarded,
                State::Pending => SyncOutcome::Retrying,
                State::Failed => SyncOutcome::Failed,
                State::Missing => SyncOutcome::Missing,
            };
            (outcome, record.progress.attempts)
        });
        let (outcome, attempts) = mark.await?;
        self.report(outcome, error.into(), &error.for_log(), attempts);
        Ok(AttemptOutcome::Finished)
    }

    fn report(self, outcome: SyncOutcome, cause: Cause, error: &str, attempts: u32) {
        let (service, key) = (self.blob().service_name.as_str(), self.blob().key.as_str());
        let cause = cause.as_str();
        tracing::warn!(
            service,
            key,
            outcome = outcome.name(),
            cause,
            error,
            attempts,
            "sync failed"
        );
        self.metrics.count(outcome);
    }
}
