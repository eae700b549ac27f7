//! `blobsync apply` beside its peers, and plans of other sizes with their `revert`.

use super::ROUNDS;
use crate::command::EXPORT;
use crate::lab::{BUCKET, Lab};
use crate::peers;
use crate::process::Finished;
use crate::report::{Report, number, per};
use crate::stand_ins::latency::Latency;
use crate::workload::Blob;
use blobsync_audit::apply::Pacer;
use jiff::Timestamp;
use std::time::Duration;
use std::{fs, io};

const PLAN: &str = "plan.jsonl";
const NO_RATE_LIMIT: &str = "--rate=1000000";
/// Each program's plan is sized to take it about ten seconds, so that startup counts for little.
const OUR_WRITES: usize = 150_000;
const PYTHON_WRITES: usize = 10_000;
const GCLOUD_WRITES: usize = 3000;

/// An alternative to `blobsync apply`.
#[derive(Clone, Copy)]
enum ApplyPeer {
    Python {
        threads: usize,
    },
    /// It gives every object the same type, since it cannot give each its own values.
    Gcloud {
        threads: usize,
    },
}

const PEERS: [ApplyPeer; 6] = [
    ApplyPeer::Python { threads: 50 },
    ApplyPeer::Python { threads: 100 },
    ApplyPeer::Python { threads: 200 },
    ApplyPeer::Python { threads: 400 },
    ApplyPeer::Gcloud { threads: 25 },
    ApplyPeer::Gcloud { threads: 100 },
];

/// Compares the write rate of `apply` with its fastest peer's, and then times plans of two sizes.
pub async fn beside_peers(lab: &mut Lab, report: &mut Report) -> io::Result<()> {
    let mut rates = Vec::new();
    for peer in PEERS {
        rates.push((peer.writes_per_second(lab, report).await?, peer));
    }
    let (_, best) =
        (rates.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))).expect("there are peers");
    for _ in 0..ROUNDS {
        let (blobs, _) = plan(lab, OUR_WRITES, OUR_WRITES).await?;
        let ours = apply(lab, &blobs).await?;
        let ours = add_rate(report, "blobsync", OUR_WRITES, &ours);
        let theirs = best.writes_per_second(lab, report).await?;
        report.add("apply_vs_best_peer", ours / theirs);
        report.add("hours_for_20_million", paced_hours(20_000_000, ours));
    }
    for writes in [100, 100_000] {
        round_trip(lab, report, writes, writes).await?;
    }
    Ok(())
}

/// Audits, repairs and reverts buckets of 1 and 10 million objects, to show whether memory grows
/// with the bucket.
pub async fn large_audit(lab: &mut Lab, report: &mut Report) -> io::Result<()> {
    round_trip(lab, report, 1_000_000, 100_000).await?;
    round_trip(lab, report, 10_000_000, 1_000_000).await
}

/// Measures making and applying a plan of ten million writes.
pub async fn large_plan(lab: &mut Lab, report: &mut Report) -> io::Result<()> {
    let (blobs, audited) = plan(lab, 10_000_000, 10_000_000).await?;
    report.add_finished("plan.10000000_of_10000000.audit", &audited);
    report.add_finished(
        "plan.10000000_of_10000000.apply",
        &apply(lab, &blobs).await?,
    );
    Ok(())
}

/// Plans, applies and reverts.
async fn round_trip(
    lab: &mut Lab,
    report: &mut Report,
    objects: usize,
    writes: usize,
) -> io::Result<()> {
    let (blobs, audited) = plan(lab, objects, writes).await?;
    let applied = apply(lab, &blobs).await?;
    // GCS takes one write a second to an object.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let reverted = (lab.finish(lab.blobsync(&["revert", PLAN, NO_RATE_LIMIT]), 0)).await?;
    for blob in &blobs {
        let object = lab.google.gcs.object(BUCKET, &blob.key);
        assert_eq!(object.map(|it| it.fields), Some(Blob::uploaded()));
    }
    for (step, finished) in [("audit", audited), ("apply", applied), ("revert", reverted)] {
        report.add_finished(&format!("plan.{writes}_of_{objects}.{step}"), &finished);
    }
    Ok(())
}

/// Fills the bucket and has an audit plan its repair. Gives the blobs that need a write.
async fn plan(lab: &mut Lab, objects: usize, writes: usize) -> io::Result<(Vec<Blob>, Finished)> {
    lab.reset(Latency::LISTING);
    let mut blobs = lab.fill_bucket(objects, writes, "")?;
    blobs.truncate(writes);
    // Otherwise the audit would keep the earlier plan.
    drop(fs::remove_file(lab.folders.scratch.join(PLAN)));
    let as_of = format!("--as-of={}", Timestamp::now());
    let audit = [
        "audit",
        "--bucket=google=bench",
        EXPORT,
        &as_of,
        "--plan",
        PLAN,
    ];
    let audited = lab.finish(lab.blobsync(&audit), 1).await?;
    lab.set_latency(Latency::TYPICAL);
    Ok((blobs, audited))
}

async fn apply(lab: &Lab, blobs: &[Blob]) -> io::Result<Finished> {
    let finished = (lab.finish(lab.blobsync(&["apply", PLAN, NO_RATE_LIMIT]), 0)).await?;
    lab.check_objects(blobs);
    Ok(finished)
}

fn add_rate(report: &mut Report, name: &str, writes: usize, finished: &Finished) -> f64 {
    let rate = per(finished.took.as_secs_f64(), writes).recip();
    report.add_finished(&format!("apply.{name}"), finished);
    report.add(format!("apply.{name}.writes_per_second"), rate);
    rate
}

/// How long the command's own pacer takes, in virtual time, if writes cannot go above `fastest`.
fn paced_hours(writes: usize, fastest: f64) -> f64 {
    let (mut pacer, mut now) = (Pacer::new(None), Duration::ZERO);
    for _ in 0..writes {
        now += Duration::from_secs_f64(fastest.recip());
        while let Err(turn) = pacer.take_turn(now) {
            now = turn;
        }
        pacer.answered(now);
    }
    now.as_secs_f64() / number(3600)
}

impl ApplyPeer {
    async fn writes_per_second(self, lab: &mut Lab, report: &mut Report) -> io::Result<f64> {
        match self {
            Self::Python { threads } => {
                let (blobs, _) = plan(lab, PYTHON_WRITES, PYTHON_WRITES).await?;
                let finished =
                    (lab.finish(peers::python_script(lab, "apply.py", PLAN, threads), 0)).await?;
                lab.check_objects(&blobs);
                let name = format!("python_at_{threads}_threads");
                Ok(add_rate(report, &name, blobs.len(), &finished))
            }
            Self::Gcloud { threads } => {
                let (blobs, _) = plan(lab, GCLOUD_WRITES, GCLOUD_WRITES).await?;
                // Given names, it reads each object in turn. A wildcard lets it list them.
                let every_object = format!("gs://{BUCKET}/**");
                let mut update =
                    peers::gcloud(lab, &["update", &every_object, "--content-type=text/plain"]);
                update.env("CLOUDSDK_STORAGE_THREAD_COUNT", threads.to_string());
                let finished = lab.finish(update, 0).await?;
                for blob in &blobs {
                    let object = lab
                        .google
                        .gcs
                        .object(BUCKET, &blob.key)
                        .expect("it is there");
                    assert_eq!(object.fields.content_type.as_deref(), Some("text/plain"));
                }
                let name = format!("gcloud_at_{threads}_threads");
                Ok(add_rate(report, &name, blobs.len(), &finished))
            }
        }
    }
}
