//! How slowly, how strictly and how unreliably the stand-in answers.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::calls::Method;

/// The stand-in's latencies and limits, which apply to every call.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Behaviour {
    /// How long a GET of an object or a bucket takes.
    pub get_latency_ms: u64,
    /// How long a PATCH takes. Another PATCH of the same object in that time gets 409.
    pub patch_latency_ms: u64,
    /// A PATCH this soon after the object's last one gets 429.
    pub write_interval_ms: u64,
    /// The most objects on a page, whatever `maxResults` asks for.
    pub page_size: usize,
    /// Puts an empty page, which still has a token, before each page of a listing.
    pub empty_pages: bool,
    /// A call without this bearer token gets 401.
    pub required_token: Option<String>,
    /// Drops the notification of every upload.
    pub lose_notifications: bool,
}

impl Default for Behaviour {
    fn default() -> Self {
        Self {
            get_latency_ms: 0,
            patch_latency_ms: 0,
            write_interval_ms: 1000,
            page_size: 1000,
            empty_pages: false,
            required_token: None,
            lose_notifications: false,
        }
    }
}

impl Behaviour {
    /// How long a call of this method takes.
    pub(super) fn latency(&self, method: Method) -> Duration {
        Duration::from_millis(match method {
            Method::Get | Method::Bucket => self.get_latency_ms,
            Method::Patch => self.patch_latency_ms,
            Method::List | Method::Upload | Method::Delete => 0,
        })
    }
}

/// A failure or delay to inject into some calls. The default matches every call, and does nothing.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fault {
    /// Affects only calls of this method.
    pub method: Option<Method>,
    /// Affects only calls about this object.
    pub key: Option<String>,
    /// Affects only this share of the calls, from 0 to 1.
    pub share: Option<f64>,
    /// Ends after affecting this many calls.
    pub times: Option<u64>,
    /// Delays the call. It then goes ahead, even if its caller has disconnected.
    pub delay_ms: u64,
    /// Answers with this error in place of doing the work.
    pub status: Option<u16>,
    /// The error's `message`, in place of a generic one.
    pub message: Option<String>,
    /// The error's `reason`, if not the usual one for its status.
    pub reason: Option<String>,
    /// A raw body to send in place of Google's JSON error, as a proxy would.
    pub body: Option<String>,
    /// The error's `Retry-After` header, in seconds.
    pub retry_after: Option<u64>,
    /// Never answers, in place of doing the work.
    pub hang: bool,
    /// Does the work before it fails or hangs.
    pub applied: bool,
}

impl Fault {
    /// A fault that answers every call with this HTTP status.
    pub fn status(status: u16) -> Self {
        Self {
            status: Some(status),
            ..Self::default()
        }
    }

    /// Decides whether the fault affects this call. If so, uses up one of its `times`.
    pub(super) fn fires(
        &mut self,
        method: Method,
        key: Option<&str>,
        rng: &mut fastrand::Rng,
    ) -> bool {
        let fires = self.times != Some(0)
            && self.method.is_none_or(|only| only == method)
            && self.key.as_deref().is_none_or(|only| Some(only) == key)
            && self.share.is_none_or(|share| rng.f64() < share);
        if fires && let Some(times) = &mut self.times {
            *times -= 1;
        }
        fires
    }

    /// Whether an affected call leaves the bucket untouched.
    pub(super) fn prevents_work(&self) -> bool {
        (self.hang || self.status.is_some()) && !self.applied
    }
}
