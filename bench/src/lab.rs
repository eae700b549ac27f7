//! Starts the stand-ins, and builds commands that can reach only them.

use crate::stand_ins::aws::Aws;
use crate::stand_ins::lambda::Function;
use crate::stand_ins::latency::{Latency, slow_down};
use crate::stand_ins::{dynamodb, tls};
use crate::workload::{Blob, Custom};
use blobsync_core::model::change::Change;
use blobsync_core::model::policy::Policy;
use blobsync_core::model::record::{Record, State};
use blobsync_core::model::services::Services;
use blobsync_core::model::settings::Settings;
use blobsync_tests::gcs::model::Bucket;
use blobsync_tests::google_tokens::{AUDIENCE, Google};
use jiff::Timestamp;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

/// The one bucket.
pub const BUCKET: &str = "bench";
/// The highest `BulkRate` that the template takes, and so its largest batch.
pub const BULK_RATE: usize = 3000;
/// The allocator setting that the template gives the workers.
const WORKER_ALLOCATOR: (&str, &str) = ("MALLOC_MMAP_THRESHOLD_", "8192");
const SERVICES: (&str, &str) = ("BLOBSYNC_SERVICES", "google=bench");
const AWS_KEY: &str = "ASIABENCHMARK0000000";
const AWS_SECRET: &str = "a-secret-that-only-the-stand-ins-ever-see";

/// Where `scripts/bench` has put what the benchmark needs.
#[derive(clap::Args)]
pub struct Folders {
    /// Holds NAME/bootstrap for each program, as `cargo lambda build` leaves them.
    #[arg(long, hide = true)]
    programs: PathBuf,
    /// An interpreter with the packages of scripts/requirements/bench.txt.
    #[arg(long, hide = true)]
    python: PathBuf,
    /// Holds ca.pem, server.pem and server.key, and takes the logs.
    #[arg(long, hide = true)]
    pub scratch: PathBuf,
}

/// The running stand-ins. A measurement fills them with blobs, starts programs against them, and
/// checks the result.
pub struct Lab {
    /// Where the programs and the logs are.
    pub folders: Folders,
    /// DynamoDB and SQS.
    pub aws: Aws,
    /// GCS and Google's token services.
    pub google: Google,
    aws_url: String,
    /// Their HTTPS address.
    pub google_url: String,
    latency: Arc<Mutex<Latency>>,
    rng: fastrand::Rng,
}

impl Lab {
    /// Serves the stand-ins over TLS on loopback.
    pub fn start(folders: Folders) -> io::Result<Self> {
        let (aws, google) = (Aws::default(), Google::start(&[BUCKET]));
        google.trust_aws_key(AWS_KEY, AWS_SECRET);
        let latency = Arc::default();
        let storage = slow_down(google.gcs.routes(), Arc::clone(&latency));
        Ok(Self {
            aws_url: tls::serve(aws.routes(), &folders.scratch)?,
            google_url: tls::serve(storage, &folders.scratch)?,
            folders,
            aws,
            google,
            latency,
            rng: fastrand::Rng::with_seed(1),
        })
    }

    /// Empties the table, the queues, the bucket and the counts, and ends every fault.
    pub fn reset(&self, latency: Latency) {
        drop(std::mem::take(&mut *self.aws.lock()));
        self.set_latency(latency);
        let gcs = &self.google.gcs;
        gcs.with_bucket(BUCKET, |bucket| *bucket = Bucket::default());
        gcs.heal();
        gcs.forget_calls();
    }

    /// Sets the delay that each call gets from now on.
    pub fn set_latency(&self, latency: Latency) {
        self.aws.lock().latency = latency.aws;
        *self.latency.lock().expect("no holder of the lock panicked") = latency;
    }

    /// New blobs, which have no object or record yet.
    pub fn new_blobs(&mut self, count: usize, custom: Custom) -> Vec<Blob> {
        (0..count)
            .map(|_| Blob::new(&mut self.rng, custom))
            .collect()
    }

    /// New blobs, each with an object that needs a write.
    pub fn upload(&mut self, count: usize, custom: Custom) -> Vec<Blob> {
        let blobs = self.new_blobs(count, custom);
        for blob in &blobs {
            self.google.gcs.put(BUCKET, &blob.key, Blob::uploaded());
        }
        blobs
    }

    /// Makes the blobs pending, as the handler would have at `time`, and gives their messages.
    pub fn record(&self, blobs: &[Blob], time: Timestamp) -> Vec<String> {
        let settings = Settings::from_iter([SERVICES]);
        let services = Services::from_settings(&settings).expect("one service");
        let policy = Policy::default();
        let record = |blob: &Blob| {
            let id = format!("google/{}", blob.key).parse().expect("a valid key");
            let mut record = Record::unknown(id, time);
            for change in blob.pending_changes() {
                let json = serde_json::value::to_raw_value(&change).expect("JSON");
                let change = Change::parse(&json, &services, time).expect("a valid change");
                assert_eq!(record.accept(&change, &policy, time).warning, None);
            }
            let message = record.message().encode();
            self.aws.lock().table.insert(record);
            message
        };
        blobs.iter().map(record).collect()
    }

    /// Panics unless each object is right, after exactly one write.
    pub fn check_objects(&self, blobs: &[Blob]) {
        for blob in blobs {
            let object = self.google.gcs.object(BUCKET, &blob.key);
            let found = object.map(|object| (object.fields, object.metageneration));
            assert_eq!(found, Some((blob.synced(), 2)), "{}", blob.key);
        }
    }

    /// Panics unless each blob's record is in this state.
    pub fn check_records(&self, blobs: &[Blob], state: State) {
        for blob in blobs {
            let id = format!("google/{}", blob.key);
            assert_eq!(self.aws.lock().table.record(&id).state, state, "{id}");
        }
    }

    /// An access token that the bucket accepts.
    pub fn storage_token(&self) -> String {
        let mut token = None;
        (self.google.gcs).configure(|behaviour| token.clone_from(&behaviour.required_token));
        token.expect("the bucket asks for a token")
    }

    /// The file that takes every program's output.
    pub fn log(&self) -> PathBuf {
        self.folders.scratch.join("log")
    }

    /// Starts the function with this name.
    pub async fn function(&self, name: &str) -> Function {
        Function::start(self.program(name)).await
    }

    /// The command that runs one of our release binaries.
    pub fn program(&self, name: &str) -> Command {
        let mut command = self.command(self.folders.programs.join(name).join("bootstrap"));
        command.envs((name == "sync-worker").then_some(WORKER_ALLOCATOR));
        command
    }

    /// The command that runs Python in the folder of the alternatives.
    pub fn python(&self) -> Command {
        let mut command = self.command(&self.folders.python);
        command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/python"));
        command
    }

    /// Inherits only `PATH`, so that it finds no real credential or endpoint.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let scratch = &self.folders.scratch;
        let log = || {
            let mut options = File::options();
            let log = options.create(true).append(true).open(self.log());
            log.expect("a writable folder")
        };
        let queues = ["live", "bulk", "dead_letter", "failure"].map(|queue| {
            let name = format!("BLOBSYNC_{}_QUEUE_URL", queue.to_uppercase());
            (name, format!("{}/000000000000/{queue}", self.aws_url))
        });
        let roots = ["BLOBSYNC_CA_FILE", "AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE"];
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", scratch)
            .envs(roots.map(|name| (name, scratch.join("ca.pem"))))
            .envs(queues)
            .envs([
                SERVICES,
                ("BLOBSYNC_TABLE", dynamodb::NAME),
                ("BLOBSYNC_BULK_RATE", &BULK_RATE.to_string()),
                ("BLOBSYNC_LIVE_WORKERS", "50"),
                ("BLOBSYNC_BULK_WORKERS", "2"),
                ("BLOBSYNC_GOOGLE_AUDIENCE", AUDIENCE),
                ("BLOBSYNC_GOOGLE_ENDPOINT", &self.google_url),
                ("AWS_ENDPOINT_URL", &self.aws_url),
                ("AWS_EC2_METADATA_DISABLED", "true"),
                ("AWS_REGION", "us-east-1"),
                ("AWS_ACCESS_KEY_ID", AWS_KEY),
                ("AWS_SECRET_ACCESS_KEY", AWS_SECRET),
                // As long as a role's, since it is signed and sent with every call.
                ("AWS_SESSION_TOKEN", &"x".repeat(900)),
                ("BUCKET", BUCKET),
            ])
            .stdin(Stdio::null())
            .stdout(log())
            .stderr(log());
        command
    }
}

#[test]
fn both_workers_are_deployed_with_the_measured_allocator_setting() {
    let (name, value) = WORKER_ALLOCATOR;
    let setting = format!("{name}: \"{value}\"");
    let template = include_str!("../../template.yaml");
    assert_eq!(template.matches(&setting).count(), 2);
}
