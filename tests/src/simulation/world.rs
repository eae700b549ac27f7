//! The state of every simulated service, and the unreliable network in front of them.

use super::Without;
use super::faults::{Dependency, Faults, SimulatedOutcome};
use super::oracle::Oracle;
use super::queue::SimQueues;
use super::table::Records;
use crate::gcs::model::Bucket;
use blobsync_core::model::policy::Rules;
use blobsync_core::model::services::Services;
use blobsync_core::model::settings::Settings;
use blobsync_core::traits::documents::StoredDocument;
use fastrand::Rng;
use jiff::Timestamp;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::time::{Instant, sleep};

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
const CLIENT_TIMEOUT: Duration = Duration::from_secs(5);

/// The simulated table, queues and bucket, with the clock and the faults of one run.
pub struct World {
    /// The faults in force. A test may change them during a run.
    pub faults: Faults,
    /// The objects in storage.
    pub bucket: Bucket,
    /// The blobs' records in the table.
    pub records: Records,
    /// The table's other items, such as the scan's state, by name.
    pub documents: BTreeMap<String, StoredDocument>,
    /// The live, bulk and dead-letter queues.
    pub queues: SimQueues,
    /// Makes a read of this object panic.
    pub poisoned_key: Option<String>,
    /// The configured services. All share `bucket`, whichever bucket they name.
    pub(super) services: Services,
    /// The rules of the serving policy.
    pub(super) rules: Rules,
    /// The seeded source of faults, delays and the production code's random numbers.
    pub(super) rng: Rng,
    /// The part of the protocol that this run disables, if any.
    pub(super) without: Option<Without>,
    /// The checker of the guarantees.
    pub(super) oracle: Oracle,
    /// One line for each step so far, or `None` if tracing is off.
    pub(super) trace: Option<Vec<String>>,
    /// How many invocations are running, plus how many calls have yet to take effect.
    pub(super) in_flight: usize,
    started: Instant,
}

fn services(list: &str) -> Services {
    let settings = Settings::from_iter([("BLOBSYNC_SERVICES", list)]);
    Services::from_settings(&settings).expect("a valid list")
}

impl World {
    /// Sets `BLOBSYNC_SERVICES` for the invocations to come.
    pub fn set_services(&mut self, list: &str) {
        self.services = services(list);
    }

    /// The virtual time since the run began.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// The current virtual time, without any clock skew.
    pub fn now(&self) -> Timestamp {
        START + self.elapsed()
    }

    /// Returns true with the probability that `odds` picks from the faults.
    pub(super) fn happens(&mut self, odds: impl FnOnce(&Faults) -> f64) -> bool {
        self.rng.f64() < odds(&self.faults)
    }

    /// A random duration between zero and `longest`.
    pub(super) fn up_to(&mut self, longest: Duration) -> Duration {
        longest.mul_f64(self.rng.f64())
    }

    /// Ends a step that changed a blob's record or object: notes it, and checks the guarantees.
    pub(super) fn step(&mut self, key: &str, what: fmt::Arguments<'_>) {
        self.note(what);
        self.oracle.check_step(key, &self.records, &self.bucket);
    }

    /// Adds a line to the trace, if tracing is on and no guarantee has been broken yet.
    pub(super) fn note(&mut self, what: fmt::Arguments<'_>) {
        let elapsed = self.elapsed();
        if let Some(trace) = self
            .trace
            .as_mut()
            .filter(|_| self.oracle.violation.is_none())
        {
            trace.push(format!("{:9.3} {what}", elapsed.as_secs_f64()));
        }
    }
}

/// A shared handle on a [`World`]. It implements the traits for the table, the queue and the
/// storage, so the production code runs against it unchanged.
#[derive(Clone)]
pub struct Sim(Arc<Mutex<World>>);

impl Sim {
    /// An empty world with one service, `google`. No worker or sweeper runs until it is started.
    pub fn new(seed: u64, faults: Faults) -> Self {
        Self(Arc::new(Mutex::new(World {
            faults,
            bucket: Bucket::default(),
            records: Records::default(),
            documents: BTreeMap::new(),
            queues: SimQueues::default(),
            poisoned_key: None,
            services: services("google=bucket"),
            rules: Rules::default(),
            rng: Rng::with_seed(seed),
            without: None,
            oracle: Oracle::default(),
            trace: None,
            in_flight: 0,
            started: Instant::now(),
        })))
    }

    /// Locks the world. Drop the guard before an await or another call on the `Sim`.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Simulates one network call, giving `None` if it fails. Once sent, it takes effect in its own
    /// task, even if the caller crashes or times out.
    pub(super) async fn call<T: Send + 'static>(
        &self,
        service: Dependency,
        effect: impl Fn(&mut World) -> T + Send + 'static,
    ) -> Option<T> {
        self.call_with_odds_of_being_late(service, 0.0, effect)
            .await
    }

    /// Like [`Self::call`], with an extra probability that the call times out and takes effect
    /// later.
    pub(super) async fn call_with_odds_of_being_late<T: Send + 'static>(
        &self,
        service: Dependency,
        odds: f64,
        effect: impl Fn(&mut World) -> T + Send + 'static,
    ) -> Option<T> {
        let (outcome, request_time, reply_time) = self.plan_call(service, odds);
        if matches!(outcome, SimulatedOutcome::Refused) {
            sleep(request_time).await;
            return None;
        }
        let (sim, repeat) = (self.clone(), matches!(outcome, SimulatedOutcome::Repeated));
        self.world().in_flight += 1;
        let served = tokio::spawn(async move {
            sleep(request_time).await;
            if repeat {
                effect(&mut sim.world());
                sleep(reply_time * 10).await;
            }
            let mut world = sim.world();
            world.in_flight -= 1;
            effect(&mut world)
        });
        if matches!(outcome, SimulatedOutcome::Late) {
            sleep(CLIENT_TIMEOUT).await;
            return None;
        }
        let reply = served.await.expect("a double does not panic");
        sleep(reply_time).await;
        (!matches!(outcome, SimulatedOutcome::Unacknowledged)).then_some(reply)
    }

    /// Chooses a call's outcome, and how long its request and its reply take to arrive.
    fn plan_call(
        &self,
        service: Dependency,
        late_odds: f64,
    ) -> (SimulatedOutcome, Duration, Duration) {
        let world = &mut *self.world();
        let outcome = match world
            .faults
            .outcome(service, world.elapsed(), &mut world.rng)
        {
            SimulatedOutcome::Normal if world.happens(|_| late_odds) => SimulatedOutcome::Late,
            outcome => outcome,
        };
        let leg = Duration::from_millis(if service == Dependency::Storage {
            60
        } else {
            10
        });
        let (mut request_time, mut reply_time) = (world.up_to(leg), world.up_to(leg));
        match outcome {
            SimulatedOutcome::Late => {
                let longest = world.rng.choice([30, 120, 600]).unwrap_or_default();
                request_time += world.up_to(Duration::from_secs(longest));
            }
            SimulatedOutcome::Stalled => {
                let longest = world.rng.choice([4, 4, 26]).unwrap_or(2);
                reply_time += Duration::from_secs(world.rng.u64(1..longest));
            }
            _ => {}
        }
        (outcome, request_time, reply_time)
    }
}
