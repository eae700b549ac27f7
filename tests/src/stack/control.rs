//! Acting on a stack: invocations, events, queues and crashes.

use std::process::Command;

use aws_credential_types::Credentials;
use aws_sdk_sqs::types::QueueAttributeName;
use blobsync_cloud::aws::signing::sign;
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use super::{Function, Queue, Stack};

impl Stack {
    /// Invokes a function and waits. `Err` holds the payload of a function error.
    pub async fn invoke(&self, function: Function, payload: &Value) -> Result<Value, Value> {
        let response = self.invocation(function, "RequestResponse", payload).await;
        let failed = response.headers().contains_key("x-amz-function-error");
        let body = response.text().await.expect("a payload");
        let body = serde_json::from_str(&body).unwrap_or(Value::Null);
        if failed { Err(body) } else { Ok(body) }
    }

    /// Invokes a function asynchronously.
    pub async fn invoke_later(&self, function: Function, payload: &Value) {
        self.invocation(function, "Event", payload).await;
    }

    /// Puts a `Blob Changed` event on the stack's bus.
    pub async fn put_event(&self, detail: &Value) {
        let entry = json!({
            "EventBusName": self.exports()["BLOBSYNC_EVENT_BUS"],
            "Source": "tests",
            "DetailType": "Blob Changed",
            "Detail": detail.to_string(),
        });
        let request = self.action("AWSEvents.PutEvents", &json!({"Entries": [entry]}));
        self.as_root("events", request).await;
    }

    /// Stops or resumes the delivery of both queues' messages to the worker.
    pub async fn set_delivery(&self, enabled: bool) {
        for mapping in ["SyncWorkerLive", "BulkWorkerQueue"] {
            let path = format!("event-source-mappings/{}", self.resource(mapping));
            let request = self.http.put(self.lambda_url(&path));
            self.as_root("lambda", request.json(&json!({"Enabled": enabled})))
                .await;
        }
    }

    /// How many messages a queue holds, whether visible or in flight.
    pub async fn queue_length(&self, queue: Queue) -> usize {
        let request = self.sqs().get_queue_attributes();
        let answer = request
            .queue_url(self.queue_url(queue))
            .attribute_names(QueueAttributeName::ApproximateNumberOfMessages)
            .attribute_names(QueueAttributeName::ApproximateNumberOfMessagesNotVisible)
            .send()
            .await;
        let counts = answer.expect("attributes").attributes.unwrap_or_default();
        let counts = counts.values().map(|count| count.parse::<usize>());
        counts.sum::<Result<_, _>>().expect("counts")
    }

    /// Sends SIGKILL to the function's processes, and returns how many there were.
    pub fn kill(&self, function: Function) -> usize {
        // Check the process group first, since the id of an ended process may have been reused.
        let script = r#"[ "$(ps -o pgid= -p "$1")" -eq "$2" ] && kill -KILL "$1""#;
        let group = self.description.process_group.to_string();
        let killed = self.processes(function).into_iter().filter(|process| {
            let shell = Command::new("sh")
                .args(["-c", script, "sh", &process.id, &group])
                .output();
            shell.expect("sh").status.success()
        });
        killed.count()
    }

    /// A request for an action of AWS's JSON protocol, such as `AmazonSQS.PurgeQueue`.
    pub fn action(&self, target: &str, body: &Value) -> RequestBuilder {
        self.http
            .post(&self.exports()["AWS_ENDPOINT_URL"])
            .header("x-amz-target", target)
            .header("content-type", "application/x-amz-json-1.0")
            .json(body)
    }

    /// Signs a request to the emulator and sends it.
    pub async fn send_signed(
        &self,
        credentials: Credentials,
        service: &str,
        request: RequestBuilder,
    ) -> Response {
        let mut request = request.build().expect("a request");
        let region = &self.exports()["AWS_REGION"];
        sign(&mut request, credentials, region, service).expect("a signature");
        self.http.execute(request).await.expect("an answer")
    }

    /// Sends a request as the account's root, and requires that it succeed.
    pub async fn as_root(&self, service: &str, request: RequestBuilder) -> Response {
        let key = &self.exports()["AWS_ACCESS_KEY_ID"];
        let secret = &self.exports()["AWS_SECRET_ACCESS_KEY"];
        let root = Credentials::new(key, secret, None, None, "emulator");
        let response = self.send_signed(root, service, request).await;
        let status = response.status();
        assert!(status.is_success(), "{status}: {:?}", response.text().await);
        response
    }

    /// A request to invoke a function, of the type `RequestResponse`, `Event` or `DryRun`.
    pub fn invoke_request(&self, function: Function, kind: &str) -> RequestBuilder {
        let path = format!("functions/{}/invocations", self.function_name(function));
        let request = self.http.post(self.lambda_url(&path));
        request.header("x-amz-invocation-type", kind)
    }

    async fn invocation(&self, function: Function, kind: &str, payload: &Value) -> Response {
        let request = self.invoke_request(function, kind).json(payload);
        self.as_root("lambda", request).await
    }

    fn lambda_url(&self, path: &str) -> String {
        format!("{}/2015-03-31/{path}", self.exports()["AWS_ENDPOINT_URL"])
    }
}
