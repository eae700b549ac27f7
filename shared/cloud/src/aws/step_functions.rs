//! The one call that blobsync makes to Step Functions.

use super::signed::{AwsCallError, SignedClient};
use aws_types::SdkConfig;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method};
use serde_json::json;

/// A client for one state machine. It has no timeout: the caller sets one.
pub struct StateMachine {
    client: SignedClient,
    arn: String,
}

impl StateMachine {
    /// Makes a client from a configuration that [`sdk_config`](super::sdk_config) gave.
    pub fn new(config: &SdkConfig, client: Client, arn: &str) -> Self {
        Self {
            client: SignedClient::new(config, client, "states"),
            arn: arn.to_owned(),
        }
    }

    /// Starts an execution, and does not wait for it:
    /// <https://docs.aws.amazon.com/step-functions/latest/apireference/API_StartExecution.html>.
    pub async fn start(&self) -> Result<(), AwsCallError> {
        let request = (self.client.request(Method::POST, "/"))
            .header(CONTENT_TYPE, "application/x-amz-json-1.0")
            .header("x-amz-target", "AWSStepFunctions.StartExecution")
            .body(json!({"stateMachineArn": self.arn, "input": "{}"}).to_string());
        self.client.call(request).await.map(drop)
    }
}
