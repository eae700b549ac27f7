//! The `blobsync` command. It writes only through the API, and `docs/cli.md` is its manual.

mod api;
mod args;
mod audit;
mod backoff;
mod commands;
mod export;
mod submit;
mod terminal;

use anyhow::Result;
use api::Api;
use args::{Args, Command};
use blobsync::settings::Settings;
use clap::{CommandFactory, Parser};
use std::process::ExitCode;
use terminal::Output;

/// An audit allocates for each field of millions of rows.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The exit status. Of two, the greater stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Clean = 0,
    Findings = 1,
    Error = 2,
    /// What a shell reports for a process that Ctrl-C ended.
    Interrupted = 130,
}

impl Verdict {
    fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::Clean }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    let mut output = Output::new(args.json);
    let verdict = run(args, &mut output).await;
    let flushed = output.flush();
    let verdict = verdict.and_then(|verdict| flushed.map(|()| verdict));
    let verdict = verdict.unwrap_or_else(|error| {
        terminal::note(format!("error: {error:#}"));
        Verdict::Error
    });
    ExitCode::from(verdict as u8)
}

async fn run(args: Args, output: &mut Output) -> Result<Verdict> {
    let settings = Settings::from_env();
    let connection = &args.connection;
    let connect = async || Api::connect(connection, &settings).await;
    match &args.command {
        Command::Audit(audit) => {
            audit::run(&connect().await?, audit, connection, &settings, output).await
        }
        Command::Import(import) => commands::import(&connect().await?, import, output).await,
        Command::Put(put) => commands::put(&connect().await?, put, output).await,
        Command::Delete(delete) => commands::delete(&connect().await?, delete, output).await,
        Command::Status(status) => commands::status(&connect().await?, status, output).await,
        Command::Retry(retry) => commands::retry(&connect().await?, retry, output).await,
        Command::Doctor => commands::doctor(connect().await, output).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Args::command(), "blobsync", &mut script);
            output.line(String::from_utf8_lossy(&script).trim_end())?;
            Ok(Verdict::Clean)
        }
    }
}
