//! Starts the alternatives: gcloud, rclone, and the programs in `bench/python` and `bench/rails`.

use crate::lab::{BUCKET, Lab};
use crate::process::Process;
use crate::stand_ins::lambda::Function;
use crate::workload::Blob;
use serde_json::Value;
use std::fs;
use std::process::Command;

/// Starts the Python worker as a Lambda function, with this many threads.
pub async fn python_worker(lab: &Lab, threads: usize) -> Function {
    let mut command = lab.python();
    command.args(["-m", "awslambdaric", "worker.handler"]);
    command.env("THREADS", threads.to_string());
    Function::start(command).await
}

/// A script that reads `input` from the scratch folder.
pub fn python_script(lab: &Lab, script: &str, input: &str, threads: usize) -> Command {
    let mut command = lab.python();
    command.arg(script).arg(lab.folders.scratch.join(input));
    command.arg(threads.to_string());
    command
}

/// Builds a `gcloud storage objects` command that uses one process, and only loopback endpoints.
pub fn gcloud(lab: &Lab, arguments: &[&str]) -> Command {
    (lab.google.gcs).configure(|behaviour| behaviour.required_token = None);
    let mut command = lab.command("gcloud");
    let stand_in = lab.google.gcs.url().trim_start_matches("http://");
    command.args(["storage", "objects"]).args(arguments).envs([
        (
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE",
            &*format!("{}/storage/v1/", lab.google_url),
        ),
        ("CLOUDSDK_AUTH_DISABLE_CREDENTIALS", "true"),
        ("CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK", "true"),
        ("CLOUDSDK_CORE_CHECK_GCE_METADATA", "false"),
        ("CLOUDSDK_CORE_DISABLE_FILE_LOGGING", "true"),
        ("CLOUDSDK_CORE_DISABLE_USAGE_REPORTING", "true"),
        ("CLOUDSDK_METRICS_ENVIRONMENT", "bench"),
        ("CLOUDSDK_STORAGE_PROCESS_COUNT", "1"),
        ("GCE_METADATA_HOST", stand_in),
        ("GCE_METADATA_ROOT", stand_in),
    ]);
    command.env(
        "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
        lab.folders.scratch.join("ca.pem"),
    );
    command
}

/// Builds an `rclone lsjson` command that lists the whole bucket without credentials.
pub fn rclone_listing(lab: &Lab) -> Command {
    (lab.google.gcs).configure(|behaviour| behaviour.required_token = None);
    let mut command = lab.command("rclone");
    command.args([
        "lsjson",
        "--recursive",
        "--fast-list",
        "--files-only",
        "--gcs-anonymous",
    ]);
    command.arg(format!("--gcs-endpoint={}/storage/v1/", lab.google_url));
    command
        .arg("--ca-cert")
        .arg(lab.folders.scratch.join("ca.pem"));
    command.arg(format!(":gcs:{BUCKET}"));
    command
}

/// A running Sidekiq process, with its own Redis.
pub struct Sidekiq {
    /// The Sidekiq process, which is the one measured.
    pub process: Process,
    _redis: Process,
}

impl Sidekiq {
    /// Starts with a row and a job waiting for each blob.
    pub async fn start(lab: &Lab, threads: usize, blobs: &[Blob]) -> Self {
        let scratch = &lab.folders.scratch;
        let socket = scratch.join("redis");
        let mut redis = lab.command("redis-server");
        redis.args(["--port", "0", "--save", "", "--unixsocket"]);
        let redis = Process::on_this_core(redis.arg(&socket).current_dir(scratch));

        let rows = scratch.join("rows.json");
        let changes: Value = blobs.iter().map(Blob::change).collect();
        fs::write(&rows, changes.to_string()).expect("a writable folder");
        let token = lab.storage_token();
        let rails = |program: &str| -> Command {
            let mut command = lab.command(program);
            let database = format!("sqlite3:{}/rails.db?pool={threads}", scratch.display());
            command
                .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rails"))
                .env("DATABASE_URL", database)
                .env("REDIS_URL", format!("unix://{}", socket.display()))
                .envs([("RAILS_ENV", "production"), ("GOOGLE_TOKEN", &token)]);
            command
        };
        let mut enqueue = rails("ruby");
        enqueue.arg("enqueue.rb").arg(rows);
        let enqueued = Process::start(enqueue).await.finish().await;
        assert!(enqueued.status.success(), "enqueue.rb failed");

        let mut sidekiq = rails("sidekiq");
        let threads = threads.to_string();
        sidekiq.args(["--require", "./application.rb", "--concurrency", &threads]);
        Self {
            process: Process::start(sidekiq).await,
            _redis: redis,
        }
    }
}
