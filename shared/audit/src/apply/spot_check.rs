//! Tests a checkpoint against the objects, since a run on another machine may have undone its work.

use super::{Direction, FinishedWrites, OpenBucket};
use crate::plan::Plan;
use anyhow::Result;
use tokio::task::JoinSet;

const SAMPLES: u64 = 32;

/// Whether any of a sample of the finished objects is back at the values that it had before. The
/// sample starts with the first, which is where another run would have begun.
pub async fn was_undone(
    plan: &mut Plan,
    finished: &FinishedWrites,
    direction: Direction,
    open_bucket: OpenBucket<'_>,
) -> Result<bool> {
    let (step, mut seen) = (finished.count().div_ceil(SAMPLES), 0);
    let mut reads = JoinSet::new();
    while let Some(index) = plan.advance()?.filter(|index| *index < finished.end()) {
        if finished.has(index) && seen % step == 0 {
            let finding = plan.current()?;
            let (storage, key) = (open_bucket(&finding.bucket), finding.key.parse()?);
            reads.spawn(async move {
                let before = match direction {
                    Direction::Apply => &finding.old,
                    Direction::Revert => &finding.new,
                };
                let object = storage.read_metadata_for(&key).await;
                object.is_ok_and(|it| finding.held_by(&it.metadata) == *before)
            });
        }
        seen += u64::from(finished.has(index));
    }
    plan.rewind()?;
    Ok(reads.join_all().await.contains(&true))
}
