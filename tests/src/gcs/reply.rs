//! The JSON API's forms of an object and of an error.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

use super::model::{BucketError, Object};

/// The names in a `fields` parameter, whatever their nesting. Without one, all are selected.
pub(super) struct Selection<'a>(Option<Vec<&'a str>>);

impl<'a> Selection<'a> {
    /// Parses the value of a `fields` parameter.
    pub fn new(fields: Option<&'a str>) -> Self {
        Self(fields.map(|fields| fields.split([',', '(', ')', '/']).collect()))
    }

    /// Whether the reply should include this field.
    pub fn has(&self, field: &str) -> bool {
        self.0.as_ref().is_none_or(|fields| fields.contains(&field))
    }
}

/// Serializes an object's metadata as the JSON API's `storage#object` resource.
pub(super) struct ObjectJson<'a> {
    /// The bucket's name.
    pub bucket: &'a str,
    /// The object's name.
    pub name: &'a str,
    /// The object to describe.
    pub object: &'a Object,
    /// The fields to include.
    pub selection: &'a Selection<'a>,
}

impl Serialize for ObjectJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Object {
            generation,
            metageneration,
            created,
            updated,
            fields,
            content,
        } = self.object;
        let mut map = serializer.serialize_map(None)?;
        for (field, value) in [
            ("kind", Some("storage#object")),
            ("bucket", Some(self.bucket)),
            ("name", Some(self.name)),
            ("generation", Some(&generation.to_string())),
            ("metageneration", Some(&metageneration.to_string())),
            ("size", Some(&content.len().to_string())),
            ("contentType", fields.content_type.as_deref()),
            ("contentDisposition", fields.content_disposition.as_deref()),
            ("cacheControl", fields.cache_control.as_deref()),
        ] {
            if value.is_some() && self.selection.has(field) {
                map.serialize_entry(field, &value)?;
            }
        }
        for (field, time) in [("timeCreated", created), ("updated", updated)] {
            if self.selection.has(field) {
                map.serialize_entry(field, &format_args!("{time:.3}"))?;
            }
        }
        if !fields.metadata.is_empty() && self.selection.has("metadata") {
            map.serialize_entry("metadata", &fields.metadata)?;
        }
        map.end()
    }
}

/// An error response in Google's JSON format.
pub(super) struct GcsError {
    /// The HTTP status.
    pub status: u16,
    /// The description for people.
    pub message: String,
    /// The code for programs, such as `notFound`. `None` gives the usual one for the status.
    pub reason: Option<String>,
}

impl GcsError {
    /// An error with the usual reason for its status.
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            reason: None,
        }
    }

    /// The 404 for a bucket that does not exist.
    pub fn no_bucket() -> Self {
        Self::new(404, "The specified bucket does not exist.")
    }

    /// The response that GCS gives when an operation on this object fails in this way.
    pub fn refused(error: BucketError, bucket: &str, name: &str) -> Self {
        match error {
            BucketError::NoSuchObject => Self::new(404, format!("No such object: {bucket}/{name}")),
            BucketError::PreconditionFailed => Self::new(
                412,
                "At least one of the pre-conditions you specified did not hold.",
            ),
            BucketError::Invalid(message) => Self::new(400, message),
        }
    }
}

impl IntoResponse for GcsError {
    fn into_response(self) -> Response {
        let (status, message) = (self.status, self.message);
        let usual = match status {
            400 => "invalid",
            401 => "authError",
            403 => "forbidden",
            404 => "notFound",
            409 => "conflict",
            412 => "conditionNotMet",
            429 => "rateLimitExceeded",
            _ => "backendError",
        };
        let reason = self.reason.as_deref().unwrap_or(usual);
        let errors = [json!({"domain": "global", "reason": reason, "message": message})];
        let body = json!({"error": {"code": status, "message": message, "errors": errors}});
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, Json(body)).into_response()
    }
}
