//! One seed's run: an application works under faults, the faults end, and an operator redrives and
//! retries what failed.

use super::application::BlobScenario;
use super::oracle::cause;
use super::{Faults, Sim, Without, World, export, in_virtual_time, watch};
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::change::Priority;
use blobsync_core::model::record::{Cause, State};
use blobsync_core::protocol::admin::{self, RetryRequest};
use fastrand::Rng;
use futures_util::future::join_all;
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// The result of one seed: the guarantee that it broke, if any.
#[derive(Debug, PartialEq, Eq)]
pub struct SeedReport {
    /// The seed, which `scripts/simulate --replay` takes.
    pub seed: u64,
    /// A description of the first violation, or `None` if the run passed.
    pub violation: Option<String>,
    /// Every step up to the violation, if asked for.
    pub trace: Vec<String>,
}

/// Runs one seed. One seed in five runs the scenario of a watched bucket, and one that of an
/// export. With `traced`, the report lists every step.
pub fn run(seed: u64, without: Option<Without>, traced: bool) -> SeedReport {
    in_virtual_time(async {
        let mut rng = Rng::with_seed(seed);
        // The listing's backoff draws on the thread's own generator.
        fastrand::seed(seed);
        let faults = match rng.u8(..8) {
            0 => Faults::default(),
            1..=3 => Faults::overtaking(&mut rng),
            _ => Faults::random(&mut rng),
        };
        let is_fault_free = faults == Faults::default();
        let sim = Sim::new(rng.u64(..), faults);
        {
            let mut world = sim.world();
            world.without = without;
            if rng.u8(..8) == 0 {
                world.set_services("google=bucket,alias=bucket");
            }
            world.trace = traced.then(Vec::new);
            world.oracle.expects_one_writer = is_fault_free;
        }
        sim.start_workers();
        if without != Some(Without::Sweeper) {
            sim.start_sweeper();
        }
        let ending = match seed % 5 {
            3 => watch::play(&sim, &mut rng).await,
            4 => export::play(&sim, &mut rng).await,
            _ => play(&sim, &mut rng, is_fault_free).await,
        };
        let mut world = sim.world();
        let violation = world.oracle.violation.take().or(ending.err());
        SeedReport {
            seed,
            violation,
            trace: world.trace.take().unwrap_or_default(),
        }
    })
}

async fn play(sim: &Sim, rng: &mut Rng, is_fault_free: bool) -> Result<(), String> {
    let keys: Vec<String> = (0..rng.u8(1..=3)).map(|it| format!("k{it}")).collect();
    let scenarios = keys.iter().map(|key| {
        let (key, rng) = (key.clone(), rng.fork());
        BlobScenario { sim, key, rng }.play(is_fault_free)
    });
    join_all(scenarios).await;

    // The faults go on for a while after the last change. Then only the outages remain.
    sleep(Duration::from_secs(rng.u64(..900))).await;
    let outages = std::mem::take(&mut sim.world().faults.outages);
    sim.world().faults = Faults {
        outages,
        ..Faults::default()
    };
    check_when_quiet(sim, &keys, |_| true).await?;
    sim.world().faults = Faults::default();

    if rng.bool() {
        let redriven = redrive(sim).await?;
        check_when_quiet(sim, &keys, |key| !redriven.contains(key)).await?;
    }
    retry(sim, &keys).await?;
    check_when_quiet(sim, &keys, |_| false).await
}

/// Clears the obsolete dead letters, and moves the others back. Returns the blobs that this must
/// sync: those that had a dead letter and no attempts left.
async fn redrive(sim: &Sim) -> Result<BTreeSet<String>, String> {
    let exhausted = exhausted(&sim.world());
    clear_dead_letters(sim).await?;
    sim.world().redrive();
    Ok(exhausted)
}

async fn clear_dead_letters(sim: &Sim) -> Result<(), String> {
    let deadline = Instant::now() + Duration::from_secs(29);
    let cleared = admin::clear_dead_letters(&sim.backend(), deadline).await;
    cleared
        .map(drop)
        .map_err(|error| format!("guarantee 2: no dead letter was cleared: {error}"))
}

fn exhausted(world: &World) -> BTreeSet<String> {
    let exhausted = world.queues.dead_letters().filter(|message| {
        world
            .records
            .of(message.blob.key.as_str())
            .is_some_and(|record| {
                (record.state, record.revision) == (State::Failed, message.revision)
                    && cause(record) != Some(Cause::Rejected)
            })
    });
    exhausted
        .map(|message| message.blob.key.to_string())
        .collect()
}

/// Does what `blobsync retry` does for each key, and checks that no dead letter is left.
async fn retry(sim: &Sim, keys: &[String]) -> Result<(), String> {
    let blob = |key| {
        format!("google/{key}")
            .parse::<BlobId>()
            .expect("a valid key")
    };
    let request = RetryRequest {
        blobs: keys.iter().map(blob).collect(),
        priority: Priority::Bulk,
    };
    let deadline = Instant::now() + Duration::from_secs(29);
    let retried = admin::retry(&sim.backend(), request, deadline).await;
    retried.map_err(|error| format!("guarantee 2: the retry failed: {error}"))?;
    clear_dead_letters(sim).await?;
    let world = sim.world();
    match world.queues.dead_letters().next() {
        Some(message) => Err(format!(
            "guarantee 2: the retry left the dead letter {message:?}"
        )),
        None => Ok(()),
    }
}

async fn check_when_quiet(
    sim: &Sim,
    keys: &[String],
    may_fail: impl Fn(&str) -> bool,
) -> Result<(), String> {
    if !sim.quiet().await {
        return Err("guarantee 2: work is still pending after a day of calm".into());
    }
    let world = sim.world();
    let check =
        |key: &String| (world.oracle).check_end(key, &world.records, &world.bucket, may_fail(key));
    keys.iter().try_for_each(check)
}
