//! HTTP for the API client: signing, timeouts and retries.

use super::CallError;
use super::credentials::Signer;
use crate::connection::Connection;
use anyhow::{Context, Result, ensure};
use blobsync_audit::backoff::Backoff;
use blobsync_cloud::google::is_confidential;
use blobsync_cloud::https;
use blobsync_core::model::settings::Settings;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, Method, Url};
use serde::de::DeserializeOwned;
use std::time::Duration;

/// A little over API Gateway's own 30 seconds, so that its error arrives first.
const TIMEOUT: Duration = Duration::from_secs(35);

/// A request to one route, which can be sent more than once.
pub struct Call {
    method: Method,
    path: &'static str,
    query: String,
    body: Option<String>,
}

impl Call {
    /// A GET, with its query's values percent-encoded.
    pub fn get(path: &'static str, query: &[(&str, &str)]) -> Self {
        let pairs = query.iter().enumerate().map(|(index, (name, value))| {
            let mark = if index == 0 { '?' } else { '&' };
            format!("{mark}{name}={}", https::encode(value))
        });
        Self {
            method: Method::GET,
            path,
            query: pairs.collect::<Vec<_>>().concat(),
            body: None,
        }
    }

    /// A POST with a JSON body.
    pub fn post(path: &'static str, body: String) -> Self {
        Self {
            method: Method::POST,
            path,
            query: String::new(),
            body: Some(body),
        }
    }

    /// The method and the path, such as `GET /blobs`, for error messages.
    pub fn route(&self) -> String {
        format!("{} {}", self.method, self.path)
    }
}

/// Sends calls to one deployment.
pub struct Transport {
    client: Client,
    /// The base URL, without a trailing slash. It may have a path, which routes are added to.
    pub url: String,
    /// `None` if requests go unsigned, to a local stack.
    pub signer: Option<Signer>,
}

impl Transport {
    /// Validates the URL and finds AWS credentials.
    pub async fn new(connection: &Connection, settings: &Settings) -> Result<Self> {
        let url = connection.url.as_deref().map(str::trim);
        let url = (url.filter(|url| !url.is_empty())).context(
            "BLOBSYNC_URL is not set. Set it to the stack's Url output, \
             or run `source .dev/env` for a local stack",
        )?;
        let url = Url::parse(url).ok().filter(|url| {
            !url.authority().contains('@') && url.query().or(url.fragment()).is_none()
        });
        let url = url.context(
            "--url or BLOBSYNC_URL must be a URL that begins with https://, with no user, query \
             or fragment",
        )?;
        ensure!(
            is_confidential(url.as_str()),
            "--url or BLOBSYNC_URL must be an https URL. Plain http is allowed only on loopback, \
             as in http://127.0.0.1"
        );
        let client = https::client(settings)?;
        Ok(Self {
            signer: Signer::find(&url, connection.instance_credentials, &client).await?,
            url: url.as_str().trim_end_matches('/').to_owned(),
            client,
        })
    }

    /// Sends a call, and retries transient errors for about two seconds. Every route is safe to
    /// call twice.
    pub async fn send_with_retries<T: DeserializeOwned>(
        &self,
        call: &Call,
    ) -> Result<T, CallError> {
        let mut backoff = Backoff::INTERACTIVE;
        loop {
            match self.send(call).await {
                Err(error) if error.is_transient() => {
                    let wait = backoff.next_wait(error.retry_after()).ok_or(error)?;
                    tokio::time::sleep(wait).await;
                }
                result => return result,
            }
        }
    }

    /// Sends a call once, and parses its JSON reply.
    pub async fn send<T: DeserializeOwned>(&self, call: &Call) -> Result<T, CallError> {
        let unreachable =
            |error: reqwest::Error| CallError::Unreachable(https::describe(&error.without_url()));
        let url = format!("{}{}{}", self.url, call.path, call.query);
        let mut request = self.client.request(call.method.clone(), url);
        if let Some(body) = &call.body {
            request = request.header(CONTENT_TYPE, "application/json");
            request = request.body(body.clone());
        }
        let mut request = request.timeout(TIMEOUT).build().map_err(unreachable)?;
        if let Some(signer) = &self.signer {
            signer.sign(&mut request).await?;
        }
        let response = self.client.execute(request).await.map_err(unreachable)?;
        let status = response.status();
        let retry_after = (response.headers().get(RETRY_AFTER))
            .and_then(|value| value.to_str().ok()?.parse().ok())
            .map(Duration::from_secs);
        let body = response.bytes().await.map_err(unreachable)?;
        if !status.is_success() {
            return Err(CallError::of_reply(
                call.route(),
                status,
                retry_after,
                &body,
            ));
        }
        serde_json::from_slice(&body).map_err(|_| CallError::UnexpectedReply(call.route()))
    }
}
