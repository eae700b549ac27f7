//! The two calls that blobsync makes to Lambda's own API.
//!
//! They do not use `aws-sdk-lambda`. In a debug build, version 1.169 takes 23 s to compile and adds
//! 4.8 MB to `admin-handler` and 1.7 MB to `sync-worker`, which never calls it. It would replace
//! only this file, since the command needs the signing code too.

use super::signed::{AwsCallError, SignedClient};
use aws_types::SdkConfig;
use reqwest::{Client, Method};
use serde_json::Value;

/// A client for Lambda's API. It has no timeout: the caller sets one.
pub struct Lambda(SignedClient);

impl Lambda {
    /// Makes a client from a configuration that [`sdk_config`](super::sdk_config) gave.
    pub fn new(config: &SdkConfig, client: Client) -> Self {
        Self(SignedClient::new(config, client, "lambda"))
    }

    /// Invokes a function and waits for its result:
    /// <https://docs.aws.amazon.com/lambda/latest/api/API_Invoke.html>.
    pub async fn invoke(&self, function: &str, event: &Value) -> Result<Value, AwsCallError> {
        let path = format!("/2015-03-31/functions/{function}/invocations");
        self.0
            .call(self.0.request(Method::POST, &path).json(event))
            .await
    }

    /// Fetches the account's limits and usage in the region:
    /// <https://docs.aws.amazon.com/lambda/latest/api/API_GetAccountSettings.html>.
    pub async fn account_settings(&self) -> Result<Value, AwsCallError> {
        self.0
            .call(self.0.request(Method::GET, "/2016-08-19/account-settings"))
            .await
    }
}
