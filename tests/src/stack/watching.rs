//! A stack's notifications and scans, as Pub/Sub and Step Functions see them.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::Stack;
use crate::gcs::Subscription;

impl Stack {
    /// A subscription that pushes to the stack's route for notifications, with a valid token.
    pub fn subscription(&self) -> Subscription {
        Subscription {
            url: self.exports()["BLOBSYNC_NOTIFICATIONS_URL"].clone(),
            token: self.exports()["BLOBSYNC_NOTIFICATIONS_TOKEN"].clone(),
        }
    }

    /// A correctly signed token like the subscription's, but with one claim changed.
    pub async fn token_with(&self, claim: &str, value: Value) -> String {
        let token = self.subscription().token;
        let encoded = token.split('.').nth(1).expect("a token has three parts");
        let json = URL_SAFE_NO_PAD.decode(encoded).expect("base64");
        let mut claims: Value = serde_json::from_slice(&json).expect("claims");
        claims[claim] = value;
        let request = self.http.post(format!("{}/token", self.description.issuer));
        let answer = request.json(&claims).send().await.expect("an answer");
        let answer: Value = answer.json().await.expect("JSON");
        answer["token"].as_str().expect("a token").to_owned()
    }

    /// Pushes once as the pushing account, and returns the answer's status and body.
    pub async fn push(&self, envelope: &Value) -> (u16, Value) {
        self.push_with(Some(&self.subscription().token), envelope.to_string())
            .await
    }

    /// Pushes any text with any token, or with none.
    pub async fn push_with(&self, token: Option<&str>, body: String) -> (u16, Value) {
        let mut request = self.http.post(format!("{}/notifications", self.url()));
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        let request = request.header("content-type", "application/json");
        let answer = request.body(body).send().await.expect("an answer");
        (answer.status().as_u16(), answer.json().await.expect("JSON"))
    }

    /// The status of each execution of the scan's state machine, such as `SUCCEEDED`.
    pub async fn scan_executions(&self) -> Vec<String> {
        self.of_each_execution("status").await
    }

    /// The events of all those executions, as JSON text.
    pub async fn scan_history(&self) -> String {
        let mut history = String::new();
        for arn in self.of_each_execution("executionArn").await {
            let events = self.step_functions("GetExecutionHistory", json!({"executionArn": arn}));
            history += &events.await.to_string();
        }
        history
    }

    async fn of_each_execution(&self, field: &str) -> Vec<String> {
        let machine = json!({"stateMachineArn": self.resource("ScanStateMachine")});
        let answer = self.step_functions("ListExecutions", machine).await;
        let executions = answer["executions"].as_array().expect("a list").iter();
        let text = |execution: &Value| execution[field].as_str().expect("text").to_owned();
        executions.map(text).collect()
    }

    async fn step_functions(&self, action: &str, body: Value) -> Value {
        let request = self.action(&format!("AWSStepFunctions.{action}"), &body);
        let answer = self.as_root("states", request).await;
        answer.json().await.expect("JSON")
    }
}
