//! The ways in which a call fails, each with what to do about it.

use blobsync_core::protocol::error_code::ErrorCode;
use reqwest::StatusCode;
use serde::Deserialize;
use std::fmt;
use std::time::Duration;

/// The advice for a failure on the deployment's side, whose cause the caller cannot see.
pub const READ_THE_LOG: &str =
    "Try again. If it keeps failing, look for the cause in the stack's CloudWatch logs";

/// The JSON of an error from blobsync's API.
#[derive(Debug, Deserialize)]
pub struct ErrorBody {
    /// The code and the message, which the API nests under this name.
    pub error: ErrorDetail,
}

/// An API error's code, for programs, and its message, for people.
#[derive(Debug, Deserialize)]
pub struct ErrorDetail {
    /// The kind of error, such as `invalid_change`.
    pub code: ErrorCode,
    /// What went wrong.
    pub message: String,
    /// The field or parameter at fault, if there is one.
    pub field: Option<String>,
}

/// Why a call to the API failed. It is shown as its problem and then its fix.
#[derive(Debug)]
pub enum CallError {
    /// No reply came.
    Unreachable(String),
    /// The API is throttled or failing, and a retry may succeed.
    Unavailable {
        route: String,
        problem: String,
        retry_after: Option<Duration>,
    },
    /// AWS refused the caller's signature or rights.
    Forbidden { route: String, problem: String },
    /// blobsync refused the request itself.
    Refused { error: ErrorDetail },
    /// The reply to this route is not in blobsync's format, so the URL is probably wrong.
    UnexpectedReply(String),
    /// The AWS credentials could not be loaded or renewed.
    Credentials(String),
}

impl std::error::Error for CallError {}

impl fmt::Display for CallError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.problem())?;
        self.fix()
            .map_or(Ok(()), |fix| write!(formatter, ". {fix}"))
    }
}

impl CallError {
    /// Classifies a reply that has an error status.
    pub(super) fn of_reply(
        route: String,
        status: StatusCode,
        retry_after: Option<Duration>,
        body: &[u8],
    ) -> Self {
        /// What API Gateway says when it answers for itself.
        #[derive(Deserialize)]
        struct GatewayBody {
            #[serde(alias = "Message")]
            message: String,
        }

        let ours = serde_json::from_slice::<ErrorBody>(body).map(|body| body.error);
        let words = match (&ours, serde_json::from_slice(body)) {
            (Ok(error), _) => error.message.clone(),
            // Only the first line is shown: the rest of a signature error quotes the session token.
            (_, Ok(GatewayBody { message })) => message.lines().take(1).collect(),
            _ => status.canonical_reason().unwrap_or_default().to_owned(),
        };
        let problem = format!("{}: {words}", status.as_u16());
        match (status.as_u16(), ours) {
            (401 | 403, _) => Self::Forbidden { route, problem },
            (408 | 429 | 500.., _) => Self::Unavailable {
                route,
                problem,
                retry_after,
            },
            (_, Ok(error)) => Self::Refused { error },
            _ => Self::UnexpectedReply(format!("{route} ({problem})")),
        }
    }

    /// What went wrong.
    pub fn problem(&self) -> String {
        match self {
            Self::Unreachable(problem) => format!("the API gave no answer ({problem})"),
            Self::Unavailable { route, problem, .. } => {
                format!("{route} is throttled or failing ({problem})")
            }
            Self::Forbidden { route, problem } => format!("AWS refused {route} ({problem})"),
            Self::Refused { error } => error.message.clone(),
            Self::UnexpectedReply(route) => format!("the answer to {route} is not blobsync's"),
            Self::Credentials(problem) => {
                format!("no AWS credentials could be loaded: {problem}")
            }
        }
    }

    /// What to do about it, where the kind of error tells.
    pub fn fix(&self) -> Option<&'static str> {
        match self {
            Self::Unreachable(_) | Self::UnexpectedReply(_) => {
                Some("Check BLOBSYNC_URL (or --url) against the stack's Url output")
            }
            Self::Forbidden { .. } => Some(
                "Use current credentials of the stack's account, with the policy in the stack's \
                 OperatorPolicyArn output attached",
            ),
            Self::Unavailable { .. } => Some(READ_THE_LOG),
            Self::Credentials(_) => Some("Sign in to AWS again, or check AWS_PROFILE"),
            Self::Refused { error } => fix_for_field(error.field.as_deref()),
        }
    }

    /// Whether the same call may yet succeed.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Unavailable { .. })
    }

    /// How long the API asked the caller to wait, if it did.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Unavailable { retry_after, .. } => *retry_after,
            _ => None,
        }
    }
}

/// Names the option that corrects a refused field of the API.
pub fn fix_for_field(field: Option<&str>) -> Option<&'static str> {
    match field? {
        "service_name" => Some("Give one of those as --service"),
        "changed_at" => Some("Correct --changed-at"),
        _ => None,
    }
}
