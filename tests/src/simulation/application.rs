//! The main scenario: an application changes one blob, while others write to its object.

use super::model::{KEYS, header};
use super::oracle::{FOREIGN_KEY, History};
use super::{Sim, World};
use crate::gcs::model::{Fields, Preconditions};
use fastrand::Rng;
use serde_json::{Map, Value, json};
use std::time::Duration;
use tokio::task::spawn_local;
use tokio::time::sleep;

/// Generates random changes, uploads and outside writes for one blob.
pub struct BlobScenario<'a> {
    /// The simulation to act on.
    pub sim: &'a Sim,
    /// The blob's key.
    pub key: String,
    /// The source of this blob's random choices.
    pub rng: Rng,
}

impl BlobScenario<'_> {
    /// Runs the scenario, and returns once every change has been accepted. In a run without faults,
    /// the object exists from the start.
    pub async fn play(mut self, is_fault_free: bool) {
        self.with_history(|_, _| ());
        let mut exists = is_fault_free || self.rng.u8(..5) > 0;
        let is_uploaded_late = !exists;
        if exists {
            self.upload();
        }
        // A caller without times must send one change after another. One with times need not.
        let is_timed = self.rng.u8(..4) > 0;
        // Few states, so that the blob often returns to one that it had.
        let states: Vec<Value> = (0..self.pick([2, 2, 4])).map(|_| self.state()).collect();
        let (mut requests, mut batch) = (Vec::new(), Vec::new());
        for left in (0..self.rng.u8(1..=10)).rev() {
            let longest = self.pick([50, 1500, 8000, 20_000, 90_000]);
            sleep(Duration::from_millis(self.rng.u64(1..longest))).await;
            let mut change = states[self.rng.usize(..states.len())].clone();
            match self.rng.u8(..32) {
                0..=2 => change = json!({"op": "delete", "key": self.key}),
                3..=6 if exists => self.write_foreign_key(),
                7 | 8 => {
                    self.upload();
                    (exists, change["force"]) = (true, json!(true));
                }
                9 if exists => {
                    self.delete_object();
                    exists = false;
                }
                _ => {}
            }
            change["service_name"] = json!(
                self.rng
                    .choice(self.sim.services().all())
                    .map(|it| &it.name)
            );
            if is_timed {
                change["changed_at"] = json!(self.sim.world().now());
                change["priority"] = json!(self.pick(["live", "live", "bulk"]));
            }
            self.with_history(|_, history| history.changes.push(change.clone()));
            batch.push(change);
            if left > 0 && self.rng.u8(..6) == 0 {
                continue;
            }
            let changes = std::mem::take(&mut batch);
            if !is_timed {
                send_until_accepted(self.sim.clone(), changes, Duration::ZERO).await;
                continue;
            }
            for _ in 0..self.pick([1, 1, 1, 1, 2]) {
                let longest = self.pick([longest, longest, 200_000]);
                let delay = Duration::from_millis(self.rng.u64(..longest));
                requests.push(spawn_local(send_until_accepted(
                    self.sim.clone(),
                    changes.clone(),
                    delay,
                )));
            }
        }
        for request in requests {
            request.await.expect("a request does not panic");
        }
        // A direct upload's object can come after its last change, and then nobody reports it.
        let has_had_object = self.with_history(|_, history| history.upload.0 != Fields::default());
        if is_uploaded_late && !has_had_object {
            sleep(Duration::from_secs(self.rng.u64(..900))).await;
            self.upload();
        }
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.rng.usize(..N)]
    }

    fn state(&mut self) -> Value {
        let mut state = json!({
            "key": self.key,
            "filename": self.pick(["one", "two"]),
            "content_type": self.pick(["image/png", "image/png", "application/zip", "text/html"]),
        });
        for (name, values) in [
            ("serving", json!(["binary", "download", "inline"])),
            ("disposition", json!(["inline", "attachment", null])),
            ("cache_control", json!(["no-store", "public", null])),
        ] {
            if let Some(value) = values.get(self.rng.usize(..6)) {
                state[name] = value.clone();
            }
        }
        let (mut custom, values) = (Map::new(), json!(["1", "2", null]));
        for key in KEYS {
            custom.extend((values.get(self.rng.usize(..5))).map(|it| (key.into(), it.clone())));
        }
        match self.rng.u8(..16) {
            0 => state["metadata"] = json!({"custom": "not an object"}),
            1 => {}
            2..=4 => state["keep_custom"] = json!(true),
            _ => state["metadata"] = json!({"custom": custom}),
        }
        state
    }

    /// Creates the object, or replaces it, with metadata that its uploader chose.
    fn upload(&mut self) {
        let keys = KEYS.into_iter().filter(|_| self.rng.u8(..4) == 0);
        let fields = Fields {
            metadata: keys
                .chain(["own"])
                .map(|key| (key.into(), "uploaded".into()))
                .collect(),
            content_type: self
                .pick([Some("text/html"), Some("image/png"), None])
                .map(String::from),
            content_disposition: (self.pick([None, Some("inline"), Some("attachment")]))
                .map(|kind| header(kind, "uploaded")),
            cache_control: self.rng.bool().then(|| "private".into()),
        };
        self.change_externally("upload", |world, history, key| {
            history.upload = (fields.clone(), history.changes.len());
            world
                .bucket
                .upload(key, fields, Vec::new())
                .expect("a valid object");
        });
    }

    fn delete_object(&self) {
        self.change_externally("delete", |world, _, key| {
            world
                .bucket
                .delete(key, Preconditions::default())
                .expect("the object");
        });
    }

    /// Uploads or deletes the object without blobsync, and records that for the oracle.
    fn change_externally(&self, what: &str, action: impl FnOnce(&mut World, &mut History, &str)) {
        self.with_history(|world, history| {
            action(world, history, &self.key);
            (history.foreign_value, history.was_forced) = (None, false);
            history.replaced_at = (world.records.of(&self.key))
                .map(|it| it.revision)
                .unwrap_or_default();
        });
        (self.sim.world()).step(&self.key, format_args!("{what} {}", self.key));
    }

    fn write_foreign_key(&mut self) {
        let value = self.rng.u32(..).to_string();
        self.with_history(|world, history| {
            let body = json!({"metadata": {FOREIGN_KEY: value}});
            (world
                .bucket
                .patch(&self.key, &body, Preconditions::default()))
            .expect("the object");
            history.foreign_value = Some(value);
        });
        (self.sim.world()).step(&self.key, format_args!("foreign write to {}", self.key));
    }

    fn with_history<T>(&self, action: impl FnOnce(&mut World, &mut History) -> T) -> T {
        let world = &mut *self.sim.world();
        let mut history = world.oracle.blobs.remove(&self.key).unwrap_or_default();
        world.bucket.clock = world.now();
        let result = action(world, &mut history);
        world.oracle.blobs.insert(self.key.clone(), history);
        result
    }
}

/// Sends one request after `delay`, and repeats it until every change in it is accepted.
pub async fn send_until_accepted(sim: Sim, changes: Vec<Value>, delay: Duration) {
    sleep(delay).await;
    let mut wait = Duration::from_millis(200);
    while sim.submit(&changes).await.contains(&None) {
        sleep(wait).await;
        wait = (wait * 2).min(Duration::from_mins(10));
    }
}
