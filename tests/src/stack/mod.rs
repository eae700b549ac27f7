//! A private copy of the local stack for one test: `template.yaml` and the real functions on the
//! AWS emulator, with IAM enforced. Dropping it stops it, and prints the logs if the test has
//! failed.
//!
//! ```text
//! let gcs = StandIn::start(&["blobsync-dev"]);
//! let stack = Stack::start(gcs.url()).await;
//! let response = stack.http().post(format!("{}/changes", stack.url())).json(&change).send().await;
//! ```

mod control;
mod launch;
mod observation;
pub mod stand_ins;
mod tools;
mod watching;

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use aws_types::SdkConfig;
use aws_types::sdk_config::TimeoutConfig;
use blobsync_cloud::{aws, https};
use blobsync_core::model::settings::Settings;
use serde::Deserialize;

pub use self::launch::Builder;
use self::launch::DevScript;
pub use self::observation::AwsRequest;
pub use self::tools::{binaries, python, root, template};

/// One of the stack's Lambda functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Function {
    /// Accepts changes and notifications, and reports a blob's status.
    UpdateHandler,
    /// Writes the objects of queued blobs.
    SyncWorker,
    /// Queues overdue blobs again, on a schedule.
    Sweeper,
    /// Serves the admin API.
    AdminHandler,
    /// Puts failed asynchronous invocations on the failure queue.
    FailureHandler,
    /// Runs one step of a scan of the buckets.
    Scanner,
}

impl Function {
    /// Every function.
    pub const ALL: [Self; 6] = [
        Self::UpdateHandler,
        Self::SyncWorker,
        Self::Sweeper,
        Self::AdminHandler,
        Self::FailureHandler,
        Self::Scanner,
    ];

    /// The name of the function's executable, and of its log.
    pub fn binary(self) -> &'static str {
        match self {
            Self::UpdateHandler => "update-handler",
            Self::SyncWorker => "sync-worker",
            Self::Sweeper => "sweeper",
            Self::AdminHandler => "admin-handler",
            Self::FailureHandler => "failure-handler",
            Self::Scanner => "scanner",
        }
    }
}

/// One of the stack's SQS queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Blobs to sync after an application's changes.
    Live,
    /// Blobs to sync for imports and repairs.
    Bulk,
    /// Messages that SQS set aside after too many receives.
    DeadLetter,
    /// Changes that were sent asynchronously and could not be accepted.
    Failure,
}

/// The file `stack.json` of `scripts/dev`.
#[derive(Deserialize)]
struct Description {
    exports: HashMap<String, String>,
    resources: HashMap<String, String>,
    issuer: String,
    process_group: u32,
}

/// A running local stack, with clients for its API and for the AWS emulator.
pub struct Stack {
    dev: DevScript,
    description: Description,
    http: reqwest::Client,
    config: SdkConfig,
}

impl Stack {
    /// Starts a stack whose one service, `google`, is the bucket `blobsync-dev` on that server.
    pub async fn start(storage_url: impl Into<String>) -> Self {
        Self::builder().storage(storage_url).start().await
    }

    /// Begins a stack with other than the default settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    fn new(dev: DevScript) -> Self {
        let json = fs::read(dev.path("stack.json")).expect("stack.json");
        let description: Description = serde_json::from_slice(&json).expect("stack.json");
        let settings: Settings = description.exports.iter().collect();
        let http = https::client(&settings).expect("a client");
        let config = aws::sdk_config(&settings, http.clone()).expect("the exports");
        // The functions' short timeouts would fail a test on a busy machine.
        let patient = TimeoutConfig::builder().operation_timeout(Duration::from_mins(1));
        let config = config
            .into_builder()
            .timeout_config(patient.build())
            .build();
        Self {
            dev,
            description,
            http,
            config,
        }
    }

    /// The API's base URL, without a trailing slash.
    pub fn url(&self) -> &str {
        &self.exports()["BLOBSYNC_URL"]
    }

    /// The variables of `.dev/env`.
    pub fn exports(&self) -> &HashMap<String, String> {
        &self.description.exports
    }

    /// The name, URL or ARN that `Ref` gives for a resource of the template.
    pub fn resource(&self, logical_id: &str) -> &str {
        &self.description.resources[logical_id]
    }

    /// The DynamoDB table's name.
    pub fn table(&self) -> &str {
        self.resource("Table")
    }

    /// The queue's URL on the emulator.
    pub fn queue_url(&self, queue: Queue) -> &str {
        self.resource(&format!("{queue:?}Queue"))
    }

    /// The name under which the function is deployed.
    pub fn function_name(&self, function: Function) -> &str {
        self.resource(&format!("{function:?}"))
    }

    /// An HTTP client for the API. It does not sign requests.
    pub fn http(&self) -> &reqwest::Client {
        &self.http
    }

    /// The AWS SDK's configuration for the emulator, as the account's root user, who may do
    /// anything.
    pub fn sdk_config(&self) -> &SdkConfig {
        &self.config
    }

    /// A DynamoDB client for the emulator, as the root user.
    pub fn dynamodb(&self) -> aws_sdk_dynamodb::Client {
        aws_sdk_dynamodb::Client::new(&self.config)
    }

    /// An SQS client for the emulator, as the root user.
    pub fn sqs(&self) -> aws_sdk_sqs::Client {
        aws_sdk_sqs::Client::new(&self.config)
    }
}
