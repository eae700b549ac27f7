//! What the functions of a stack have done.

use aws_credential_types::Credentials;
use serde::Deserialize;
use serde_json::Value;

use super::{Function, Stack};

/// An answered request to DynamoDB, SQS or Secrets Manager.
#[derive(Debug, Deserialize)]
pub struct AwsRequest {
    access_key: String,
    /// The AWS service that was called.
    pub service: String,
    /// The API action, such as `PutItem`.
    pub operation: String,
    /// The request's JSON body.
    pub body: Value,
    /// The response's HTTP status.
    pub status: u16,
    /// The error's type, if the request failed.
    pub error: Option<String>,
}

/// A process that the emulator started for a function. It may have ended since.
pub(super) struct FunctionProcess {
    /// The operating system's process id.
    pub id: String,
    /// The temporary credentials of the function's role.
    pub credentials: Credentials,
}

impl Stack {
    /// All that the function has printed so far.
    pub fn logs(&self, function: Function) -> String {
        self.log_lines(function).join("\n")
    }

    /// The lines of its log that are JSON: events and metrics.
    pub fn log_events(&self, function: Function) -> Vec<Value> {
        let lines = self.log_lines(function);
        let events = lines.iter().map(|line| serde_json::from_str(line));
        events.filter_map(Result::ok).collect()
    }

    /// The function's requests to AWS, in the order of their answers.
    pub fn aws_requests(&self, function: Function) -> Vec<AwsRequest> {
        let Some(role) = self.role_credentials(function) else {
            return Vec::new();
        };
        let lines = self.dev.lines("requests.jsonl");
        lines
            .iter()
            .map(|line| serde_json::from_str::<AwsRequest>(line).expect("a request"))
            .filter(|request| request.access_key == role.access_key_id())
            .collect()
    }

    /// The credentials that the function runs with, once it has been invoked.
    pub fn role_credentials(&self, function: Function) -> Option<Credentials> {
        Some(self.processes(function).pop()?.credentials)
    }

    /// The most memory that any of the function's running processes has held.
    #[cfg(target_os = "linux")]
    pub fn peak_memory_mib(&self, function: Function) -> u64 {
        let peak_kib = |process: FunctionProcess| {
            let status = std::fs::read_to_string(format!("/proc/{}/status", process.id)).ok()?;
            let mut after = status.split_once("VmHWM:")?.1.split_whitespace();
            after.next()?.parse::<u64>().ok()
        };
        let peaks = self.processes(function).into_iter().filter_map(peak_kib);
        peaks.max().expect("a running process") / 1024
    }

    /// Every process started for the function so far, oldest first.
    pub(super) fn processes(&self, function: Function) -> Vec<FunctionProcess> {
        let parse = |line: &String| {
            let [id, key, secret, token] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("not a process: {line}");
            };
            FunctionProcess {
                id: id.into(),
                credentials: Credentials::new(key, secret, Some(token.into()), None, "emulator"),
            }
        };
        let lines = self.dev.lines(&format!("processes/{}", function.binary()));
        lines.iter().map(parse).collect()
    }

    fn log_lines(&self, function: Function) -> Vec<String> {
        self.dev.lines(&format!("logs/{}.log", function.binary()))
    }
}
