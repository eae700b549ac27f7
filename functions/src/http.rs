//! Reads requests from API Gateway (HTTP API, payload format 2.0), and builds the replies and
//! errors that `docs/api.md` describes.

use aws_lambda_events::apigw::ApiGatewayV2httpRequest;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use blobsync_core::model::change::{Refusal, RequestError};
use blobsync_core::protocol::error_code::ErrorCode;
use blobsync_core::traits::queue::QueueError;
use blobsync_core::traits::table::TableError;
use http::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};
use std::borrow::Cow;

/// An error as the API reports it. It serializes as the `error` member of a reply.
#[derive(Debug, Clone, Serialize)]
pub struct ApiError {
    /// The HTTP status to answer with.
    #[serde(skip)]
    pub status: StatusCode,
    /// The kind of error, for programs.
    pub code: ErrorCode,
    /// What went wrong, for people.
    pub message: String,
    /// The field or parameter that was invalid, if there is one.
    pub field: Option<String>,
}

impl ApiError {
    /// An error that names no field.
    pub fn new(status: StatusCode, code: ErrorCode, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            status,
            code,
            message,
            field: None,
        }
    }

    /// A 404, for an unknown blob or route.
    pub fn not_found(message: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, ErrorCode::NotFound, message)
    }

    /// A 503, for a failed call to AWS.
    pub fn unavailable(message: String) -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            ErrorCode::Unavailable,
            message,
        )
    }

    /// A 503 for a change whose write to the table failed, and which must be sent again.
    pub fn unrecorded(error: &TableError) -> Self {
        let message = format!("the change may not have been recorded, so send it again ({error})");
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            ErrorCode::Unrecorded,
            message,
        )
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        Self {
            field: refusal.field,
            ..Self::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                ErrorCode::InvalidChange,
                refusal.message,
            )
        }
    }
}

impl From<RequestError> for ApiError {
    fn from(error: RequestError) -> Self {
        let (status, code) = match error {
            RequestError::NotJson(_) => (StatusCode::BAD_REQUEST, ErrorCode::BadJson),
            RequestError::TooLarge | RequestError::TooManyChanges => {
                (StatusCode::PAYLOAD_TOO_LARGE, ErrorCode::TooLarge)
            }
        };
        Self::new(status, code, error.to_string())
    }
}

impl From<QueueError> for ApiError {
    fn from(error: QueueError) -> Self {
        Self::unavailable(error.to_string())
    }
}

impl From<TableError> for ApiError {
    fn from(error: TableError) -> Self {
        Self::unavailable(error.to_string())
    }
}

/// A reply from the API, before it is put in the form that its trigger needs.
#[derive(Debug)]
pub struct ApiReply {
    /// The HTTP status.
    pub status: StatusCode,
    /// The JSON body.
    pub body: Value,
}

impl ApiReply {
    /// A reply with `body` as its JSON.
    pub fn new(status: StatusCode, body: &impl Serialize) -> Self {
        Self {
            status,
            body: json!(body),
        }
    }

    /// Converts it to the response object that API Gateway expects from a function.
    pub fn into_http(self) -> Value {
        let mut headers = json!({
            "content-type": "application/json",
            "x-content-type-options": "nosniff",
        });
        if self.status == StatusCode::SERVICE_UNAVAILABLE {
            headers["retry-after"] = json!("1");
        }
        let body = self.body.to_string();
        json!({"statusCode": self.status.as_u16(), "headers": headers, "body": body})
    }
}

impl From<ApiError> for ApiReply {
    fn from(error: ApiError) -> Self {
        Self {
            status: error.status,
            body: json!({"error": error}),
        }
    }
}

/// The request's body, decoded if API Gateway sent it as base64.
pub fn body(request: &ApiGatewayV2httpRequest) -> Result<Cow<'_, [u8]>, ApiError> {
    let body = request.body.as_deref().unwrap_or_default();
    if !request.is_base64_encoded {
        return Ok(body.as_bytes().into());
    }
    let not_base64 = |_| {
        ApiError::new(
            StatusCode::BAD_REQUEST,
            ErrorCode::BadJson,
            "the body is marked as base64, but is not; send it again",
        )
    };
    STANDARD.decode(body).map(Cow::Owned).map_err(not_base64)
}

/// The values of the query parameters in `names`. An unknown or repeated parameter is refused. It
/// parses the raw query, because API Gateway's parsed one joins repeated values with commas.
pub fn parameters<const N: usize>(
    request: &ApiGatewayV2httpRequest,
    names: [&str; N],
) -> Result<[Option<String>; N], Refusal> {
    let query = request.raw_query_string.as_deref().unwrap_or_default();
    let mut values = [const { None }; N];
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        let Some(index) = names.iter().position(|known| *known == name) else {
            return Err(Refusal::of(&name, "is not a parameter of this route"));
        };
        if values[index].replace(value.into_owned()).is_some() {
            return Err(Refusal::of(&name, "is given twice"));
        }
    }
    Ok(values)
}
