//! One exchange with Google, bounded in time and in size.

use crate::https::{explain_failure, read_body};
use jiff::Timestamp;
use reqwest::header::RETRY_AFTER;
use reqwest::{RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::time::Duration;

pub const TIMEOUT: Duration = Duration::from_secs(5);
/// Several times an object's 8 KiB of custom metadata, even if every character is escaped.
pub const SMALL_REPLY_BYTES: usize = 256 * 1024;
const EXPLANATION_CHARACTERS: usize = 500;
/// SQS can hide a message for no longer.
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(12);

pub struct Reply {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    /// An error's status still counts when its body could not be read.
    body: Result<Vec<u8>, String>,
}

impl Reply {
    pub async fn to(request: RequestBuilder, limit_bytes: usize) -> Result<Self, String> {
        let mut response = request
            .timeout(TIMEOUT)
            .send()
            .await
            .map_err(explain_failure)?;
        let retry_after = response.headers().get(RETRY_AFTER);
        Ok(Self {
            status: response.status(),
            retry_after: retry_after.and_then(|value| parse_retry_after(value.to_str().ok()?)),
            body: read_body(&mut response, limit_bytes).await,
        })
    }

    /// The error never quotes the body, which may hold a token or a custom value.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, String> {
        let body = self.body.as_ref()?;
        Some(body)
            // serde would fill a struct from an array as well.
            .filter(|body| body.trim_ascii_start().starts_with(b"{"))
            .and_then(|body| serde_json::from_slice(body).ok())
            .ok_or_else(|| "the reply is not the JSON that Google sends".to_owned())
    }

    /// What an error in Google's or OAuth's form says, cut short and without the `secret` that was sent.
    pub fn explanation(&self, secret: Option<&str>) -> Option<String> {
        let body: Value = self.json().ok()?;
        let mut text = match (&body["error"], body["error_description"].as_str()) {
            (Value::String(code), Some(description)) => format!("{code}: {description}"),
            (error, _) => error["message"].as_str()?.to_owned(),
        };
        if let Some(secret) = secret {
            text = text.replace(secret, "[redacted]");
        }
        let printable = text
            .chars()
            .map(|letter| if letter.is_control() { ' ' } else { letter });
        Some(printable.take(EXPLANATION_CHARACTERS).collect())
    }

    /// Such as `GCS answered 403: …`.
    pub fn summary(&self, service: &str, secret: Option<&str>) -> String {
        let explanation = self.explanation(secret);
        let explanation = explanation
            .as_deref()
            .unwrap_or("the reply is not one of Google's errors");
        format!("{service} answered {}: {explanation}", self.status.as_u16())
    }
}

/// Seconds or a date: <https://www.rfc-editor.org/rfc/rfc9110#name-retry-after>.
fn parse_retry_after(value: &str) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(value).ok()?.timestamp();
        Timestamp::now().duration_until(date).try_into().ok()
    };
    let wait = value
        .parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(until_date)?;
    Some(wait.min(LONGEST_RETRY_AFTER))
}
