//! Reads a plan into jobs, only as far ahead as a fixed amount of memory allows.

use super::{FinishedWrites, WriteJob};
use crate::plan::{Plan, PlanDigest};
use anyhow::{Result, ensure};
use std::sync::Arc;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::coop::consume_budget;

/// The budget for the jobs that exist at once, each counted as the length of its line.
const MEMORY_BYTES: usize = 16 * 1024 * 1024;
/// The least that a job counts as, which allows 8,192 of them.
const SMALLEST_JOB_BYTES: usize = 2 * 1024;

/// Sends a job for each write that is not in `earlier`, and ends early if `jobs` is closed.
/// `validated` is what [`Plan::validate`] found.
pub async fn feed(
    mut plan: Plan,
    validated: PlanDigest,
    earlier: &FinishedWrites,
    jobs: UnboundedSender<Box<WriteJob>>,
) -> Result<()> {
    let (memory, reached) = (Arc::new(Semaphore::new(MEMORY_BYTES)), earlier.end());
    while let Some(index) = plan.advance()? {
        if jobs.is_closed() {
            return Ok(());
        }
        if earlier.has(index) {
            consume_budget().await;
            continue;
        }
        let bytes = u32::try_from(plan.current_bytes().max(SMALLEST_JOB_BYTES))?;
        let share = memory.clone().acquire_many_owned(bytes).await?;
        let job = WriteJob::new(index, plan.current()?, index < reached, share)?;
        drop(jobs.send(Box::new(job)));
    }
    ensure!(
        plan.digest() == validated,
        "the plan was edited during the run, so some of its lines may have been missed. Run it \
         again with --restart"
    );
    Ok(())
}
