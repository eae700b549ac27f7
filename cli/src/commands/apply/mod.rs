//! `apply` and `revert`: carry out a plan, or undo it, by writing straight to GCS.

mod batches;
mod connections;
mod deployment;
mod pipeline;
mod preview;
mod reporter;
mod resume;
mod totals;

use crate::connection::Connection;
use crate::exit::Exit;
use crate::google;
use crate::submit::{Interrupt, Journal, QueueArgs, Submission};
use crate::terminal::{Bar, Output, note};
use anyhow::Result;
use blobsync_audit::apply::{Direction, Writer};
use blobsync_audit::plan::Plan;
use blobsync_core::model::settings::Settings;
use blobsync_core::traits::storage::Storage;
use deployment::DeploymentClient;
use pipeline::{Pipeline, Task};
use reporter::Reporter;
use resume::Resume;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

/// The arguments of `revert`, which `apply` has too.
#[derive(clap::Args)]
pub struct PlanArgs {
    /// A plan that `blobsync audit` saved
    plan: PathBuf,
    /// Do not ask before writing
    #[arg(long, short)]
    yes: bool,
    /// A fixed limit on each bucket's writes a second. Without it, they start at 500 and double
    /// every 20 minutes
    #[arg(long, value_name = "WRITES", value_parser = rate)]
    rate: Option<NonZeroU32>,
    /// Visit every object, instead of resuming an interrupted run
    #[arg(long)]
    restart: bool,
}

fn rate(text: &str) -> Result<NonZeroU32, &'static str> {
    text.parse()
        .map_err(|_| "give a whole number of writes a second, at least 1")
}

/// The arguments of `apply`.
#[derive(clap::Args)]
pub struct ApplyArgs {
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    queue: QueueArgs,
}

/// Runs `apply`: gives each object the plan's new values, unless it has changed since the audit.
pub async fn apply(
    args: &ApplyArgs,
    connection: &Connection,
    settings: &Settings,
    output: &mut Output,
) -> Result<Exit> {
    let max_queue = args.queue.max_queue;
    carry_out(
        Task::Apply { max_queue },
        &args.plan,
        connection,
        settings,
        output,
    )
    .await
}

/// Runs `revert`: gives each object its old values, unless it has changed since the plan's write.
pub async fn revert(
    args: &PlanArgs,
    connection: &Connection,
    settings: &Settings,
    output: &mut Output,
) -> Result<Exit> {
    carry_out(Task::Revert, args, connection, settings, output).await
}

async fn carry_out(
    task: Task,
    args: &PlanArgs,
    connection: &Connection,
    settings: &Settings,
    output: &mut Output,
) -> Result<Exit> {
    let (direction, mut plan) = (task.direction(), Plan::open(&args.plan)?);
    let deployment = DeploymentClient::find(&plan.header, connection, settings).await?;
    let gcs = google::connect_to_write(settings, connection.instance_credentials).await?;
    let digest = preview::validate_and_show(&mut plan, direction, output)?;
    if direction == Direction::Revert {
        preview::note_earlier_plans(&args.plan);
    }
    if digest.writes > 0 && !args.yes && !preview::is_confirmed(direction)? {
        note("Nothing was changed.");
        return Ok(Exit::Findings);
    }

    if direction == Direction::Revert && deployment.is_some() {
        // Otherwise a later repair would skip the changes that this run withdraws.
        Journal::discard_all(Submission::Repair);
    }
    let interrupt = Interrupt::listen();
    let open_bucket = &|name: &str| -> Arc<dyn Storage> { Arc::new(gcs.bucket(name)) };
    let identity = (
        digest,
        gcs.base_url(),
        deployment.as_ref().map(DeploymentClient::identity),
    );
    let resume = Resume::open(direction, identity);
    let earlier = resume
        .earlier_work(args.restart, &mut plan, open_bucket)
        .await?;
    let mut reporter = Reporter::new(direction, digest.writes, earlier.count(), output);
    let activity = match direction {
        Direction::Apply => "Applied",
        Direction::Revert => "Reverted",
    };
    let bar = Bar::new(activity, Some(reporter.left()));
    let pipeline = Pipeline {
        task,
        writer: Writer {
            direction,
            rate: args.rate,
            most_calls: connections::allowed(reporter.left(), args.rate),
            open_bucket,
            progress: &bar,
        },
        deployment: deployment.as_ref(),
        interrupt: &interrupt,
        resume: &resume,
    };
    let result = pipeline.run(plan, digest, &earlier, &mut reporter).await;
    drop(bar);

    let exit = reporter.finish(result, interrupt.is_requested());
    resume.close(matches!(exit, Ok(Exit::Clean | Exit::Findings)));
    exit
}
