//! One measured instance of a function.

use crate::process::Process;
use blobsync_tests::stack::stand_ins::runtime_api::RuntimeApi;
use serde_json::Value;
use std::process::Command;
use std::time::Duration;

/// A running function, with the Runtime API that gives it its events.
pub struct Function {
    /// The function's process, for reading its CPU time and memory.
    pub process: Process,
    api: RuntimeApi,
}

/// A function's result for one event, and how long it took.
pub struct Invoked {
    /// The JSON that the function returned.
    pub body: Value,
    /// The time from the function's receipt of the event to its result.
    pub took: Duration,
    /// The time from the start of the process to the result. For a first event, that is the cold
    /// start.
    pub since_start: Duration,
}

impl Function {
    /// Starts `command` as a measured process, with a Runtime API of its own.
    pub async fn start(mut command: Command) -> Self {
        let api = RuntimeApi::start(&mut command);
        let process = Process::start(command).await;
        Self { process, api }
    }

    /// Gives the function one event. Panics on a function error or a timeout.
    pub async fn invoke(&mut self, event: String) -> Invoked {
        let posted = self.api.invoke(event).await;
        Invoked {
            body: posted.result().expect("no function error"),
            took: posted.took,
            since_start: posted.at - self.process.started,
        }
    }
}
