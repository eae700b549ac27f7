//! From the start of a process to the reply to its first event, with no added latency.

use super::{deliver, post};
use crate::lab::Lab;
use crate::peers;
use crate::report::{Report, ms};
use crate::stand_ins::lambda::Function;
use crate::stand_ins::latency::Latency;
use crate::workload::Custom;
use blobsync_core::model::record::State;
use jiff::Timestamp;

const STARTS: usize = 21;

/// Times cold starts of an empty function, the handler, the worker and the Python worker.
pub async fn measure(lab: &mut Lab, report: &mut Report) {
    lab.reset(Latency::NONE);
    // The first round reads the programs from disk and lets Python compile its source.
    round(lab, &mut Report::default()).await;
    for _ in 0..STARTS {
        round(lab, report).await;
    }
}

async fn round(lab: &mut Lab, report: &mut Report) {
    let mut empty = lab.function("empty-function").await;
    let floor = empty.invoke("{}".into()).await.since_start;
    report.add("cold_start.empty_function_ms", ms(floor));
    drop(empty);

    let blobs = lab.upload(1, Custom::OneKey);
    let mut handler = lab.function("update-handler").await;
    let accepted = post(&mut handler, &blobs[0].change()).await.since_start;
    report.add("cold_start.handler_ms", ms(accepted));
    drop(handler);
    lab.check_records(&blobs, State::Pending);

    let ours = first_sync(lab, async |lab| lab.function("sync-worker").await).await;
    let python = first_sync(lab, async |lab| peers::python_worker(lab, 1).await).await;
    report.add("cold_start.worker_ms", ours);
    report.add("cold_start.python_ms", python);
    report.add("cold_start_vs_python", python / ours);
}

async fn first_sync(lab: &mut Lab, start: impl AsyncFnOnce(&Lab) -> Function) -> f64 {
    let blobs = lab.upload(1, Custom::OneKey);
    let messages = lab.record(&blobs, Timestamp::now());
    let mut worker = start(lab).await;
    let reply = deliver(&mut worker, "live", &messages).await;
    lab.check_objects(&blobs);
    ms(reply.since_start)
}
