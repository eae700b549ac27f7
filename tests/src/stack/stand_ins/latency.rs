//! Artificial latency for the stand-ins.

use axum::Router;
use axum::extract::Request;
use axum::http::Method;
use axum::middleware::{Next, from_fn};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

/// How late Tokio's timer can be: it rounds up to a millisecond, and so does its wait for I/O.
const TIMER_SLACK: Duration = Duration::from_millis(2);

/// How long a call to AWS, a GET and a PATCH each take.
#[derive(Clone, Copy, Default)]
pub struct Latency {
    /// The latency of a call to DynamoDB or SQS.
    pub aws: Duration,
    /// The latency of a GET from GCS, including a page of a listing.
    pub get: Duration,
    /// The latency of a PATCH to GCS.
    pub patch: Duration,
}

impl Latency {
    /// No added latency.
    pub const NONE: Self = Self::in_ms(0, 0, 0);
    /// The latencies that the benchmark assumes for calls about one object.
    pub const TYPICAL: Self = Self::in_ms(5, 30, 60);
    /// Like [`Self::TYPICAL`], but a GET takes as long as a page of a listing.
    pub const LISTING: Self = Self::in_ms(5, 100, 60);

    const fn in_ms(aws: u64, get: u64, patch: u64) -> Self {
        Self {
            aws: Duration::from_millis(aws),
            get: Duration::from_millis(get),
            patch: Duration::from_millis(patch),
        }
    }
}

/// Adds latency to each GET and PATCH. `latency` is read for every call, so it can be changed.
pub fn slow_down(storage: Router, latency: Arc<Mutex<Latency>>) -> Router {
    storage.layer(from_fn(move |request: Request, next: Next| {
        let latency = *latency.lock().expect("no holder of the lock panicked");
        let end = Instant::now()
            + match *request.method() {
                Method::GET => latency.get,
                Method::PATCH => latency.patch,
                _ => Duration::ZERO,
            };
        async move {
            let response = next.run(request).await;
            hold_until(end).await;
            response
        }
    }))
}

/// Waits until `end`, and never less. Tokio's timer would turn 5 ms into 6, so a call that waits
/// alone spins for the last moments. Concurrent calls only sleep, to leave each other the CPU.
pub async fn hold_until(end: Instant) {
    static HOLDERS: LazyLock<Arc<()>> = LazyLock::new(Arc::default);
    let holder = Arc::clone(&HOLDERS);
    let is_alone = || Arc::strong_count(&holder) == 2;
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        let awake = if is_alone() {
            TIMER_SLACK
        } else {
            Duration::ZERO
        };
        match left.checked_sub(awake) {
            Some(asleep) => tokio::time::sleep(asleep).await,
            None => tokio::task::yield_now().await,
        }
    }
}
