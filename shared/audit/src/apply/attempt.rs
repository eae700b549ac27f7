//! One attempt at one object. It makes at most one write, so it takes one turn of the bucket's
//! pace.

use super::failures::describe;
use super::{Direction, JobOutcome, WriteJob};
use crate::fields;
use blobsync_core::model::object::{ObjectVersion, Patch};
use blobsync_core::model::storage_error::StorageError;
use blobsync_core::traits::storage::Storage;

/// How an attempt ended. `Ok(None)` asks for another, with a smaller write.
pub type AttemptResult = Result<Option<JobOutcome>, StorageError>;

/// Tries once to give the job's object the values of this direction.
pub async fn attempt(
    direction: Direction,
    storage: &dyn Storage,
    job: &mut WriteJob,
) -> AttemptResult {
    let attempted = match direction {
        Direction::Apply => apply(storage, job).await,
        Direction::Revert => revert(storage, job).await.map(Some),
    };
    match attempted {
        Err(StorageError::ObjectMissing) => Ok(Some(JobOutcome::Gone)),
        other => other,
    }
}

/// Writes on the plan's preconditions and never on later ones, so that it cannot undo a later
/// write.
async fn apply(storage: &dyn Storage, job: &mut WriteJob) -> AttemptResult {
    if job.is_unsettled
        && let Some(outcome) = read_outcome(storage, job).await?
    {
        return Ok(Some(outcome));
    }
    let mut patch = fields::patch(&job.finding.old, &job.finding.new);
    if job.refusal.is_some() {
        patch = patch.safety_headers();
    }
    let written = storage.update_metadata_for(&job.key, &patch, planned_version(job));
    match written.await {
        Ok(()) => {
            let refusal = job.refusal.take();
            Ok(Some(refusal.map_or(
                JobOutcome::Written,
                JobOutcome::SafetyHeadersOnly,
            )))
        }
        Err(error @ StorageError::Conflict(_)) => {
            job.is_unsettled = true;
            read_outcome(storage, job).await?.map(Some).ok_or(error)
        }
        Err(error) if error.may_be_due_to_content() && can_be_reduced(&patch) => {
            job.refusal = Some(describe(&error));
            Ok(None)
        }
        Err(error) => {
            job.is_unsettled = true;
            Err(error)
        }
    }
}

/// Reads the object to learn what became of it. `None` if it is still at the plan's version.
async fn read_outcome(storage: &dyn Storage, job: &mut WriteJob) -> AttemptResult {
    let object = storage.read_metadata_for(&job.key).await?;
    let (finding, held) = (&job.finding, job.finding.held_by(&object.metadata));
    if object.version == planned_version(job) {
        return Ok(None);
    }
    Ok(Some(if object.version.generation != finding.generation {
        JobOutcome::Changed
    } else if held == finding.new {
        JobOutcome::AlreadyDone
    } else if held != finding.old && held == finding.with_safety_headers() {
        let refusal = job.refusal.take();
        JobOutcome::SafetyHeadersOnly(
            refusal.unwrap_or_else(|| "an earlier run could write no more than that".into()),
        )
    } else {
        JobOutcome::Changed
    }))
}

/// Puts back all of the old values or none: an old type may be unsafe beside a disposition that
/// someone has chosen since.
async fn revert(storage: &dyn Storage, job: &WriteJob) -> Result<JobOutcome, StorageError> {
    let object = storage.read_metadata_for(&job.key).await?;
    let (finding, held) = (&job.finding, job.finding.held_by(&object.metadata));
    let outcome = if object.version.generation != finding.generation {
        JobOutcome::Changed
    } else if held == finding.old {
        JobOutcome::AlreadyDone
    } else if held == finding.new || held == finding.with_safety_headers() {
        JobOutcome::Written
    } else {
        JobOutcome::Changed
    };
    if outcome == JobOutcome::Written || (outcome == JobOutcome::AlreadyDone && job.is_unsettled) {
        let patch = fields::patch(&held, &finding.old);
        (storage.update_metadata_for(&job.key, &patch, object.version)).await?;
    }
    Ok(outcome)
}

fn planned_version(job: &WriteJob) -> ObjectVersion {
    ObjectVersion {
        generation: job.finding.generation,
        metageneration: job.finding.metageneration,
    }
}

/// Whether the patch has a safety header to write, and something else to leave out.
fn can_be_reduced(patch: &Patch) -> bool {
    let headers = patch.clone().safety_headers();
    headers != *patch && headers != Patch::default()
}
