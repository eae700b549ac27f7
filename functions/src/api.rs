//! The operations of `update-handler`, which are the same for every trigger. `docs/api.md`
//! describes them.

use crate::http::{ApiError, ApiReply};
use crate::notifications::NotificationApi;
use crate::runtime::Invocation;
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::change::{Change, Refusal, Request};
use blobsync_core::model::record::Status;
use blobsync_core::model::services::Services;
use blobsync_core::protocol::accepted_change::AcceptedChange;
use blobsync_core::protocol::handler::Handler;
use blobsync_core::protocol::metrics::NotAccepted;
use http::StatusCode;
use serde_json::json;
use serde_json::value::RawValue;

/// The state of `update-handler`: what it needs to accept changes and to report a blob's status.
pub struct ChangeApi {
    /// Records changes and queues their syncs.
    pub handler: Handler,
    /// The configured services, against which each change's `service_name` is checked.
    pub services: Services,
    /// Takes the buckets' notifications.
    pub notifications: NotificationApi,
}

impl ChangeApi {
    /// Accepts a body with one change or an array of them. An array gets a result for each change,
    /// under status 202 if all were accepted and 207 otherwise.
    pub(crate) async fn post_changes(
        &self,
        body: &[u8],
        invocation: &Invocation,
    ) -> Result<ApiReply, ApiError> {
        let entries = match Request::parse(body) {
            Ok(Request::One(json)) => return self.post_one(self.parse(json), invocation).await,
            Ok(Request::Many(entries)) => entries,
            Err(error) => return Err(refuse(error.into(), invocation)),
        };
        let changes: Vec<_> = entries.into_iter().map(|json| self.parse(json)).collect();
        let results = self.submit(&changes, invocation).await;
        // If every change met an outage, answer 503: a caller that checks only the status would
        // take a 207 for success.
        let is_unrecorded = |result: &Result<AcceptedChange, ApiError>| {
            result
                .as_ref()
                .is_err_and(|error| error.status.is_server_error())
        };
        if let Some(Err(error)) = results.first()
            && results.iter().all(is_unrecorded)
        {
            return Err(error.clone());
        }
        let status = if results.iter().all(Result::is_ok) {
            StatusCode::ACCEPTED
        } else {
            StatusCode::MULTI_STATUS
        };
        let entry = |result: Result<AcceptedChange, ApiError>| match result {
            Ok(accepted) => json!(accepted),
            Err(error) => ApiReply::from(error).body,
        };
        let body = results.into_iter().map(entry).collect();
        Ok(ApiReply { status, body })
    }

    /// Accepts one parsed change, or reports why it was refused.
    pub(crate) async fn post_one(
        &self,
        change: Result<Change, Refusal>,
        invocation: &Invocation,
    ) -> Result<ApiReply, ApiError> {
        let accepted = self.submit(&[change], invocation).await.remove(0)?;
        Ok(ApiReply::new(StatusCode::ACCEPTED, &accepted))
    }

    /// Returns a blob's sync status.
    pub(crate) async fn get_blob(
        &self,
        service_name: Option<&str>,
        key: Option<String>,
    ) -> Result<ApiReply, ApiError> {
        let blob = BlobId::resolve(service_name, key, &self.services)?;
        let stored = self.handler.backend.read(&blob).await?;
        let stored = stored.filter(|stored| !stored.record.is_empty());
        let stored = stored.ok_or_else(|| ApiError::not_found("this blob has no record"))?;
        Ok(ApiReply::new(StatusCode::OK, &Status::from(&stored.record)))
    }

    /// Parses and validates one change.
    pub(crate) fn parse(&self, json: &RawValue) -> Result<Change, Refusal> {
        Change::parse(json, &self.services, self.handler.backend.host.now())
    }

    /// Records the valid changes, and returns one result for each of `changes`, in order.
    async fn submit(
        &self,
        changes: &[Result<Change, Refusal>],
        invocation: &Invocation,
    ) -> Vec<Result<AcceptedChange, ApiError>> {
        let valid: Vec<&Change> = changes.iter().flatten().collect();
        let submit = self
            .handler
            .submit(&valid, invocation.deadline, &invocation.metrics);
        let mut recorded = submit.await.into_iter();
        let result = |change: &Result<Change, Refusal>| {
            let change = change
                .as_ref()
                .map_err(|it| refuse(it.clone().into(), invocation))?;
            let accepted = recorded.next().expect("each valid change has a result");
            let accepted = accepted.map_err(|error| ApiError::unrecorded(&error))?;
            Ok(AcceptedChange::new(change.blob.clone(), accepted))
        };
        changes.iter().map(result).collect()
    }
}

/// Logs and counts a refused request or change.
fn refuse(error: ApiError, invocation: &Invocation) -> ApiError {
    invocation.metrics.count(NotAccepted::Refused);
    tracing::warn!(
        code = <&str>::from(error.code),
        error = error.message,
        "change refused"
    );
    error
}
