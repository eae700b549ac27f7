//! `blobsync audit`, beside its peers and on buckets of other shapes.

use super::ROUNDS;
use crate::command::EXPORT;
use crate::lab::{BUCKET, Lab};
use crate::peers;
use crate::process::Finished;
use crate::report::Report;
use crate::stand_ins::latency::Latency;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::process::Command;
use std::{fs, io};

const MILLION: usize = 1_000_000;
/// The size of the bucket used to find the fastest peer. The slower ones would take minutes on a
/// million objects.
const TRIAL_OBJECTS: usize = 200_000;
/// One object in this many differs from its blob.
const DRIFT: usize = 100;
const AUDIT: [&str; 5] = ["audit", "--json", "--bucket", "google=bench", EXPORT];

/// An alternative to `blobsync audit`.
#[derive(Debug, Clone, Copy)]
enum AuditPeer {
    Python {
        threads: usize,
    },
    /// It only lists, and compares nothing.
    Gcloud,
    /// It only lists, and shows no header but the type.
    Rclone,
}

const PEERS: [AuditPeer; 5] = [
    AuditPeer::Python { threads: 9 },
    AuditPeer::Python { threads: 18 },
    AuditPeer::Python { threads: 36 },
    AuditPeer::Gcloud,
    AuditPeer::Rclone,
];

/// The contents of the stand-in's bucket.
struct BucketContents {
    objects: usize,
    drifted: BTreeSet<String>,
}

/// Finds the fastest peer, and compares `audit` with it on a million objects.
pub async fn beside_peers(lab: &mut Lab, report: &mut Report) -> io::Result<()> {
    let bucket = BucketContents::fill(lab, TRIAL_OBJECTS, "")?;
    let mut times = Vec::new();
    for peer in PEERS {
        let finished = peer.run(lab, &bucket).await?;
        report.add_finished(&format!("audit.{TRIAL_OBJECTS}.{}", peer.name()), &finished);
        times.push((finished.took, peer));
    }
    let (_, best) = (times.into_iter().min_by_key(|(took, _)| *took)).expect("there are peers");

    let bucket = BucketContents::fill(lab, MILLION, "")?;
    for _ in 0..ROUNDS {
        let ours = bucket.audit(lab, lab.blobsync(&AUDIT)).await?;
        report.add_finished("audit.1000000.blobsync", &ours);
        let theirs = best.run(lab, &bucket).await?;
        report.add_finished(&format!("audit.1000000.{}", best.name()), &theirs);
        report.add(
            "audit_vs_best_peer",
            theirs.took.div_duration_f64(ours.took),
        );
    }
    Ok(())
}

/// Measures `audit` on small buckets, under a long prefix, with many rules, with a report and
/// without an export.
pub async fn shapes(lab: &mut Lab, report: &mut Report) -> io::Result<()> {
    let long_prefix = "tenants/0001/projects/archive/uploads/2027/".repeat(5);
    for (name, objects, prefix) in [
        ("100", 100, ""),
        ("10000", 10_000, ""),
        ("1000000_under_one_long_prefix", MILLION, &long_prefix),
    ] {
        let bucket = BucketContents::fill(lab, objects, prefix)?;
        let finished = bucket.audit(lab, lab.blobsync(&AUDIT)).await?;
        report.add_finished(&format!("audit.{name}"), &finished);
    }

    let bucket = BucketContents::fill(lab, MILLION, "")?;
    let rules = (0..200).fold(String::new(), |mut rules, index| {
        let rule = format!("prefix = '{index:02x}'\ninline = ['video/mp4']");
        writeln!(rules, "[[rule]]\n{rule}").expect("a string can grow");
        rules
    });
    fs::write(lab.folders.scratch.join("200-rules.toml"), rules)?;
    for (name, option) in [
        ("with_200_rules", "--rules=200-rules.toml"),
        ("with_a_report", "--report=report.html"),
    ] {
        let mut command = lab.blobsync(&AUDIT);
        command.arg(option);
        report.add_finished(
            &format!("audit.1000000_{name}"),
            &bucket.audit(lab, command).await?,
        );
    }
    let finished = lab.finish(lab.blobsync(&AUDIT[..4]), 0).await?;
    report.add_finished("audit.1000000_without_an_export", &finished);
    Ok(())
}

impl BucketContents {
    fn fill(lab: &mut Lab, objects: usize, prefix: &str) -> io::Result<Self> {
        lab.reset(Latency::LISTING);
        let blobs = lab
            .fill_bucket(objects, objects / DRIFT, prefix)?
            .into_iter();
        let drifted = blobs.take(objects / DRIFT).map(|blob| blob.key).collect();
        Ok(Self { objects, drifted })
    }

    /// Runs a command that must find just the drifted objects.
    async fn audit(&self, lab: &Lab, command: Command) -> io::Result<Finished> {
        let finished = lab.finish(command, 1).await?;
        assert!(lab.keys_found()? == self.drifted, "it found other keys");
        Ok(finished)
    }
}

impl AuditPeer {
    fn name(self) -> String {
        match self {
            Self::Python { threads } => format!("python_at_{threads}_threads"),
            other => format!("{other:?}").to_lowercase(),
        }
    }

    async fn run(self, lab: &Lab, bucket: &BucketContents) -> io::Result<Finished> {
        let lister = match self {
            Self::Python { threads } => {
                let script = peers::python_script(lab, "audit.py", EXPORT, threads);
                return bucket.audit(lab, script).await;
            }
            Self::Gcloud => {
                let format = "--format=json(name,content_type,content_disposition,custom_fields)";
                peers::gcloud(lab, &["list", &format!("gs://{BUCKET}/**"), format])
            }
            Self::Rclone => peers::rclone_listing(lab),
        };
        let finished = lab.finish(lister, 0).await?;
        let names = lab.output()?.to_lowercase().matches(r#""name":"#).count();
        assert_eq!(names, bucket.objects);
        Ok(finished)
    }
}
