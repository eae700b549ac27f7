//! Signed calls to the AWS services that blobsync uses too little to need their SDKs.

use super::signing::sign;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_types::SdkConfig;
use reqwest::header::ACCEPT_ENCODING;
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde_json::Value;
use std::error::Error;

/// Why a signed call gave no result.
#[derive(Debug, thiserror::Error)]
pub enum AwsCallError {
    /// The request could not be signed or sent, or its reply could not be read.
    #[error(transparent)]
    NoAnswer(#[from] Box<dyn Error + Send + Sync>),
    /// The service refused the call, or an invoked function failed. Holds the error message.
    #[error("{0}")]
    Failed(String),
}

/// A client for one service's JSON API in the function's own region. It has no timeout: the caller
/// sets one.
pub struct SignedClient {
    service: &'static str,
    client: Client,
    credentials: SharedCredentialsProvider,
    region: String,
    endpoint: String,
}

impl SignedClient {
    /// Makes a client. Panics unless `config` has credentials and a region, as one from
    /// [`sdk_config`](super::sdk_config) does.
    pub fn new(config: &SdkConfig, client: Client, service: &'static str) -> Self {
        let region = config.region().expect("it has a region").to_string();
        let endpoint = match config.endpoint_url() {
            Some(url) => url.trim_end_matches('/').to_owned(),
            None if region.starts_with("cn-") => {
                format!("https://{service}.{region}.amazonaws.com.cn")
            }
            None => format!("https://{service}.{region}.amazonaws.com"),
        };
        Self {
            service,
            client,
            credentials: config.credentials_provider().expect("it has credentials"),
            region,
            endpoint,
        }
    }

    /// Begins a request to the service.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client
            .request(method, format!("{}{path}", self.endpoint))
    }

    /// Signs and sends a request, and returns its reply.
    pub async fn call(&self, request: RequestBuilder) -> Result<Value, AwsCallError> {
        let response = self.send(request).await?;
        let status = response.status();
        let has_failed = response.headers().contains_key("x-amz-function-error");
        let answer: Value = response.json().await.map_err(Box::from)?;
        if status == StatusCode::OK && !has_failed {
            return Ok(answer);
        }
        let names = ["errorMessage", "message", "Message"];
        let message = names.iter().find_map(|name| answer[name].as_str());
        let message = message.map_or_else(|| format!("AWS answered {status}"), str::to_owned);
        Err(AwsCallError::Failed(message))
    }

    async fn send(
        &self,
        request: RequestBuilder,
    ) -> Result<reqwest::Response, Box<dyn Error + Send + Sync>> {
        let mut request = request.header(ACCEPT_ENCODING, "identity").build()?;
        let credentials = self.credentials.provide_credentials().await?;
        sign(&mut request, credentials, &self.region, self.service)?;
        Ok(self.client.execute(request).await?)
    }
}
