//! The `blobsync` command, run as a user runs it: on the local stack, or on a scripted API where a
//! test needs faults that the stack does not have.

mod apply;
mod audit;
mod blobs;
mod buckets;
mod counts;
mod credentials;
mod doctor;
mod exports;
mod import;
mod listing;
mod old_exports;
mod plan_file;
mod planned;
mod put;
mod races;
mod report;
mod resume;
mod retry;
mod revert;
mod scripted_api;
mod status;
mod terminal;
mod totals;
mod watching;

use blobsync_tests::gcs::{Fields, StandIn};
use blobsync_tests::stack::{Stack, binaries, root};
use blobsync_tests::waiting::{PATIENCE, eventually};
use serde_json::Value;
use std::collections::HashMap;
use std::process::{Output, Stdio};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

const BUCKET: &str = "blobsync-dev";

/// A user with an empty home directory, and only these variables.
struct User {
    home: TempDir,
    variables: HashMap<String, String>,
}

/// The exit status and the output of one run of the command.
#[derive(Debug)]
struct CommandOutput {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl User {
    fn at(url: &str) -> Self {
        let user = Self {
            home: TempDir::new().unwrap(),
            variables: HashMap::new(),
        };
        user.with("BLOBSYNC_URL", url)
    }

    /// A user with the stack's URL and AWS keys, but no address of its table, queues or bucket.
    fn of(stack: &Stack) -> Self {
        let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"];
        let add = |user: Self, name| user.with(name, &stack.exports()[name]);
        names.into_iter().fold(Self::at(stack.url()), add)
    }

    fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    fn listing(self, gcs: &StandIn) -> Self {
        self.with("STORAGE_EMULATOR_HOST", gcs.url())
    }

    fn save(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(binaries().join("blobsync"));
        command.args(args).env_clear().envs(&self.variables);
        command
            .env("HOME", self.home.path())
            .current_dir(self.home.path());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.kill_on_drop(true);
        command
    }

    /// Runs the command with `words`, split at spaces, as its arguments.
    async fn run(&self, words: &str) -> CommandOutput {
        self.run_with(&words.split(' ').collect::<Vec<_>>(), b"")
            .await
    }

    async fn run_with(&self, args: &[&str], input: &[u8]) -> CommandOutput {
        let mut child = self.command(args).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let feed = async move { stdin.write_all(input).await.unwrap() };
        let both = async { tokio::join!(feed, child.wait_with_output()).1 };
        let output = tokio::time::timeout(PATIENCE, both).await;
        output.unwrap().unwrap().into()
    }

    /// Presses Ctrl-C once the command says that it waits for the bulk queue.
    async fn interrupt(&self, words: &str) -> CommandOutput {
        let mut child = self.command(&words.split(' ').collect::<Vec<_>>());
        let mut child = child.stdout(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut stderr = String::new();
        let mut next = async || tokio::time::timeout(PATIENCE, lines.next_line()).await;
        while let Some(line) = next().await.unwrap().unwrap() {
            if line.starts_with("The bulk queue holds") {
                let signal = format!("kill -INT {}", child.id().unwrap());
                let sent = Command::new("sh").args(["-c", &signal]).status().await;
                assert!(sent.unwrap().success());
            }
            stderr = stderr + &line + "\n";
        }
        let run = CommandOutput::from(child.wait_with_output().await.unwrap());
        CommandOutput { stderr, ..run }
    }

    async fn until_nothing_is_pending(&self) {
        let is_idle = async || self.run("status --json").await.json()["pending"][0].is_null();
        eventually("no pending blob", is_idle).await;
    }
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl CommandOutput {
    #[track_caller]
    fn exits(&self, status: i32) -> &Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self
    }

    /// Asserts that standard output contains `words`. Any run of whitespace counts as one space.
    #[track_caller]
    fn prints(&self, words: &str) -> &Self {
        let printed = self.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(printed.contains(words), "no {words:?} in {self:#?}");
        self
    }

    /// Asserts that standard error contains `words`.
    #[track_caller]
    fn says(&self, words: &str) -> &Self {
        assert!(self.stderr.contains(words), "no {words:?} in {self:#?}");
        self
    }

    fn lines(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap();
        self.stdout.lines().map(parse).collect()
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:#?}"))
    }
}

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(root().join("tests/cases/exports").join(name)).unwrap()
}

/// The time of the rows from [`pages`].
const EXPORTED: &str = "2021-01-01T00:00:00Z";

/// An export of pages with these keys.
fn pages(keys: impl IntoIterator<Item = String>) -> String {
    let row = |key| format!("{key},page.html,text/html,,{EXPORTED}\n");
    let rows: Vec<String> = keys.into_iter().map(row).collect();
    "key,filename,content_type,metadata,changed_at\n".to_owned() + &rows.concat()
}

/// Creates an object that is older than [`EXPORTED`].
fn upload(gcs: &StandIn, key: &str, fields: Fields) {
    gcs.put_at(BUCKET, key, fields, "2020-01-01T00:00:00Z".parse().unwrap());
}

fn upload_page(gcs: &StandIn, key: &str) {
    upload(gcs, key, Fields::of_type("text/html"));
}

fn numbered(count: usize) -> impl Iterator<Item = String> + Clone {
    (0..count).map(|number| format!("k{number:05}"))
}
