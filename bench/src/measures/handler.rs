//! What a caller waits for: `POST /changes` on a warm handler.

use super::post;
use crate::lab::Lab;
use crate::report::{Report, ms, per};
use crate::stand_ins::latency::Latency;
use crate::workload::{Blob, Custom};
use blobsync_core::model::record::State;
use serde_json::Value;

/// Each is posted twice: a blob that is already on record costs one more call.
const BLOBS: usize = 150;
const ARRAYS: usize = 7;

/// Measures the handler's latency, CPU and memory, for single changes and for large requests.
pub async fn measure(lab: &mut Lab, report: &mut Report) {
    single_changes(lab, report).await;
    let shapes = [
        ("500_changes", 500, 500, Custom::OneKey),
        ("500_changes_to_one_blob", 500, 1, Custom::OneKey),
        ("1_change_with_8_kib", 1, 1, Custom::Full),
        // About as many as fit in a request's 4 MiB.
        ("450_changes_with_8_kib", 450, 450, Custom::Full),
        ("170_changes_with_2704_keys", 170, 170, Custom::Dense),
    ];
    for (name, changes, distinct, custom) in shapes {
        lab.reset(Latency::TYPICAL);
        let mut handler = lab.function("update-handler").await;
        for _ in 0..ARRAYS {
            let blobs = lab.new_blobs(distinct, custom);
            let array: Value = blobs
                .iter()
                .map(Blob::change)
                .cycle()
                .take(changes)
                .collect();
            let reply = post(&mut handler, &array).await;
            lab.check_records(&blobs, State::Pending);
            assert_eq!(lab.aws.lock().queues.take().len(), distinct);
            report.add(format!("handler.{name}.ms"), ms(reply.took));
        }
        let process = &handler.process;
        let cpu = per(ms(process.cpu()), ARRAYS);
        report.add(format!("handler.{name}.cpu_ms"), cpu);
        report.add(format!("handler.{name}.peak_mib"), process.peak_mib());
    }
}

async fn single_changes(lab: &mut Lab, report: &mut Report) {
    lab.reset(Latency::TYPICAL);
    let blobs = lab.new_blobs(BLOBS, Custom::OneKey);
    let mut handler = lab.function("update-handler").await;
    for blob in &blobs {
        for name in ["handler.new_blob.ms", "handler.known_blob.ms"] {
            report.add(name, ms(post(&mut handler, &blob.change()).await.took));
        }
    }
    lab.check_records(&blobs, State::Pending);
    let cpu = per(ms(handler.process.cpu()), 2 * BLOBS);
    report.add("handler.one_change.cpu_ms", cpu);
}
