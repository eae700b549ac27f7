//! A stand-in for the JSON API of Google Cloud Storage, strict about writes and able to misbehave.
//!
//! It serves GET (also with `alt=media`), PATCH and DELETE of `/storage/v1/b/BUCKET/o/NAME`,
//! listing at `/storage/v1/b/BUCKET/o`, GET of `/storage/v1/b/BUCKET`, and uploads at `POST
//! /upload/storage/v1/b/BUCKET/o?uploadType=media&name=NAME`. `PUT /signed/BUCKET/NAME` takes an
//! upload as a signed URL does, with its metadata in headers. Given a [`Subscription`], it pushes a
//! notification of each of these uploads.
//!
//! Rust tests control it through [`StandIn`], and other programs through these routes, which need
//! no token, meet no fault and are not counted:
//!
//! | Under `/_control/` | Effect |
//! | --- | --- |
//! | `PUT`, `DELETE buckets/BUCKET` | Creates or removes a bucket. |
//! | `POST buckets/BUCKET/objects` | Creates objects from an array, each a `name` and an optional time `updated` beside its [`Fields`]. No notification is pushed. |
//! | `PUT subscription` | Sets the [`Subscription`]. |
//! | `GET pushes` | Gives the counts of [`Pushes`]. |
//! | `POST behaviour` | Changes the given parts of the [`Behaviour`]. |
//! | `POST`, `DELETE faults` | Adds a [`Fault`], or ends them all. |
//! | `GET`, `DELETE calls` | Gives the latest [`LoggedCall`]s, or forgets them and the counts. |
//! | `GET counts` | Gives the [`CallCounts`], such as `{"PATCH": {"200": 3, "409": 1}}`. |

mod api;
mod behaviour;
mod calls;
mod compression;
mod control;
mod listing;
pub mod model;
mod notifications;
mod operations;
mod pacing;
mod reply;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::extract::DefaultBodyLimit;
use jiff::Timestamp;

pub use self::behaviour::{Behaviour, Fault};
use self::calls::CallLog;
pub use self::calls::{CallCounts, LoggedCall, Method};
pub use self::compression::gzip;
use self::model::{Bucket, Preconditions};
pub use self::model::{Fields, Object};
pub use self::notifications::{Pushes, Subscription};
use self::pacing::WriteLimiter;
use self::reply::GcsError;
use crate::loopback::Server;

const BODY_BYTES_LIMIT: usize = 256 * 1024 * 1024;

/// A running stand-in for GCS, through which a test adds objects, injects faults and reads the
/// calls that were made. It stops when dropped.
pub struct StandIn {
    server: Server,
    routes: Router,
    shared: SharedState,
}

impl StandIn {
    /// Serves these empty buckets on a free loopback port, on the current Tokio runtime.
    pub fn start(buckets: &[&str]) -> Self {
        Self::beside(Router::new(), 0, buckets).expect("a loopback port is free")
    }

    /// Like [`Self::start`], but on `port` (0 picks a free one), and also serving `other_routes`.
    pub fn beside(
        other_routes: Router,
        port: u16,
        buckets: &[impl AsRef<str>],
    ) -> io::Result<Self> {
        let shared = SharedState(Arc::new(Mutex::new(ServerState {
            buckets: buckets
                .iter()
                .map(|name| (name.as_ref().to_owned(), Bucket::default()))
                .collect(),
            behaviour: Behaviour::default(),
            faults: Vec::new(),
            rng: fastrand::Rng::with_seed(1),
            pacing: WriteLimiter::default(),
            log: CallLog::default(),
            subscription: None,
            pushes: Pushes::default(),
        })));
        let routes = api::routes()
            .merge(control::routes())
            .layer(DefaultBodyLimit::max(BODY_BYTES_LIMIT));
        let routes = other_routes.merge(routes.with_state(shared.clone()));
        let server = Server::start(port, routes.clone())?;
        Ok(Self {
            server,
            routes,
            shared,
        })
    }

    /// The value for `STORAGE_EMULATOR_HOST`.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// Every route that it serves, for a second listener such as one with TLS.
    pub fn routes(&self) -> Router {
        self.routes.clone()
    }

    /// Reads or changes a bucket directly, creating it if needed. No call is logged.
    pub fn with_bucket<T>(&self, bucket: &str, action: impl FnOnce(&mut Bucket) -> T) -> T {
        let mut state = self.shared.lock();
        let bucket = state.buckets.entry(bucket.to_owned()).or_default();
        bucket.clock = Timestamp::now();
        action(bucket)
    }

    /// Creates or replaces an object.
    pub fn put(&self, bucket: &str, name: &str, fields: Fields) {
        self.put_at(bucket, name, fields, Timestamp::now());
    }

    /// Creates or replaces an object, as if it had been uploaded at `time`.
    pub fn put_at(&self, bucket: &str, name: &str, fields: Fields, time: Timestamp) {
        self.with_bucket(bucket, |bucket| {
            bucket.clock = time;
            bucket.upload(name, fields, Vec::new()).map(drop)
        })
        .expect("GCS would take this object");
    }

    /// A copy of the object, if it exists. No call is logged.
    pub fn object(&self, bucket: &str, name: &str) -> Option<Object> {
        let state = self.shared.lock();
        state
            .buckets
            .get(bucket)?
            .get(name, Preconditions::default())
            .ok()
            .cloned()
    }

    /// Pushes a notification of each later upload that comes over HTTP.
    pub fn subscribe(&self, subscription: Subscription) {
        self.shared.lock().subscription = Some(subscription);
    }

    /// How many notifications have been acknowledged or lost so far.
    pub fn pushes(&self) -> Pushes {
        self.shared.lock().pushes
    }

    /// The envelope that Pub/Sub would push for the object as it is now.
    pub fn envelope(&self, bucket: &str, name: &str) -> serde_json::Value {
        let object = self.object(bucket, name).expect("the object exists");
        notifications::envelope(bucket, name, &object)
    }

    /// Changes the latencies and limits for later calls.
    pub fn configure(&self, change: impl FnOnce(&mut Behaviour)) {
        change(&mut self.shared.lock().behaviour);
    }

    /// Adds a fault. If several match a call, the first one added applies.
    pub fn inject(&self, fault: Fault) {
        self.shared.lock().faults.push(fault);
    }

    /// Removes every fault.
    pub fn heal(&self) {
        self.shared.lock().faults.clear();
    }

    /// The most recent calls, in the order in which they were answered.
    pub fn calls(&self) -> Vec<LoggedCall> {
        self.shared.lock().log.latest.iter().cloned().collect()
    }

    /// The number of calls since the start, or since [`Self::forget_calls`].
    pub fn counts(&self) -> CallCounts {
        self.shared.lock().log.counts.clone()
    }

    /// Empties the log and the counts.
    pub fn forget_calls(&self) {
        self.shared.lock().log = CallLog::default();
    }
}

#[derive(Clone)]
struct SharedState(Arc<Mutex<ServerState>>);

impl SharedState {
    fn lock(&self) -> MutexGuard<'_, ServerState> {
        self.0.lock().expect("no holder of the lock panicked")
    }
}

struct ServerState {
    buckets: HashMap<String, Bucket>,
    behaviour: Behaviour,
    faults: Vec<Fault>,
    rng: fastrand::Rng,
    pacing: WriteLimiter,
    log: CallLog,
    subscription: Option<Subscription>,
    pushes: Pushes,
}

impl ServerState {
    fn bucket(&mut self, name: &str) -> Result<&mut Bucket, GcsError> {
        let bucket = self.buckets.get_mut(name).ok_or_else(GcsError::no_bucket)?;
        bucket.clock = Timestamp::now();
        Ok(bucket)
    }

    fn fault_for(&mut self, method: Method, key: Option<&str>) -> Fault {
        self.faults
            .iter_mut()
            .find_map(|fault| {
                fault
                    .fires(method, key, &mut self.rng)
                    .then(|| fault.clone())
            })
            .unwrap_or_default()
    }
}
