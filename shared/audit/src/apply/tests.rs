//! The reader and the writer together, in virtual time.

use super::*;
use crate::plan::{Plan, PlanDigest};
use crate::progress::Progress;
use async_trait::async_trait;
use blobsync_core::model::blob::ObjectKey;
use blobsync_core::model::object::{ObjectVersion, Patch, StoredObject};
use blobsync_core::model::storage_error::StorageError;
use std::future::pending;
use std::io::Write;
use std::num::NonZeroU32;
use std::sync::Mutex;
use std::time::Duration;
use tempfile::NamedTempFile;
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{Instant, sleep, timeout};

const HEADER: &str =
    r#"{"blobsync":"plan","format":1,"created_at":"2026-01-01T00:00:00Z","writes":0}"#;

fn line(bucket: &str, number: usize) -> String {
    format!(
        r#"{{"kind":"drift","service_name":"s","bucket":"{bucket}","key":"{number}","generation":1,"metageneration":1,"as_of":"2026-01-01T00:00:00Z","old":{{"content_type":null,"content_disposition":null}},"new":{{"content_type":"a/b","content_disposition":null}}}}"#
    )
}

/// A validated plan whose writes go to each of these buckets in turn.
fn plan(buckets: &[&str], writes: usize) -> (NamedTempFile, Plan, PlanDigest) {
    let lines = (0..writes).map(|number| line(buckets[number % buckets.len()], number));
    let mut file = NamedTempFile::new().unwrap();
    writeln!(file, "{HEADER}\n{}", lines.collect::<Vec<_>>().join("\n")).unwrap();
    let mut plan = Plan::open(file.path()).unwrap();
    let digest = plan.validate(|_| ()).unwrap();
    (file, plan, digest)
}

/// Storage that answers in 100 ms, and counts the writes that start in each second.
struct Slow {
    started: Instant,
    writes: Mutex<Vec<u32>>,
    /// It throttles every write that starts in this second.
    bad_second: Option<usize>,
}

#[async_trait]
impl Storage for Slow {
    async fn read_metadata_for(&self, _: &ObjectKey) -> Result<StoredObject, StorageError> {
        let version = ObjectVersion {
            generation: 1,
            metageneration: 1,
        };
        Ok(StoredObject {
            version,
            ..StoredObject::default()
        })
    }

    async fn update_metadata_for(
        &self,
        _: &ObjectKey,
        _: &Patch,
        _: ObjectVersion,
    ) -> Result<(), StorageError> {
        let second = usize::try_from(self.started.elapsed().as_secs()).unwrap();
        {
            let mut writes = self.writes.lock().unwrap();
            writes.resize(second + 1, 0);
            writes[second] += 1;
        }
        sleep(Duration::from_millis(100)).await;
        if self.bad_second == Some(second) {
            return Err(StorageError::unavailable("throttled"));
        }
        Ok(())
    }
}

impl Progress for Slow {
    fn advance(&self, _: u64) {}
    fn expect(&self, _: u64) {}
    fn warn(&self, _: &str) {}
}

/// Applies a plan, and gives the writes that started in each second.
async fn rates(buckets: &[&str], count: usize, rate: u32, bad_second: Option<usize>) -> Vec<u32> {
    let (_file, plan, digest) = plan(buckets, count);
    let storage = Arc::new(Slow {
        started: Instant::now(),
        writes: Mutex::default(),
        bad_second,
    });
    let writer = Writer {
        direction: Direction::Apply,
        rate: NonZeroU32::new(rate),
        most_calls: 2048,
        open_bucket: &|_| storage.clone(),
        progress: &*storage,
    };
    let ((sender, jobs), earlier, mut written) =
        (unbounded_channel(), FinishedWrites::default(), 0);
    let finish = |_, outcome| written += usize::from(outcome == JobOutcome::Written);
    let steps = tokio::try_join!(
        feed(plan, digest, &earlier, sender),
        writer.run(jobs, pending(), finish)
    );
    steps.unwrap();
    assert_eq!(written, count);
    storage.writes.lock().unwrap().clone()
}

#[tokio::test(start_paused = true)]
async fn each_bucket_starts_at_500_writes_a_second() {
    for (buckets, rate) in [(&["one"][..], 500), (&["one", "two"], 1000)] {
        let rates = rates(buckets, 6000, 0, None).await;
        assert!(rates[0] <= rate + 2, "{rates:?}");
        assert!(rates[3].abs_diff(rate) <= 2, "{rates:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn enough_calls_overlap_to_reach_16_000_writes_a_second() {
    let rates = rates(&["one"], 70_000, 16_000, None).await;
    assert!(
        rates.iter().max().unwrap().abs_diff(16_000) <= 320,
        "{rates:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn throttling_slows_the_writes_until_it_ends() {
    let rates = rates(&["one"], 6000, 0, Some(1)).await;
    assert!(rates[2] < 300 && rates[10] > 490, "{rates:?}");
}

#[tokio::test(start_paused = true)]
async fn the_reader_stays_a_fixed_number_of_jobs_ahead() {
    let ((_file, plan, digest), earlier) = (plan(&["one"], 9000), FinishedWrites::default());
    let (sender, jobs) = unbounded_channel();
    let read = timeout(
        Duration::from_hours(1),
        feed(plan, digest, &earlier, sender),
    );
    assert!(read.await.is_err());
    assert_eq!(jobs.len(), 8192);
}

#[tokio::test]
async fn a_plan_that_is_edited_after_its_validation_is_an_error() {
    let (mut file, plan, digest) = plan(&["one"], 3);
    writeln!(file, "{}", line("one", 4)).unwrap();
    let (sender, _jobs) = unbounded_channel();
    let read = feed(plan, digest, &FinishedWrites::default(), sender).await;
    assert!(
        read.unwrap_err()
            .to_string()
            .contains("edited during the run")
    );
}
