//! The worker beside its peers, all warm: CPU for each blob, blobs a second and memory.

use super::{ROUNDS, deliver};
use crate::lab::{BULK_RATE, Lab};
use crate::peers::{self, Sidekiq};
use crate::process::{Process, stand_ins_cpu};
use crate::report::{Report, ms, per};
use crate::stand_ins::lambda::Function;
use crate::stand_ins::latency::Latency;
use crate::workload::Custom;
use blobsync_core::model::record::State;
use blobsync_tests::gcs::Method;
use jiff::Timestamp;
use std::time::{Duration, Instant};

/// Blobs that are synced before the measured ones, while connections open.
const WARM_UP: usize = 1000;
/// Each program's run is sized to take a few seconds, so that the 10 ms tick of the CPU clock is
/// under 1% of what is measured.
const OUR_BLOBS: usize = 5 * BULK_RATE;
const PYTHON_BLOBS: usize = 3000;
const RAILS_BLOBS: usize = 1000;

/// An alternative to the worker.
#[derive(Clone, Copy, PartialEq)]
enum WorkerPeer {
    Python { threads: usize, batch: usize },
    Rails { threads: usize },
}

#[derive(Clone, Copy)]
struct Measurement {
    cpu_ms_per_blob: f64,
    blobs_per_second: f64,
    peak_mib: f64,
    stand_ins_load: f64,
}

/// The time and the CPU that have been used so far.
#[derive(Clone, Copy, Default)]
struct Usage {
    time: Duration,
    cpu: Duration,
    stand_ins_cpu: Duration,
}

/// Compares the worker with the fastest peer and with the one that uses least CPU, and then
/// measures it at twice the latency.
pub async fn measure(lab: &mut Lab, report: &mut Report) {
    let python = [
        (100, 100),
        (50, 1000),
        (100, 1000),
        (100, 3000),
        (200, 3000),
        (400, 3000),
    ];
    let python = python.map(|(threads, batch)| WorkerPeer::Python { threads, batch });
    let rails = [25, 50, 100].map(|threads| WorkerPeer::Rails { threads });
    let mut trials = Vec::new();
    for peer in python.into_iter().chain(rails) {
        trials.push((peer, peer.run(lab, report).await));
    }
    let least = |cost: fn(&Measurement) -> f64| {
        let best = trials
            .iter()
            .min_by(|a, b| cost(&a.1).total_cmp(&cost(&b.1)));
        best.expect("there are peers").0
    };
    let (fastest, cheapest) = (
        least(|run| -run.blobs_per_second),
        least(|run| run.cpu_ms_per_blob),
    );
    for _ in 0..ROUNDS {
        lab.reset(Latency::TYPICAL);
        let worker = lab.function("sync-worker").await;
        let ours = lambda(lab, worker, OUR_BLOBS, BULK_RATE, State::Synced).await;
        ours.add_to(report, "worker");
        let fast = fastest.run(lab, report).await;
        let mut cpu = fast.cpu_ms_per_blob;
        if cheapest != fastest {
            cpu = cpu.min(cheapest.run(lab, report).await.cpu_ms_per_blob);
        }
        report.add(
            "throughput_vs_best_peer",
            ours.blobs_per_second / fast.blobs_per_second,
        );
        report.add("cpu_vs_best_peer", cpu / ours.cpu_ms_per_blob);
    }

    let Latency { aws, get, patch } = Latency::TYPICAL;
    let [aws, get, patch] = [aws, get, patch].map(|time| 2 * time);
    lab.reset(Latency { aws, get, patch });
    let worker = lab.function("sync-worker").await;
    let slowed = lambda(lab, worker, OUR_BLOBS, BULK_RATE, State::Synced).await;
    slowed.add_to(report, "worker_at_twice_the_latency");
}

impl WorkerPeer {
    async fn run(self, lab: &mut Lab, report: &mut Report) -> Measurement {
        lab.reset(Latency::TYPICAL);
        let (name, run) = match self {
            Self::Python { threads, batch } => {
                let worker = peers::python_worker(lab, threads).await;
                let run = lambda(lab, worker, PYTHON_BLOBS, batch, State::Pending).await;
                (
                    format!("python_at_{threads}_threads_and_{batch}_a_batch"),
                    run,
                )
            }
            Self::Rails { threads } => (
                format!("rails_at_{threads}_threads"),
                sidekiq(lab, threads).await,
            ),
        };
        run.add_to(report, &name);
        run
    }
}

/// Gives one batch after another, as Lambda does to one instance.
async fn lambda(
    lab: &mut Lab,
    mut worker: Function,
    count: usize,
    batch: usize,
    records_end: State,
) -> Measurement {
    let blobs = lab.upload(WARM_UP + count, Custom::OneKey);
    let messages = lab.record(&blobs, Timestamp::now());
    for batch in messages[..WARM_UP].chunks(batch) {
        deliver(&mut worker, "bulk", batch).await;
    }
    let (before, mut time) = (Usage::by(&worker.process), Duration::ZERO);
    for batch in messages[WARM_UP..].chunks(batch) {
        time += deliver(&mut worker, "bulk", batch).await.took;
    }
    // Making each event is the harness's work, so only the invocations count as time.
    let run = Measurement {
        blobs_per_second: per(time.as_secs_f64(), count).recip(),
        ..Measurement::since(before, count, &worker.process)
    };
    lab.check_objects(&blobs);
    lab.check_records(&blobs, records_end);
    run
}

/// Jobs wait behind the measured ones too, so that every thread is busy throughout.
async fn sidekiq(lab: &mut Lab, threads: usize) -> Measurement {
    let blobs = lab.upload(WARM_UP + RAILS_BLOBS + threads, Custom::OneKey);
    let sidekiq = Sidekiq::start(lab, threads, &blobs).await;
    let first = writes_reach(lab, WARM_UP).await;
    let before = Usage::by(&sidekiq.process);
    let last = writes_reach(lab, WARM_UP + RAILS_BLOBS).await;
    let run = Measurement::since(before, last - first, &sidekiq.process);
    writes_reach(lab, blobs.len()).await;
    lab.check_objects(&blobs);
    run
}

async fn writes_reach(lab: &Lab, wanted: usize) -> usize {
    let began = Instant::now();
    loop {
        let writes = lab.google.gcs.counts().of(Method::Patch, 200);
        let writes = usize::try_from(writes).expect("a modest count");
        if writes >= wanted {
            return writes;
        }
        assert!(began.elapsed().as_secs() < 60, "Sidekiq has stalled");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

impl Usage {
    fn by(process: &Process) -> Self {
        Self {
            time: process.started.elapsed(),
            cpu: process.cpu(),
            stand_ins_cpu: stand_ins_cpu(),
        }
    }
}

impl Measurement {
    fn since(before: Usage, blobs: usize, process: &Process) -> Self {
        let now = Usage::by(process);
        let time = now.time.saturating_sub(before.time);
        let stand_ins_cpu = now.stand_ins_cpu.saturating_sub(before.stand_ins_cpu);
        Self {
            cpu_ms_per_blob: per(ms(now.cpu.saturating_sub(before.cpu)), blobs),
            blobs_per_second: per(time.as_secs_f64(), blobs).recip(),
            peak_mib: process.peak_mib(),
            stand_ins_load: stand_ins_cpu.div_duration_f64(time),
        }
    }

    fn add_to(self, report: &mut Report, name: &str) {
        for (figure, sample) in [
            ("cpu_ms_per_blob", self.cpu_ms_per_blob),
            ("blobs_per_second", self.blobs_per_second),
            ("peak_mib", self.peak_mib),
            ("stand_ins_load", self.stand_ins_load),
        ] {
            report.add(format!("steady.{name}.{figure}"), sample);
        }
    }
}
