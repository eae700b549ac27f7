//! The command line. The doc comments on arguments, here and in each command, are the help text.

use crate::commands::{
    ApplyArgs, AuditArgs, ChangeArgs, ImportArgs, PlanArgs, PutArgs, RetryArgs, ScanArgs,
    StatusArgs,
};
use crate::connection::Connection;
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Audits and repairs the metadata of objects in Google Cloud Storage, and shows why a blob is not
/// synced
#[derive(Parser)]
#[command(
    name = "blobsync",
    version,
    after_help = "\
Examples:
  blobsync audit --bucket uploads --plan fix.jsonl
  blobsync apply fix.jsonl            Repair what the audit found
  blobsync revert fix.jsonl           Undo that

With a deployment:
  export BLOBSYNC_URL=https://abc123.execute-api.eu-west-1.amazonaws.com
  blobsync doctor                     Check that everything is set up
  blobsync audit --repair             Have the deployment repair what an audit finds
  blobsync status 7k2m9x4q            See why one blob is not synced

Exit status: 0 when clean, 1 on findings, 2 on an error or a bad row, 130 after Ctrl-C."
)]
pub struct Args {
    /// The subcommand, with its own arguments.
    #[command(subcommand)]
    pub command: Command,
    /// Print JSON, one document a line, in place of tables
    #[arg(long, global = true, help_heading = "Options of every command")]
    pub json: bool,
    /// Where the deployment is.
    #[command(flatten)]
    pub connection: Connection,
}

impl Args {
    /// Parses the process's arguments, or exits with the help or an error.
    pub fn read() -> Self {
        let matches = Self::command().get_matches();
        let mut args = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        args.connection.has_url_option =
            matches.value_source("url") == Some(ValueSource::CommandLine);
        args
    }
}

/// The subcommands.
#[derive(Subcommand)]
pub enum Command {
    /// Find the objects that a browser could run or that differ from an export, and plan their
    /// repair
    #[command(after_help = "\
Examples:
  blobsync audit --bucket uploads
  blobsync audit --bucket uploads --all --prefix logos/
  blobsync audit --bucket uploads blobs.csv --as-of 2026-11-05T09:30:00Z --plan fix.jsonl --report fix.html
  blobsync audit blobs.csv --as-of 2026-11-05T09:30:00Z --repair --wait")]
    Audit(AuditArgs),
    /// Write a plan's new values to its objects, with your own Google credentials
    #[command(after_help = "\
Examples:
  blobsync audit --bucket uploads --plan fix.jsonl
  blobsync apply fix.jsonl
  blobsync apply fix.jsonl --yes --rate 200

An object that has changed since the audit is skipped. After any interruption, run it again.")]
    Apply(ApplyArgs),
    /// Put back the values that `apply` or `audit --repair` replaced
    #[command(after_help = "\
Example:
  blobsync revert fix.jsonl

An object that someone has changed since is skipped. After any interruption, run it again.")]
    Revert(PlanArgs),
    /// Send every row of an export to blobsync, so that each blob gets a record and is synced
    #[command(after_help = "\
Examples:
  blobsync import blobs.csv --dry-run
  blobsync import blobs.csv --as-of 2026-11-05T09:30:00Z")]
    Import(ImportArgs),
    /// Set one blob's file name, type and other metadata, and sync its object
    #[command(after_help = "\
Examples:
  blobsync put 7k2m9x4q --filename report.pdf --content-type application/pdf --wait
  blobsync put 7k2m9x4q --filename a.png --content-type image/png --custom tenant=acme
  blobsync put 7k2m9x4q --filename b.png --content-type image/png --keep-custom")]
    Put(PutArgs),
    /// Record that a blob is gone. Its pending work is dropped, and its object is not deleted
    #[command(after_help = "\
Example:
  blobsync delete 7k2m9x4q")]
    Delete(ChangeArgs),
    /// Compare one blob with its object, or count and list the blobs that are not synced
    #[command(after_help = "\
Examples:
  blobsync status
  blobsync status 7k2m9x4q --json")]
    Status(StatusArgs),
    /// Sync blobs again now, with their fields unchanged, and clear their dead-lettered messages
    #[command(after_help = "\
Examples:
  blobsync retry 7k2m9x4q
  blobsync retry --cause denied
  blobsync retry --all")]
    Retry(RetryArgs),
    /// Have the deployment list its buckets now, to find uploads that nobody reported
    #[command(after_help = "\
Example:
  blobsync scan --wait")]
    Scan(ScanArgs),
    /// Check a file of rules, and name the line of any fault
    #[command(after_help = "\
Example:
  blobsync rules rules.toml")]
    Rules {
        /// A TOML file of rules by bucket and prefix
        file: std::path::PathBuf,
    },
    /// Check the URL, your AWS permissions, the Lambda quota and the worker's access to each bucket
    #[command(after_help = "\
Example:
  AWS_PROFILE=production blobsync doctor")]
    Doctor,
    /// Print a shell's completion script
    #[command(after_help = "\
Example:
  blobsync completions bash > ~/.local/share/bash-completion/completions/blobsync")]
    Completions { shell: clap_complete::Shell },
}
