//! Submits bulk changes in order, one batch at a time, and no faster than the deployment takes
//! them.

mod counts;
mod interrupt;
mod journal;
mod sender;
mod wait;

pub use counts::SubmitCounts;
pub use interrupt::Interrupt;
pub use journal::{Fingerprint, Journal, Submission, fingerprint};
pub use sender::Sender;

use crate::api::ApiClient;
use crate::exit::Exit;
use crate::terminal::note;
use anyhow::Result;
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::change::{MAX_BYTES, MAX_CHANGES};

/// The option of every command that adds to the bulk queue.
#[derive(clap::Args)]
pub struct QueueArgs {
    /// Pause whenever the deployment's bulk queue holds more messages than this
    #[arg(long, value_name = "MESSAGES", default_value_t = 20_000)]
    pub max_queue: u64,
}

/// The options of `import` and `audit --repair` for submitting rows.
#[derive(clap::Args)]
pub struct SubmitArgs {
    #[command(flatten)]
    queue: QueueArgs,
    /// Start from the first row, instead of resuming an interrupted run
    #[arg(long)]
    pub restart: bool,
    /// Show the deployment's progress, and return once it has no bulk work left
    #[arg(long)]
    pub wait: bool,
}

/// The changes of one `POST /changes`.
#[derive(Default)]
pub struct Batch {
    /// Each change's blob and JSON.
    pub changes: Vec<(BlobId, String)>,
    /// What to add to the journal once every change is recorded.
    pub fingerprints: Vec<Fingerprint>,
    bytes: usize,
}

impl Batch {
    /// Adds a change. Check [`Self::is_full`] after each.
    pub fn push(&mut self, blob: BlobId, document: String) {
        self.bytes += document.len() + 1;
        self.changes.push((blob, document));
    }

    /// Whether the batch should be sent now. It stops at half of the API's size limit, so that the
    /// last row added cannot exceed that limit.
    pub fn is_full(&self) -> bool {
        self.changes.len() == MAX_CHANGES || self.bytes > MAX_BYTES / 2
    }
}

/// Sends the batches of one run, and keeps its counts and its journal.
pub struct Submitter<'a> {
    /// What has been sent, for resuming.
    pub journal: Journal,
    /// The outcomes so far.
    pub counts: SubmitCounts,
    sender: Sender<'a>,
    args: &'a SubmitArgs,
}

impl<'a> Submitter<'a> {
    /// Starts a run. From here on, the first Ctrl-C lets the call under way finish.
    pub fn new(api: &'a ApiClient, args: &'a SubmitArgs, journal: Journal) -> Self {
        Self {
            journal,
            counts: SubmitCounts::default(),
            sender: Sender::new(api, Interrupt::listen()),
            args,
        }
    }

    /// Whether Ctrl-C has been pressed, after which nothing more is sent.
    pub fn is_interrupted(&self) -> bool {
        self.sender.interrupt.is_requested()
    }

    /// Sends a batch as [`Sender::send`] does, and journals it if every change was recorded.
    pub async fn send(&mut self, mut batch: Batch) -> Result<()> {
        let (refused_before, max_queue) = (self.counts.refused, self.args.queue.max_queue);
        (self.sender.send(&mut batch, max_queue, &mut self.counts)).await?;
        if batch.changes.is_empty() && self.counts.refused == refused_before {
            self.journal.add(&batch.fingerprints);
        }
        Ok(())
    }

    /// Ends a run with this result: prints its summary, and waits for the deployment if asked to.
    /// The journal is kept only if the run failed or was interrupted.
    pub async fn finish(mut self, result: Result<()>) -> (SubmitCounts, Result<Exit>) {
        self.counts.interrupted = self.is_interrupted();
        self.counts.summarize();
        let mut exit = result.map(|()| self.counts.exit());
        if exit.is_err() || self.counts.interrupted {
            if self.journal.is_kept() {
                note("Stopped early. Run the same command again to resume.");
            }
            return (self.counts, exit);
        }
        self.journal.discard();
        if self.args.wait {
            let Sender { api, interrupt, .. } = &self.sender;
            let waited = wait::until_synced(api, self.counts.queued, interrupt);
            exit = waited.await.map(|waited| waited.max(self.counts.exit()));
        } else if self.counts.queued > 0 {
            note(
                "The objects are synced in the background. Run `blobsync status` to follow the \
                 progress.",
            );
        }
        (self.counts, exit)
    }
}
