//! Builds a function's adapters and configuration from its environment variables.

use aws_types::SdkConfig;
use blobsync_cloud::aws::{DynamoTable, SqsQueue, sdk_config};
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::policy::{Policy, Rules, TypeLists};
use blobsync_core::model::services::Services;
use blobsync_core::model::settings::{SettingError, Settings};
use blobsync_core::protocol::backend::Backend;
use blobsync_core::protocol::shared_buckets::SharedBuckets;
use blobsync_core::traits::host::SystemHost;
use std::sync::Arc;
use std::time::Duration;

/// The timeout for warming up. Lambda allows ten seconds for a function's whole initialization.
const WARM_UP_TIME: Duration = Duration::from_secs(2);

/// The clients and configuration that the functions have in common.
pub struct Deployment {
    /// The process's one HTTP client.
    pub client: reqwest::Client,
    /// The AWS SDK's configuration, for building further clients.
    pub aws: SdkConfig,
    /// The same queues as in `backend`, for the methods that only SQS has.
    pub queue: Arc<SqsQueue>,
    /// The table, the queues and the clock, as the protocol uses them.
    pub backend: Backend,
    /// The storage services, each with its bucket.
    pub services: Services,
    /// The rules for which content type and disposition an object is served with.
    pub policy: Policy,
}

impl Deployment {
    /// Reads and checks the settings, without contacting anything.
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        let services = Services::from_settings(settings)?;
        let policy = Policy::new(
            TypeLists::from_settings(settings)?,
            rules(settings)?,
            &services,
        );
        let client = blobsync_cloud::https::client(settings)?;
        let aws = sdk_config(settings, client.clone())?;
        let queue = Arc::new(SqsQueue::new(
            &aws,
            settings.required("BLOBSYNC_LIVE_QUEUE_URL")?,
            settings.required("BLOBSYNC_BULK_QUEUE_URL")?,
        ));
        let table = Arc::new(DynamoTable::new(&aws, settings.required("BLOBSYNC_TABLE")?));
        let backend = Backend {
            table: table.clone(),
            documents: table,
            queue: queue.clone(),
            host: Arc::new(SystemHost),
        };
        Ok(Self {
            client,
            aws,
            queue,
            backend: SharedBuckets::wrap(backend, &services),
            services,
            policy,
        })
    }

    /// Connects to DynamoDB and runs `others` concurrently, so that the first event does not wait
    /// for TLS handshakes. Failures are ignored: the first event will meet and report them.
    pub async fn warm_up(&self, others: impl Future<Output = ()>) {
        let any_blob = BlobId {
            service_name: self.services.default_service().name.clone(),
            key: "warm-up".parse().expect("this is a valid key"),
        };
        let all = async { tokio::join!(self.backend.read(&any_blob), others) };
        let _ = tokio::time::timeout(WARM_UP_TIME, all).await;
    }
}

/// The rules that were built in, since an environment variable holds only 4 KB. The local stack
/// names a file instead, so that it needs no rebuild.
fn rules(settings: &Settings) -> Result<Rules, SettingError> {
    const NAME: &str = "BLOBSYNC_RULES_FILE";
    let text = match settings.optional(NAME) {
        Some(path) => &std::fs::read_to_string(path).map_err(|it| SettingError::new(NAME, it))?,
        None => include_str!("../../rules.toml"),
    };
    text.parse().map_err(|error| SettingError::new(NAME, error))
}
