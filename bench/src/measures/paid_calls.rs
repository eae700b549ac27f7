//! The calls and the log bytes that one change costs, from the handler through the worker.

use super::{BATCH, deliver, post};
use crate::lab::Lab;
use crate::report::{Report, number, per};
use crate::stand_ins::lambda::Function;
use crate::stand_ins::latency::Latency;
use crate::workload::{Blob, Custom};
use blobsync_core::model::record::State;
use blobsync_tests::gcs::Method;
use serde_json::{Value, json};
use std::fs;
use std::mem::take;
use std::time::Duration;

/// Outlasts the second that must pass between two syncs of a blob.
const BETWEEN_CHANGES: Duration = Duration::from_millis(1100);

/// Counts the calls to AWS and GCS for each kind of change, and the log bytes for a new blob.
pub async fn measure(lab: &mut Lab, report: &mut Report) {
    lab.reset(Latency::NONE);
    let mut functions = HandlerAndWorker {
        handler: lab.function("update-handler").await,
        worker: lab.function("sync-worker").await,
    };
    // Leaves out the calls that open connections.
    let first = lab.upload(1, Custom::OneKey)[0].change();
    functions.count(lab, &first, 1).await;

    let (one, many) = (
        lab.upload(1, Custom::OneKey),
        lab.upload(500, Custom::OneKey),
    );
    let mut forced = one[0].change();
    forced["force"] = json!(true);
    for (name, body, changes) in [
        ("new_blob", one[0].change(), 1),
        ("unchanged", one[0].change(), 1),
        ("array_of_500", many.iter().map(Blob::change).collect(), 500),
        ("known_blob_already_right", forced, 1),
    ] {
        tokio::time::sleep(BETWEEN_CHANGES).await;
        for (call, count) in functions.count(lab, &body, changes).await {
            report.add(format!("calls.{name}.{call}"), count);
        }
    }
    for blob in lab.upload(20, Custom::OneKey) {
        let log_bytes = || fs::read(lab.log()).expect("the log").len();
        let before = log_bytes();
        functions.count(lab, &blob.change(), 1).await;
        report.add("log_bytes_per_change", number(log_bytes() - before));
    }
    for blobs in [one, many] {
        lab.check_objects(&blobs);
        lab.check_records(&blobs, State::Synced);
    }
}

struct HandlerAndWorker {
    handler: Function,
    worker: Function,
}

impl HandlerAndWorker {
    async fn count(&mut self, lab: &Lab, body: &Value, changes: usize) -> Vec<(String, f64)> {
        post(&mut self.handler, body).await;
        let messages = lab.aws.lock().queues.take();
        for batch in messages.chunks(BATCH) {
            deliver(&mut self.worker, "bulk", batch).await;
        }
        let mut calls = take(&mut lab.aws.lock().calls);
        let counts = lab.google.gcs.counts();
        lab.google.gcs.forget_calls();
        for (name, method) in [("GET", Method::Get), ("PATCH", Method::Patch)] {
            let count = counts.of_method(method).try_into();
            calls.insert(name.to_owned(), count.expect("a modest count"));
        }
        (calls.into_iter())
            .map(|(call, count)| (call, per(count.into(), changes)))
            .collect()
    }
}
