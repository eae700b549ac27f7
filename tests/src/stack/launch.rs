//! Starting and stopping `scripts/dev`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, thread};

use tempfile::TempDir;

use super::{Function, Stack, binaries, root};

/// The choices for a [`Stack`], which are those of `scripts/dev`.
#[derive(Default)]
#[must_use]
pub struct Builder {
    storage: String,
    arguments: Vec<String>,
    google_key: Option<String>,
}

impl Builder {
    /// Sets `STORAGE_EMULATOR_HOST`, with which the worker uses no credentials.
    pub fn storage(mut self, url: impl Into<String>) -> Self {
        self.storage = url.into();
        self
    }

    /// Replaces Google's endpoints with this server. The worker authenticates to it with
    /// [`Self::google_key`], or with the `GoogleAudience` parameter.
    pub fn google_endpoint(self, url: impl AsRef<str>) -> Self {
        self.env("BLOBSYNC_GOOGLE_ENDPOINT", url)
    }

    /// Stores the text as the secret `google-key`, and gives the template its ARN.
    pub fn google_key(mut self, text: impl Into<String>) -> Self {
        self.google_key = Some(text.into());
        self
    }

    /// Sets a parameter of `template.yaml`. `Services` is `google=blobsync-dev` unless set.
    pub fn parameter(self, name: &str, value: impl AsRef<str>) -> Self {
        self.argument(format!("--parameter={name}={}", value.as_ref()))
    }

    /// Sets an environment variable of every function, overriding the template's.
    pub fn env(self, name: &str, value: impl AsRef<str>) -> Self {
        self.argument(format!("--env={name}={}", value.as_ref()))
    }

    /// Gives the functions the rules in this file.
    pub fn rules(self, file: &Path) -> Self {
        self.argument(format!("--rules={}", file.display()))
    }

    /// Keeps IAM authentication on the API.
    pub fn signed(self) -> Self {
        self.argument("--signed".into())
    }

    fn argument(mut self, argument: String) -> Self {
        self.arguments.push(argument);
        self
    }

    /// Starts the stack and waits until it is ready. Panics with its errors if it cannot start.
    pub async fn start(self) -> Stack {
        let launching = tokio::task::spawn_blocking(move || self.launch());
        Stack::new(launching.await.expect("the stack did not start"))
    }

    fn launch(self) -> DevScript {
        let directory = TempDir::with_prefix("blobsync-test-").expect("a temporary directory");
        let errors = directory.path().join("errors");
        let mut command = Command::new(root().join("scripts/dev"));
        command
            .args(["--until-stdin-closes", "--record"])
            .args(self.arguments)
            .args([Path::new("--dir"), directory.path()])
            .args([Path::new("--binaries"), binaries()])
            .env("STORAGE_EMULATOR_HOST", self.storage)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&errors).expect("a file for errors"));
        if let Some(key) = self.google_key {
            let file = directory.path().join("google-key");
            fs::write(&file, key).expect("a file for the key");
            command.arg("--google-key").arg(file);
        }
        let child = command.spawn().expect("scripts/dev");
        let mut dev = DevScript { child, directory };

        let mut ready = String::new();
        let stdout = dev.child.stdout.as_mut().expect("piped");
        BufReader::new(stdout).read_line(&mut ready).expect("text");
        let errors = fs::read_to_string(errors).unwrap_or_default();
        assert!(!ready.is_empty(), "{errors}");
        dev
    }
}

/// A running `scripts/dev`. It stops when its stdin closes, which happens even if the test is
/// killed.
pub(super) struct DevScript {
    child: Child,
    directory: TempDir,
}

impl DevScript {
    /// The path of a file in the stack's temporary directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// The complete lines of a file in that directory. A last line still being written is left out.
    pub fn lines(&self, name: &str) -> Vec<String> {
        let bytes = fs::read(self.path(name)).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let whole = text.rsplit_once('\n').map_or("", |(whole, _)| whole);
        whole.lines().map(str::to_owned).collect()
    }
}

impl Drop for DevScript {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        self.child.wait().ok();
        if thread::panicking() {
            for name in Function::ALL.map(Function::binary) {
                let lines = self.lines(&format!("logs/{name}.log"));
                let last = lines[lines.len().saturating_sub(20)..].join("\n");
                eprintln!("--- the end of {name}'s log\n{last}");
            }
        }
        // scripts/test replays the requests of every stack against moto.
        if let Some(kept) = env::var_os("BLOBSYNC_KEEP_REQUESTS") {
            let name = self.directory.path().file_name().unwrap_or_default();
            let copy = Path::new(&kept).join(name).with_extension("jsonl");
            if let Err(error) = fs::copy(self.path("requests.jsonl"), copy) {
                assert!(thread::panicking(), "could not keep the requests: {error}");
            }
        }
    }
}
