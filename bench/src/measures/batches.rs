//! The worker alone, on batches of many shapes. Each shape is timed in a process of its own, and
//! then one process is given them all, for the peak of its memory.

use self::Content::{Foreign, ForeignWithLongKeys, New, Replacing};
use super::{BATCH, LIVE_BATCH, deliver};
use crate::lab::{BUCKET, BULK_RATE, Lab};
use crate::report::{Report, ms, per};
use crate::stand_ins::lambda::Function;
use crate::stand_ins::latency::Latency;
use crate::stand_ins::sqs;
use crate::workload::{Blob, Custom};
use blobsync_core::model::record::State;
use blobsync_tests::gcs::{Fault, Method};
use jiff::Timestamp;
use std::process::Command;
use std::time::Duration;

/// The size of most batches of the largest records. The worker has only a few of them in progress,
/// so a larger batch takes longer and holds no more of them.
const HEAVY_BATCH: usize = 100;

/// What a batch's blobs are like.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    New(Custom),
    /// The object already holds custom metadata, all of which must be replaced or removed.
    Replacing(Custom),
    /// Small records, and then [`HEAVY_BATCH`] large ones.
    EndingIn(Custom),
    /// Small records, of which every nth has an object with custom metadata from its uploader.
    Foreign(Custom, usize),
    /// Like `Foreign` for every blob, and each has the longest key that GCS allows.
    ForeignWithLongKeys(Custom),
    AllOneBlob,
    AllFailing,
}

/// A name, the number of messages, and their blobs. A batch of up to ten is live.
#[derive(Clone, Copy)]
struct Shape(&'static str, usize, Content);

const SHAPES: [Shape; 18] = [
    Shape("plain", 1, New(Custom::OneKey)),
    Shape("plain", LIVE_BATCH, New(Custom::OneKey)),
    Shape("plain", BULK_RATE, New(Custom::OneKey)),
    Shape("with_8_kib", BULK_RATE, New(Custom::Full)),
    Shape("with_2704_keys", HEAVY_BATCH, New(Custom::Dense)),
    Shape("replacing_2704_keys", HEAVY_BATCH, Replacing(Custom::Dense)),
    Shape("with_8_kib_escaped", HEAVY_BATCH, New(Custom::Escaped)),
    Shape(
        "removing_13650_keys",
        HEAVY_BATCH,
        Replacing(Custom::DenseWithRemovals),
    ),
    Shape(
        "removing_40_kib_escaped",
        HEAVY_BATCH,
        Replacing(Custom::EscapedWithRemovals),
    ),
    Shape(
        "ending_in_8_kib_escaped",
        BULK_RATE,
        Content::EndingIn(Custom::Escaped),
    ),
    Shape("with_2704_keys", 10 * HEAVY_BATCH, New(Custom::Dense)),
    Shape("foreign_8_kib", BULK_RATE, Foreign(Custom::Full, 1)),
    Shape("foreign_2704_keys", BULK_RATE, Foreign(Custom::Dense, 1)),
    Shape("foreign_escaped", BULK_RATE, Foreign(Custom::Escaped, 1)),
    Shape("a_tenth_foreign", BULK_RATE, Foreign(Custom::Escaped, 10)),
    Shape(
        "foreign_long_keys",
        BULK_RATE,
        ForeignWithLongKeys(Custom::Escaped),
    ),
    Shape("for_one_blob", BULK_RATE, Content::AllOneBlob),
    Shape("failing", BULK_RATE, Content::AllFailing),
];

/// Reports each shape's time, CPU and memory, and the worker's peak over them all.
pub async fn measure(lab: &mut Lab, report: &mut Report) {
    let mut peak_mib: f64 = 0.0;
    for shape @ Shape(name, count, _) in SHAPES {
        let worker = lab.program("sync-worker");
        let name = format!("batch.{count}_{name}");
        peak_mib = peak_mib.max(shape.time(lab, report, worker, &name).await);
    }
    let mut worker = lab.program("sync-worker");
    worker.env_remove("BLOBSYNC_BULK_RATE");
    let shape = Shape("plain", BATCH, New(Custom::OneKey));
    (shape.time(lab, report, worker, "batch.100_at_the_default_rate")).await;

    let mixed = peak_over_every_shape(lab).await;
    report.add("batch.of_every_shape.peak_mib", mixed);
    // The bound is for any mix of batches, and one shape over and over can be the worst.
    report.add("worker_peak_mib", mixed.max(peak_mib));
}

/// The peak memory of one process that meets every shape twice. It can exceed the peak of any one
/// shape, since the process keeps its connections and its freed memory from batch to batch.
async fn peak_over_every_shape(lab: &mut Lab) -> f64 {
    lab.reset(Latency::TYPICAL);
    let mut worker = lab.function("sync-worker").await;
    // A slower bucket keeps more blobs in progress, and so more connections open.
    for slowness in [1, 3] {
        lab.set_latency(Latency {
            get: Latency::TYPICAL.get * slowness,
            patch: Latency::TYPICAL.patch * slowness,
            ..Latency::TYPICAL
        });
        for shape in SHAPES {
            shape.run(lab, &mut worker).await;
        }
    }
    worker.process.peak_mib()
}

impl Shape {
    /// Times a few batches in a process of their own, and gives its peak memory.
    async fn time(self, lab: &mut Lab, report: &mut Report, worker: Command, name: &str) -> f64 {
        lab.reset(Latency::TYPICAL);
        let mut worker = Function::start(worker).await;
        report.add(
            format!("{name}.first_ms"),
            ms(self.run(lab, &mut worker).await),
        );
        let cpu_before = worker.process.cpu();
        let batches = if self.1 > LIVE_BATCH { 2 } else { 21 };
        for _ in 0..batches {
            report.add(format!("{name}.ms"), ms(self.run(lab, &mut worker).await));
        }
        let cpu = worker.process.cpu().saturating_sub(cpu_before);
        report.add(format!("{name}.cpu_ms"), per(ms(cpu), batches));
        report.add(format!("{name}.peak_mib"), worker.process.peak_mib());
        worker.process.peak_mib()
    }

    async fn run(self, lab: &mut Lab, worker: &mut Function) -> Duration {
        let Self(_, size, content) = self;
        let queue = if size > LIVE_BATCH { "bulk" } else { "live" };
        let (count, custom) = match content {
            New(custom) | Replacing(custom) => (size, custom),
            Content::EndingIn(_) => (size - HEAVY_BATCH, Custom::OneKey),
            Foreign(_, nth) => (size - size / nth, Custom::OneKey),
            ForeignWithLongKeys(_) => (0, Custom::OneKey),
            Content::AllOneBlob => (1, Custom::OneKey),
            Content::AllFailing => (size, Custom::OneKey),
        };
        let mut blobs = lab.upload(count, custom);
        if let Content::EndingIn(custom) = content {
            for mut blob in lab.new_blobs(HEAVY_BATCH, custom) {
                blob.key.insert(0, '~');
                lab.google.gcs.put(BUCKET, &blob.key, Blob::uploaded());
                blobs.push(blob);
            }
        }
        if let Foreign(custom, _) | ForeignWithLongKeys(custom) = content {
            for mut blob in lab.new_blobs(size - count, custom) {
                if let ForeignWithLongKeys(_) = content {
                    blob.key = format!("{:0>1024}", blob.key);
                }
                let uploaded = blob.make_foreign();
                lab.google.gcs.put(BUCKET, &blob.key, uploaded);
                blobs.push(blob);
            }
        }
        if let Replacing(_) = content {
            for blob in &blobs {
                lab.google.gcs.put(BUCKET, &blob.key, blob.outdated());
            }
        }
        let mut messages = lab.record(&blobs, Timestamp::now());
        messages.resize(size, messages[0].clone());
        if content == Content::AllFailing {
            lab.google.gcs.inject(Fault {
                method: Some(Method::Patch),
                ..Fault::status(503)
            });
            let reply = worker.invoke(sqs::event(queue, &messages)).await;
            lab.google.gcs.heal();
            let failures = reply.body["batchItemFailures"].as_array();
            assert_eq!(failures.map(Vec::len), Some(size));
            lab.check_records(&blobs, State::Pending);
            return reply.took;
        }
        let reply = deliver(worker, queue, &messages).await;
        lab.check_objects(&blobs);
        lab.check_records(&blobs, State::Synced);
        reply.took
    }
}
