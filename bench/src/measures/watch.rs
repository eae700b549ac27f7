//! Watching a bucket: one notification, a burst of them, and the scan.

use super::{LIVE_BATCH, deliver};
use crate::lab::{BUCKET, Lab};
use crate::process::stand_ins_cpu;
use crate::report::{Report, ms, number, per};
use crate::stand_ins::lambda::Function;
use crate::stand_ins::latency::Latency;
use crate::workload::Custom;
use blobsync_tests::gcs::{Fields, Method};
use jiff::Timestamp;
use serde_json::{Value, json};
use std::mem::take;
use std::time::Duration;

const PUSH: &str = include_str!("../../../tests/events/http-post-notifications.json");
const UPLOADS: usize = 41;
const STORM: usize = 1000;
const SCANNED: usize = 1_000_000;

/// The share of a core that the scanner's 1,024 MB give it.
const SCANNER_CORES: f64 = 1024.0 / 1769.0;
/// List prices in dollars, as in `docs/cost.md`.
const LISTING_PRICE: f64 = 5e-6;
const BYTE_PRICE: f64 = 0.12 / 1_073_741_824.0;
const SCANNER_SECOND_PRICE: f64 = 16.6667e-6;
/// An upper bound for any call to AWS except a read of 100 records, which is priced below.
const AWS_CALL_PRICE: f64 = 5e-6;
const READ_OF_100_PRICE: f64 = 12.5e-6;

/// Measures how soon a notified upload is safe, a burst of notifications, and a scan's time and
/// cost.
pub async fn measure(lab: &mut Lab, report: &mut Report) {
    lab.reset(Latency::TYPICAL);
    let mut functions = HandlerAndWorker::start(lab).await;
    functions.upload_to_safe(lab, report).await;
    functions.storm(lab, report).await;
    scans(lab, report).await;
}

struct HandlerAndWorker {
    handler: Function,
    worker: Function,
    event: Value,
}

impl HandlerAndWorker {
    async fn start(lab: &Lab) -> Self {
        let event: Value = serde_json::from_str(PUSH).expect("JSON");
        let account = event["requestContext"]["authorizer"]["jwt"]["claims"]["email"].as_str();
        let mut handler = lab.program("update-handler");
        handler.env("BLOBSYNC_NOTIFICATIONS_ACCOUNT", account.expect("an email"));
        Self {
            handler: Function::start(handler).await,
            worker: lab.function("sync-worker").await,
            event,
        }
    }

    /// From the handler's event to the reply to the PATCH. The queue adds no delay.
    async fn upload_to_safe(&mut self, lab: &mut Lab, report: &mut Report) {
        // Record, send, read, GET, claim and PATCH.
        let Latency { aws, get, patch } = Latency::TYPICAL;
        let round_trips = 4 * aws + get + patch;
        for key in upload_pages(lab, UPLOADS) {
            lab.google.gcs.forget_calls();
            let pushed = Timestamp::now();
            self.notify(lab, &key).await;
            self.work(lab).await;
            let write = lab.google.gcs.calls().pop().expect("a call");
            assert_eq!((write.method, write.status), (Method::Patch, 200));
            let arrived = Timestamp::from_microsecond(write.arrived_us).expect("a time");
            let took = arrived.duration_since(pushed).unsigned_abs() + patch;
            report.add("watch.upload_to_safe.ms", ms(took));
            report.add(
                "upload_to_safe_vs_round_trips",
                took.div_duration_f64(round_trips),
            );
        }
    }

    /// One instance of each function handles a burst of notifications, each of which comes twice.
    async fn storm(&mut self, lab: &mut Lab, report: &mut Report) {
        let keys = upload_pages(lab, STORM);
        for name in ["first_push", "repeated_push"] {
            for key in &keys {
                report.add(
                    format!("watch.storm.{name}.ms"),
                    ms(self.notify(lab, key).await),
                );
            }
        }
        report.add(
            "watch.storm.worker_ms_per_upload",
            per(ms(self.work(lab).await), STORM),
        );
        for key in &keys {
            let object = lab.google.gcs.object(BUCKET, key).expect("it is there");
            let served = object.fields.content_type.as_deref();
            assert_eq!(
                (served, object.metageneration),
                (Some("application/octet-stream"), 2)
            );
        }
    }

    async fn notify(&mut self, lab: &Lab, key: &str) -> Duration {
        self.event["body"] = lab.google.gcs.envelope(BUCKET, key).to_string().into();
        let reply = self.handler.invoke(self.event.to_string()).await;
        assert!(
            reply.body["statusCode"].as_u64() < Some(300),
            "{}",
            reply.body
        );
        reply.took
    }

    async fn work(&mut self, lab: &Lab) -> Duration {
        let (messages, mut took) = (lab.aws.lock().queues.take(), Duration::ZERO);
        for batch in messages.chunks(LIVE_BATCH) {
            took += deliver(&mut self.worker, "live", batch).await.took;
        }
        took
    }
}

/// Uploads HTML files that have no record, and gives their keys.
fn upload_pages(lab: &mut Lab, count: usize) -> Vec<String> {
    let blobs = lab.new_blobs(count, Custom::OneKey);
    let keys: Vec<String> = blobs.into_iter().map(|it| it.key).collect();
    for key in &keys {
        (lab.google.gcs).put(BUCKET, key, Fields::of_type("text/html"));
    }
    keys
}

/// A first scan of a bucket that needs no repair, and then scans of it unchanged.
async fn scans(lab: &mut Lab, report: &mut Report) {
    lab.reset(Latency::LISTING);
    // Spread over three years, since times that are all alike would compress too well.
    let (mut random, now) = (fastrand::Rng::with_seed(1), Timestamp::now());
    for blob in lab.new_blobs(SCANNED, Custom::OneKey) {
        let age = Duration::from_millis(random.u64(3_600_000..100_000_000_000));
        (lab.google.gcs).put_at(BUCKET, &blob.key, blob.synced(), now - age);
    }
    for name in ["first", "unchanged", "unchanged", "unchanged"] {
        lab.google.gcs.forget_calls();
        let mut scanner = lab.function("scanner").await;
        let run = json!({"id": random.u64(..).to_string(), "started_at": Timestamp::now()});
        let (mut took, stand_ins_before) = (Duration::ZERO, stand_ins_cpu());
        loop {
            let reply = scanner.invoke(run.to_string()).await;
            took += reply.took;
            match reply.body["next"].as_str() {
                Some("done") => break,
                next => assert_eq!(next, Some("continue")),
            }
        }
        let load = (stand_ins_cpu().saturating_sub(stand_ins_before)).div_duration_f64(took);
        assert_eq!(lab.aws.lock().queues.count(), 0);
        let log = std::fs::read_to_string(lab.log()).expect("the log");
        let ended = log.lines().rfind(|line| line.contains("scan ended"));
        assert!(ended.is_some_and(|line| line.contains(&format!(r#""objects":{SCANNED},"#))));

        let calls = lab.google.gcs.calls();
        let bytes: u64 = calls.iter().map(|call| call.reply_bytes).sum();
        let bytes = number(bytes.try_into().expect("a modest count"));
        // The waiting stays as it is, and the work takes longer on a part of a core.
        let cpu = scanner.process.cpu().as_secs_f64();
        let seconds = took.as_secs_f64() - cpu + cpu / SCANNER_CORES;
        let price = |call: &str| {
            if call == "BatchGetItem" {
                READ_OF_100_PRICE
            } else {
                AWS_CALL_PRICE
            }
        };
        let aws_calls = take(&mut lab.aws.lock().calls).into_iter();
        let dollars = number(calls.len()) * LISTING_PRICE
            + bytes * BYTE_PRICE
            + seconds * SCANNER_SECOND_PRICE
            + aws_calls
                .map(|(call, count)| price(&call) * f64::from(count))
                .sum::<f64>();
        for (figure, sample) in [
            ("seconds", took.as_secs_f64()),
            ("cpu_seconds", cpu),
            ("peak_mib", scanner.process.peak_mib()),
            ("stand_ins_load", load),
            ("listings", number(calls.len())),
            ("bytes_per_object", per(bytes, SCANNED)),
            ("dollars", dollars),
        ] {
            report.add(format!("scan.{name}.{figure}"), sample);
        }
        if name == "unchanged" {
            report.add("scan_dollars_per_million", dollars);
        }
    }
}
