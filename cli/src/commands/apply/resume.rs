//! Keeps a run's checkpoint in the state directory. If that fails, the run goes on without one.

use crate::state;
use crate::terminal::note;
use anyhow::Result;
use blobsync_audit::apply::{Checkpoint, Direction, FinishedWrites, OpenBucket, was_undone};
use blobsync_audit::plan::Plan;
use std::cell::RefCell;
use std::hash::Hash;
use std::io;

/// With fewer finished writes than this, visiting them again takes only a moment.
const WORTH_RESUMING: u64 = 1000;

/// The checkpoint of this run, if it can be kept.
pub struct Resume {
    direction: Direction,
    checkpoint: RefCell<Option<Checkpoint>>,
}

impl Resume {
    /// Opens the checkpoint for this plan, endpoint and deployment.
    pub fn open(direction: Direction, identity: impl Hash) -> Self {
        let opened = state::directory().and_then(|it| Checkpoint::open(&it, direction, identity));
        Self {
            direction,
            checkpoint: opened.inspect_err(warn).ok().into(),
        }
    }

    /// The writes that an interrupted run finished, and that this one can skip.
    pub async fn earlier_work(
        &self,
        restart: bool,
        plan: &mut Plan,
        open_bucket: OpenBucket<'_>,
    ) -> Result<FinishedWrites> {
        let saved = (self.checkpoint.borrow().as_ref()).map(|it| it.finished().clone());
        if let Some(saved) = saved.filter(|it| !restart && it.count() >= WORTH_RESUMING)
            && !was_undone(plan, &saved, self.direction, open_bucket).await?
        {
            return Ok(saved);
        }
        self.update(Checkpoint::clear);
        Ok(FinishedWrites::default())
    }

    /// Notes a write that a later run can skip.
    pub fn add(&self, index: u64) {
        self.update(|checkpoint| checkpoint.add(index));
    }

    /// Saves the checkpoint for the next run, or deletes it if there is nothing left for one to do.
    pub fn close(self, is_complete: bool) {
        self.update(|checkpoint| {
            if is_complete || checkpoint.finished().count() < WORTH_RESUMING {
                checkpoint.discard()
            } else {
                checkpoint.save()
            }
        });
    }

    fn update(&self, change: impl FnOnce(&mut Checkpoint) -> io::Result<()>) {
        let mut checkpoint = self.checkpoint.borrow_mut();
        checkpoint.take_if(|it| change(it).inspect_err(warn).is_err());
    }
}

fn warn(error: &io::Error) {
    note(format!(
        "This run's progress cannot be saved ({error}), so after an interruption it starts \
         from the first object. Set XDG_STATE_HOME to a directory that you can write to."
    ));
}
