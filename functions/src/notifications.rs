//! `POST /notifications`, to which Pub/Sub pushes a bucket's notifications:
//! <https://cloud.google.com/storage/docs/pubsub-notifications>.

use crate::deployment::Deployment;
use crate::http::{self, ApiError, ApiReply};
use crate::runtime::Invocation;
use ::http::StatusCode;
use aws_lambda_events::apigw::ApiGatewayV2httpRequest;
use blobsync_core::model::settings::Settings;
use blobsync_core::protocol::error_code::ErrorCode;
use blobsync_core::protocol::metrics::{NotificationOutcome, Outcome};
use blobsync_core::protocol::watch::{Notification, Watcher};
use serde::Deserialize;
use serde_json::json;

/// The variable that names the service account whose pushes are taken.
pub const PUSHING_ACCOUNT: &str = "BLOBSYNC_NOTIFICATIONS_ACCOUNT";

/// Pub/Sub's envelope. The message's data is never read: it may be out of date, and it holds custom
/// values.
#[derive(Deserialize)]
struct PushBody {
    message: PushMessage,
}

#[derive(Deserialize)]
struct PushMessage {
    attributes: Attributes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attributes {
    event_type: String,
    bucket_id: Option<String>,
    object_id: Option<String>,
    object_generation: Option<String>,
}

/// Receives Pub/Sub's pushes: checks who sent each one, and records the upload that it reports.
pub struct NotificationApi {
    watcher: Watcher,
    /// The email of the pushing account. Without one, every push is refused.
    account: Option<String>,
}

impl NotificationApi {
    /// Reads the pushing account from the settings.
    pub fn new(settings: &Settings, deployment: &Deployment) -> Self {
        Self {
            watcher: Watcher::new(deployment.backend.clone(), deployment.services.clone()),
            account: settings.optional(PUSHING_ACCOUNT).map(str::to_owned),
        }
    }

    /// Takes one push. Whatever can never be handled is acknowledged, since a refusal slows the
    /// whole subscription.
    pub(crate) async fn post(
        &self,
        request: &ApiGatewayV2httpRequest,
        invocation: &Invocation,
    ) -> ApiReply {
        let notification = if self.is_authorized(request) {
            parse(request)
        } else {
            Err(NotificationOutcome::Refused)
        };
        let (outcome, error) = match &notification {
            Ok(notification) => {
                match self.watcher.accept(notification, invocation.deadline).await {
                    Ok(outcome) => (outcome, None),
                    Err(error) => (NotificationOutcome::Unrecorded, Some(error)),
                }
            }
            Err(outcome) => (*outcome, None),
        };
        invocation.metrics.count(outcome);
        let notification = notification.as_ref().ok();
        tracing::info!(
            bucket = notification.map(|it| it.bucket.as_str()),
            key = notification.map(|it| it.key.as_str()),
            outcome = outcome.name(),
            error = error.as_ref().map(ToString::to_string),
            "notification"
        );
        match error {
            Some(error) => ApiError::unrecorded(&error).into(),
            None if outcome == NotificationOutcome::Refused => {
                let message = "the token is not that of the stack's NotificationsAccount";
                ApiError::new(StatusCode::FORBIDDEN, ErrorCode::Forbidden, message).into()
            }
            None => ApiReply::new(StatusCode::OK, &json!({"outcome": outcome.name()})),
        }
    }

    /// API Gateway has checked the token's signature, issuer, audience and times. But any Google
    /// account can get a token for any audience, so only the email says whose it is.
    fn is_authorized(&self, request: &ApiGatewayV2httpRequest) -> bool {
        let jwt = (request.request_context.authorizer.as_ref()).and_then(|it| it.jwt.as_ref());
        let claim = |name| jwt?.claims.get(name).map(String::as_str);
        let emails = claim("email").zip(self.account.as_deref());
        emails.is_some_and(|(theirs, ours)| theirs.eq_ignore_ascii_case(ours))
            && claim("email_verified") == Some("true")
    }
}

/// The upload that a push reports, or why it reports none.
fn parse(request: &ApiGatewayV2httpRequest) -> Result<Notification, NotificationOutcome> {
    let envelope = http::body(request)
        .ok()
        .and_then(|body| serde_json::from_slice(&body).ok());
    let PushBody {
        message: PushMessage { attributes },
    } = envelope.ok_or(NotificationOutcome::Malformed)?;
    if attributes.event_type != "OBJECT_FINALIZE" {
        return Err(NotificationOutcome::OtherEvent);
    }
    let upload = || {
        Some(Notification {
            bucket: attributes.bucket_id?,
            key: attributes.object_id?.try_into().ok()?,
            generation: attributes.object_generation?.parse().ok()?,
        })
    };
    upload().ok_or(NotificationOutcome::Malformed)
}
