//! A typed client for the deployment's API, with one method for each route.

mod credentials;
mod error;
mod transport;

pub use error::{CallError, READ_THE_LOG};

use crate::connection::Connection;
use anyhow::{Result, anyhow};
use blobsync_core::model::blob::{BlobId, ServiceName};
use blobsync_core::model::record::Status;
use blobsync_core::model::services::Services;
use blobsync_core::model::settings::Settings;
use blobsync_core::protocol::accepted_change::AcceptedChange;
use blobsync_core::protocol::admin::{
    BlobPage, BucketCheck, ClearedDeadLetters, Concurrency, Config, Counts, Depths, ObjectReport,
    Retried, RetryRequest, ScanStarted, WithdrawRequest, Withdrawn,
};
use blobsync_core::protocol::error_code::ErrorCode;
use blobsync_core::protocol::watch::WatchStatus;
use blobsync_core::traits::table::Listing;
use serde::Deserialize;
use serde_json::{Value, json};
use transport::{Call, Transport};

/// The API's result for one change of an array.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum ChangeResult {
    Accepted(AcceptedChange),
    Failed(error::ErrorBody),
}

/// A client of one deployment. Its methods retry transient errors briefly, unless they say
/// otherwise.
pub struct ApiClient(Transport);

impl ApiClient {
    /// Checks the URL and finds credentials, but does not yet call the API.
    pub async fn connect(connection: &Connection, settings: &Settings) -> Result<Self> {
        Box::pin(Transport::new(connection, settings))
            .await
            .map(Self)
    }

    /// The API's base URL, without a trailing slash.
    pub fn url(&self) -> &str {
        &self.0.url
    }

    /// Whether requests are signed. Only those to a local stack may not be.
    pub fn is_signed(&self) -> bool {
        self.0.signer.is_some()
    }

    /// The deployment's version, services and policy.
    pub async fn config(&self) -> Result<Config, CallError> {
        self.0
            .send_with_retries(&Call::get("/admin/config", &[]))
            .await
    }

    /// Sends one change.
    pub async fn change(&self, change: &Value) -> Result<AcceptedChange, CallError> {
        let call = Call::post("/changes", change.to_string());
        self.0.send_with_retries(&call).await
    }

    /// Sends an array of changes, and returns a result for each. It does not retry, since a bulk
    /// run has its own backoff.
    pub async fn changes(&self, documents: &[&str]) -> Result<Vec<ChangeResult>, CallError> {
        let call = Call::post("/changes", format!("[{}]", documents.join(",")));
        let entries: Vec<ChangeResult> = self.0.send(&call).await?;
        if entries.len() != documents.len() {
            return Err(CallError::UnexpectedReply(call.route()));
        }
        Ok(entries)
    }

    /// A blob's status, or `None` if it has no record.
    pub async fn blob(&self, blob: &BlobId) -> Result<Option<Status>, CallError> {
        if_found(
            self.0
                .send_with_retries(&Call::get("/blobs", &blob_query(blob)))
                .await,
        )
    }

    /// What a blob's object holds now, as the worker reads it.
    pub async fn object(&self, blob: &BlobId) -> Result<ObjectReport, CallError> {
        let call = Call::get("/admin/object", &blob_query(blob));
        self.0.send_with_retries(&call).await
    }

    /// Has the worker test its access to a service's bucket.
    pub async fn bucket(&self, service: &ServiceName) -> Result<BucketCheck, CallError> {
        let call = Call::get("/admin/bucket", &[("service_name", service.as_str())]);
        self.0.send_with_retries(&call).await
    }

    /// The depth of each queue.
    pub async fn queues(&self) -> Result<Depths, CallError> {
        self.0
            .send_with_retries(&Call::get("/admin/queues", &[]))
            .await
    }

    /// The unsynced blobs by state and cause, or `None` if the stack is older than this route.
    pub async fn counts(&self) -> Result<Option<Counts>, CallError> {
        if_found(
            self.0
                .send_with_retries(&Call::get("/admin/counts", &[]))
                .await,
        )
    }

    /// What the scans and notifications have found, or `None` if the stack is older than this
    /// route.
    pub async fn watch(&self) -> Result<Option<WatchStatus>, CallError> {
        if_found(
            self.0
                .send_with_retries(&Call::get("/admin/scan", &[]))
                .await,
        )
    }

    /// Starts a scan, unless one is under way.
    pub async fn scan(&self) -> Result<ScanStarted, CallError> {
        self.0
            .send_with_retries(&Call::post("/admin/scan", "{}".into()))
            .await
    }

    /// The account's Lambda quota, and the stack's limits on workers.
    pub async fn concurrency(&self) -> Result<Concurrency, CallError> {
        self.0
            .send_with_retries(&Call::get("/admin/concurrency", &[]))
            .await
    }

    /// One page of unsynced blobs. `after` is the previous page's `next`.
    pub async fn page(
        &self,
        listing: Listing,
        after: Option<&str>,
        limit: usize,
    ) -> Result<BlobPage<String>, CallError> {
        let limit = limit
            .min(blobsync_core::protocol::admin::MAX_PAGE.into())
            .to_string();
        let mut query = vec![("listing", listing.name()), ("limit", &limit)];
        query.extend(after.map(|after| ("after", after)));
        self.0
            .send_with_retries(&Call::get("/admin/blobs", &query))
            .await
    }

    /// Requeues blobs, with fresh attempts.
    pub async fn retry(&self, request: &RetryRequest) -> Result<Retried, CallError> {
        let call = Call::post("/admin/retry", json!(request).to_string());
        self.0.send_with_retries(&call).await
    }

    /// Takes back a plan's changes. It does not retry, since a bulk run has its own backoff.
    pub async fn withdraw(&self, request: &WithdrawRequest) -> Result<Withdrawn, CallError> {
        let call = Call::post("/admin/withdraw", json!(request).to_string());
        self.0.send(&call).await
    }

    /// Deletes obsolete dead-lettered messages. A long queue takes several calls.
    pub async fn clear_dead_letters(&self) -> Result<ClearedDeadLetters, CallError> {
        let call = Call::post("/admin/clear-dead-letters", "{}".into());
        self.0.send_with_retries(&call).await
    }
}

/// Turns the API's `not_found` into `None`.
fn if_found<T>(result: Result<T, CallError>) -> Result<Option<T>, CallError> {
    match result {
        Err(CallError::Refused { error }) if error.code == ErrorCode::NotFound => Ok(None),
        found => found.map(Some),
    }
}

fn blob_query(blob: &BlobId) -> [(&str, &str); 2] {
    [
        ("service_name", blob.service_name.as_str()),
        ("key", blob.key.as_str()),
    ]
}

/// The deployment's services, validated so that names can be looked up in them.
pub fn services(config: &Config) -> Result<Services> {
    Services::new(config.services.clone()).map_err(|problem| {
        anyhow!(
            "the stack's Services parameter is invalid: {problem}. Correct it, and deploy again"
        )
    })
}

/// The blob that a command's key and `--service` name.
pub fn blob_id(services: &Services, service: Option<&str>, key: Option<String>) -> Result<BlobId> {
    BlobId::resolve(service, key, services).map_err(|refusal| {
        match error::fix_for_field(refusal.field.as_deref()) {
            Some(fix) => anyhow!("{refusal}. {fix}"),
            None => refusal.into(),
        }
    })
}
