//! Joins the steps of a run with channels:
//!
//! ```text
//! apply:   read the plan ─▶ write ─▶ tell the deployment
//! revert:  read the plan ─▶ withdraw from the deployment ─▶ write
//! ```
//!
//! The reader waits while many jobs exist, so a slow step holds back the others. A step that fails
//! closes its channel, which ends the steps before it.

use super::batches;
use super::deployment::DeploymentClient;
use super::reporter::Reporter;
use super::resume::Resume;
use crate::submit::{Interrupt, Sender};
use crate::terminal::count;
use anyhow::{Context, Result, ensure};
use blobsync_audit::apply::{Direction, FinishedWrites, JobOutcome, WriteJob, Writer, feed};
use blobsync_audit::plan::{Plan, PlanDigest};
use blobsync_core::model::change::MAX_CHANGES;
use blobsync_core::protocol::admin::MAX_PAGE;
use std::cell::Cell;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

/// Which command runs, with the options that only it has.
#[derive(Clone, Copy)]
pub enum Task {
    /// `apply`, which pauses while the bulk queue holds more than `max_queue`.
    Apply { max_queue: u64 },
    /// `revert`.
    Revert,
}

impl Task {
    /// Which values it writes.
    pub fn direction(self) -> Direction {
        match self {
            Self::Apply { .. } => Direction::Apply,
            Self::Revert => Direction::Revert,
        }
    }
}

/// One run of `apply` or `revert`, with what its steps share.
pub struct Pipeline<'a> {
    /// The command.
    pub task: Task,
    /// Writes the objects.
    pub writer: Writer<'a>,
    /// `None` if there is no deployment to tell.
    pub deployment: Option<&'a DeploymentClient>,
    /// Stops the run at Ctrl-C.
    pub interrupt: &'a Interrupt,
    /// Saves the progress.
    pub resume: &'a Resume,
}

impl Pipeline<'_> {
    /// Takes every write that is not in `earlier` through all the steps.
    pub async fn run(
        &self,
        plan: Plan,
        digest: PlanDigest,
        earlier: &FinishedWrites,
        reporter: &mut Reporter<'_>,
    ) -> Result<()> {
        let (to_write, writable) = unbounded_channel();
        let read = async |next| feed(plan, digest, earlier, next).await;
        let (read, written, told) = match (self.deployment, self.task) {
            (None, _) => {
                let write = self.write(writable, None, reporter);
                tokio::join!(read(to_write), write, async { Ok(()) })
            }
            (Some(deployment), Task::Apply { max_queue }) => {
                let (to_send, written) = unbounded_channel();
                tokio::join!(
                    read(to_write),
                    self.write(writable, Some(to_send), reporter),
                    self.send_rows(deployment, written, max_queue),
                )
            }
            (Some(deployment), Task::Revert) => {
                let (to_withdraw, planned) = unbounded_channel();
                tokio::join!(
                    read(to_withdraw),
                    self.write(writable, None, reporter),
                    self.withdraw(deployment, planned, to_write),
                )
            }
        };
        written.and(told).and(read)
    }

    /// Writes the objects. With `to_send`, it passes on each that holds the plan's write.
    async fn write(
        &self,
        jobs: UnboundedReceiver<Box<WriteJob>>,
        to_send: Option<UnboundedSender<(Box<WriteJob>, JobOutcome)>>,
        reporter: &mut Reporter<'_>,
    ) -> Result<()> {
        let stop = async {
            match &to_send {
                Some(next) => tokio::select! {
                    () = next.closed() => {}
                    () = self.interrupt.requested() => {}
                },
                None => self.interrupt.requested().await,
            }
        };
        let finish = |job: Box<WriteJob>, outcome: JobOutcome| {
            reporter.add(&job, &outcome);
            match &to_send {
                Some(next) if outcome.is_written() => drop(next.send((job, outcome))),
                _ => self.checkpoint(&job, &outcome),
            }
        };
        self.writer.run(jobs, stop, finish).await
    }

    async fn send_rows(
        &self,
        deployment: &DeploymentClient,
        written: UnboundedReceiver<(Box<WriteJob>, JobOutcome)>,
        max_queue: u64,
    ) -> Result<()> {
        let sender = Sender::new(&deployment.api, self.interrupt.clone());
        let refused = Cell::new(0);
        let sent = batches::for_each(written, MAX_CHANGES, async |batch| {
            let jobs = batch.iter().map(|(job, _)| &**job);
            match deployment.send_rows(&sender, jobs, max_queue).await? {
                0 => batch
                    .iter()
                    .for_each(|(job, outcome)| self.checkpoint(job, outcome)),
                more => refused.update(|refused| refused + more),
            }
            Ok(())
        });
        (sent.await).context("the deployment has not been told of every written object")?;
        ensure!(
            refused.get() == 0,
            "the deployment refused {} of written objects. Run `blobsync audit` to check those",
            count(refused.get(), "row")
        );
        Ok(())
    }

    async fn withdraw(
        &self,
        deployment: &DeploymentClient,
        planned: UnboundedReceiver<Box<WriteJob>>,
        to_write: UnboundedSender<Box<WriteJob>>,
    ) -> Result<()> {
        let sender = Sender::new(&deployment.api, self.interrupt.clone());
        let withdrawn = batches::for_each(planned, MAX_PAGE.into(), async |mut batch| {
            if deployment.withdraw(&sender, &mut batch).await? {
                for job in batch {
                    drop(to_write.send(job));
                }
            }
            Ok(())
        });
        let failure = "the revert has stopped, since the deployment could not be told of it";
        tokio::select! {
            result = withdrawn => result.context(failure),
            () = to_write.closed() => Ok(()),
        }
    }

    /// Checkpoints a job, unless a later run would have to report it again.
    fn checkpoint(&self, job: &WriteJob, outcome: &JobOutcome) {
        if !job.needs_attention(outcome) {
            self.resume.add(job.index);
        }
    }
}
