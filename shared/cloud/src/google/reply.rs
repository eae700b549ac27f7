//! Sends one request to Google and reads the reply, within limits of time and size.

use crate::https::{describe_without_url, read_body};
use jiff::Timestamp;
use reqwest::header::RETRY_AFTER;
use reqwest::{RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::time::Duration;

/// The message for an error whose body is in none of Google's formats. The body is never quoted.
pub const UNRECOGNIZED_ERROR: &str = "the reply is not one of Google's errors";
const MAX_MESSAGE_CHARACTERS: usize = 500;

/// The limits on one request.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The timeout, from connecting to the end of the body.
    pub time: Duration,
    /// The largest body, after decompression.
    pub bytes: usize,
}

impl Limits {
    /// For a token or one object. 8 KiB of custom metadata fits several times, even fully escaped.
    pub const SMALL: Self = Self {
        time: Duration::from_secs(5),
        bytes: 256 * 1024,
    };
    /// For a listing's page of 1,000 objects. Google's Python client also allows a page one minute.
    pub const PAGE: Self = Self {
        time: Duration::from_mins(1),
        bytes: 64 * 1024 * 1024,
    };
}

/// An HTTP reply from one of Google's services, with its body already read.
pub struct GoogleReply {
    /// The HTTP status.
    pub status: StatusCode,
    /// How long the `Retry-After` header asks us to wait.
    pub retry_after: Option<Duration>,
    /// The body, or why it could not be read. An error can still be classified by its status.
    body: Result<Vec<u8>, String>,
}

impl GoogleReply {
    /// Sends `request`. It fails only if no status came back.
    pub async fn fetch(request: RequestBuilder, limits: Limits) -> Result<Self, String> {
        let mut response = request
            .timeout(limits.time)
            .send()
            .await
            .map_err(describe_without_url)?;
        let retry_after = response.headers().get(RETRY_AFTER);
        Ok(Self {
            status: response.status(),
            retry_after: retry_after.and_then(|value| parse_retry_after(value.to_str().ok()?)),
            body: read_body(&mut response, limits.bytes).await,
        })
    }

    /// Parses the body as a JSON object. The error never quotes the body, which may hold a token or
    /// custom metadata.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, String> {
        let body = self.body.as_ref()?;
        // Checking the whole body as UTF-8 is quicker than checking each string.
        (str::from_utf8(body).ok())
            // serde would also accept an array for a struct.
            .filter(|body| body.trim_ascii_start().starts_with('{'))
            .and_then(|body| serde_json::from_str(body).ok())
            .ok_or_else(|| "the reply is not the JSON that Google sends".to_owned())
    }

    /// Describes an error from a token service, whose body may be in Google's format or OAuth's.
    pub fn describe_token_error(&self, service: &str, secret: Option<&str>) -> String {
        let body: Value = self.json().unwrap_or_default();
        let text = match (&body["error"], body["error_description"].as_str()) {
            (Value::String(code), Some(description)) => &format!("{code}: {description}"),
            (error, _) => error["message"].as_str().unwrap_or(UNRECOGNIZED_ERROR),
        };
        let (status, text) = (self.status.as_u16(), sanitize(text, secret));
        format!("{service} answered {status}: {text}")
    }
}

/// Makes Google's text safe to show: one line, of limited length, with `secret` redacted.
pub fn sanitize(text: &str, secret: Option<&str>) -> String {
    let redacted = secret.map(|secret| text.replace(secret, "[redacted]"));
    let characters = redacted.as_deref().unwrap_or(text).chars();
    let characters = characters.map(|character| {
        if character.is_control() {
            ' '
        } else {
            character
        }
    });
    characters.take(MAX_MESSAGE_CHARACTERS).collect()
}

/// Parses seconds or a date: <https://www.rfc-editor.org/rfc/rfc9110#name-retry-after>.
fn parse_retry_after(value: &str) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(value).ok()?.timestamp();
        Timestamp::now().duration_until(date).try_into().ok()
    };
    let seconds = value.parse().ok().map(Duration::from_secs);
    seconds.or_else(until_date)
}
