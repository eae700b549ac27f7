//! Simulates Lambda: invokes the production code on requests, messages and a schedule. Each
//! invocation has its own clock skew, and may crash.

use super::{Dependency, Sim, Without, World};
use blobsync_core::model::change::{Change, Priority};
use blobsync_core::model::policy::{Policy, TypeLists};
use blobsync_core::model::record::{Accepted, State};
use blobsync_core::model::services::Services;
use blobsync_core::model::settings::Settings;
use blobsync_core::protocol::backend::Backend;
use blobsync_core::protocol::handler::Handler;
use blobsync_core::protocol::metrics::Metrics;
use blobsync_core::protocol::shared_buckets::SharedBuckets;
use blobsync_core::protocol::sweeper::Sweeper;
use blobsync_core::protocol::worker::{BulkRate, Worker};
use blobsync_core::traits::host::Host;
use blobsync_core::traits::queue::ReceivedMessage;
use blobsync_core::traits::storage::Storage;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout_at};

struct SimHost {
    sim: Sim,
    skew: SignedDuration,
}

impl Host for SimHost {
    fn now(&self) -> Timestamp {
        self.sim.world().now() + self.skew
    }

    fn random(&self) -> u64 {
        self.sim.world().rng.u64(..)
    }
}

impl World {
    /// Removes the fields of a change that the run's [`Without`] makes the handler ignore.
    fn drop_ignored_fields(&self, mut change: Value) -> Value {
        let record = change["key"].as_str().and_then(|key| self.records.of(key));
        let time = change["changed_at"]
            .as_str()
            .and_then(|it| it.parse::<Timestamp>().ok());
        let is_late = record
            .zip(time)
            .is_some_and(|(record, time)| time < record.fields.changed_at());
        let dropped: &[&str] = match self.without {
            Some(Without::Force) => &["force"],
            Some(Without::CacheControl) => &["cache_control"],
            Some(Without::LateFields) if is_late => &["serving", "disposition", "cache_control"],
            _ => &[],
        };
        if let Some(members) = change.as_object_mut() {
            members.retain(|name, _| !dropped.contains(&name.as_str()));
        }
        change
    }
}

impl Sim {
    /// The configured services, as in `BLOBSYNC_SERVICES`.
    pub(super) fn services(&self) -> Services {
        self.world().services.clone()
    }

    /// The serving policy: the default content types, with this run's rules.
    pub(super) fn policy(&self) -> Policy {
        let world = self.world();
        Policy::new(TypeLists::default(), world.rules.clone(), &world.services)
    }

    /// The simulated table, queue and clock for one invocation, with a new random clock skew.
    pub fn backend(&self) -> Backend {
        let world = &mut *self.world();
        let skew = world.rng.i64(-world.faults.skew_ms..=world.faults.skew_ms);
        let host = SimHost {
            sim: self.clone(),
            skew: SignedDuration::from_millis(skew),
        };
        let backend = Backend {
            table: Arc::new(self.clone()),
            documents: Arc::new(self.clone()),
            queue: Arc::new(self.clone()),
            host: Arc::new(host),
        };
        SharedBuckets::wrap(backend, &world.services)
    }

    /// One request to the handler. `None` is a change that the caller must send again.
    pub async fn submit(&self, documents: &[Value]) -> Vec<Option<Accepted>> {
        let handler = Handler {
            backend: self.backend(),
            policy: self.policy(),
        };
        let parse = |document: &Value| {
            let document = self.world().drop_ignored_fields(document.clone());
            let json = serde_json::value::to_raw_value(&document).expect("JSON");
            Change::parse(&json, &self.services(), handler.backend.host.now())
                .expect("a valid change")
        };
        let changes: Vec<Change> = documents.iter().map(parse).collect();
        let changes: Vec<&Change> = changes.iter().collect();
        let submit = async |deadline| {
            handler
                .submit(&changes, deadline, &Metrics::default())
                .await
        };
        match self.invoke(29, submit).await {
            Some(results) => results.into_iter().map(Result::ok).collect(),
            None => vec![None; documents.len()],
        }
    }

    /// Invokes the worker on one batch. Gives the ids of the messages that failed, or `None` after
    /// a crash.
    pub async fn work(&self, queue: Priority, batch: &[ReceivedMessage]) -> Option<Vec<String>> {
        let storage: Arc<dyn Storage> = Arc::new(self.clone());
        let worker = Worker {
            backend: self.backend(),
            storages: (self.services().all().iter())
                .map(|service| (service.name.clone(), storage.clone()))
                .collect(),
            policy: self.policy(),
            bulk_rate: BulkRate::from_settings(&Settings::default()).expect("the default"),
        };
        let metrics = Metrics::default();
        self.invoke(30, |deadline| {
            worker.process(queue, batch.to_vec(), deadline, &metrics)
        })
        .await
    }

    /// Invokes the sweeper once, and returns its metrics.
    pub async fn sweep(&self) -> Metrics {
        let (sweeper, metrics) = (
            Sweeper {
                backend: self.backend(),
            },
            Metrics::default(),
        );
        let swept = self.invoke(50, |deadline| sweeper.sweep(deadline, &metrics));
        if !matches!(swept.await, Some(Ok(()))) {
            for history in self.world().oracle.blobs.values_mut() {
                history.fault_counts.broken_sweeps += 1;
            }
        }
        metrics
    }

    /// Delivers messages to workers, any number at once, until the simulation ends.
    pub fn start_workers(&self) {
        let sim = self.clone();
        spawn_local(async move {
            let changed = sim.world().queues.changed.clone();
            loop {
                let next = sim.world().queues.next_visible_at();
                match next {
                    None => changed.notified().await,
                    Some(time) if timeout_at(time, changed.notified()).await.is_ok() => {}
                    Some(_) => sim.poll_queues().await,
                }
            }
        });
    }

    /// Runs the sweeper every minute until the simulation ends, skipping most runs with nothing
    /// due.
    pub fn start_sweeper(&self) {
        let sim = self.clone();
        spawn_local(async move {
            loop {
                sleep(Duration::from_mins(1)).await;
                if sim.sweep_could_matter() {
                    let sim = sim.clone();
                    spawn_local(async move { sim.sweep().await });
                }
            }
        });
    }

    /// Waits until nothing is pending, queued or in flight. False if a day is not enough.
    pub async fn quiet(&self) -> bool {
        for _ in 0..24 * 60 {
            sleep(Duration::from_mins(1)).await;
            let world = self.world();
            let is_pending = world
                .records
                .all()
                .any(|record| record.state == State::Pending);
            if !is_pending && world.queues.waiting.is_empty() && world.in_flight == 0 {
                return true;
            }
        }
        false
    }

    /// Most sweeps of a long outage find nothing due, so only a sample of those is run.
    fn sweep_could_matter(&self) -> bool {
        let world = &mut *self.world();
        let soon = world.now() + Duration::from_mins(1);
        let is_due = (world.records.all()).any(|it| it.state == State::Pending && it.due() < soon);
        is_due || world.rng.u8(..100) == 0
    }

    async fn poll_queues(&self) {
        let is_down = {
            let world = self.world();
            world.faults.is_down(Dependency::Queue, world.elapsed())
        };
        if is_down {
            return sleep(Duration::from_secs(20)).await;
        }
        for queue in Priority::ALL {
            let (sim, batch) = (self.clone(), self.world().receive(queue));
            if batch.is_empty() {
                continue;
            }
            spawn_local(async move {
                if let Some(failed) = sim.work(queue, &batch).await {
                    let done = batch.iter().filter(|message| !failed.contains(&message.id));
                    done.for_each(|message| sim.world().delete(&message.id));
                }
            });
        }
        sleep(Duration::from_millis(5)).await;
    }

    /// Runs `function` as one invocation with a timeout of `seconds`, passing it its deadline.
    /// `None` if it crashed or timed out.
    pub(super) async fn invoke<F: Future>(
        &self,
        seconds: u64,
        function: impl FnOnce(Instant) -> F,
    ) -> Option<F::Output> {
        let mut awaits_left = {
            let mut world = self.world();
            world.in_flight += 1;
            if world.happens(|faults| faults.crash) {
                let within = world.rng.choice([8, 16, 200]).unwrap_or(1);
                world.rng.u32(..within)
            } else {
                u32::MAX
            }
        };
        let deadline = Instant::now() + Duration::from_secs(seconds);
        let mut running = pin!(function(deadline - Duration::from_millis(500)));
        let crashable = std::future::poll_fn(|context| match running.as_mut().poll(context) {
            Poll::Ready(output) => Poll::Ready(Some(output)),
            Poll::Pending if awaits_left == 0 => Poll::Ready(None),
            Poll::Pending => {
                awaits_left -= 1;
                Poll::Pending
            }
        });
        let output = timeout_at(deadline, crashable).await;
        self.world().in_flight -= 1;
        output.ok().flatten()
    }
}
