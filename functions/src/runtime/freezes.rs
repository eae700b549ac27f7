//! Closes a function's connections once Lambda has kept it frozen for a while.
//!
//! Lambda freezes a process between invocations. A connection that the network drops meanwhile may
//! hang when it is next used. The pool's idle timeout may not remove it, because the monotonic
//! clock can stop during a freeze. So this module adds up the frozen time by the wall clock.
//!
//! reqwest has no way to empty its pool, but each connection is a task of the Tokio runtime that
//! opened it. Replacing the runtime therefore closes every connection of every client, and keeps
//! all other state, such as the Google token.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, SystemTime};

/// The frozen time after which connections are closed. It is a total over all freezes, because a
/// trickle of invocations keeps one connection fresh while the rest of the pool goes stale.
const MAX_FROZEN_TIME: Duration = Duration::from_secs(5);

/// Tracks the time that the process spends frozen between invocations.
pub struct Freezes {
    frozen_at: Cell<SystemTime>,
    /// The frozen time since the current runtime was built.
    total: Cell<Duration>,
}

impl Freezes {
    /// Starts with no frozen time.
    pub fn new() -> Self {
        Self {
            frozen_at: Cell::new(SystemTime::now()),
            total: Cell::default(),
        }
    }

    /// Runs `work` to completion, moving it to a new runtime whenever [`Self::thaw`] finds the
    /// limit reached.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            self.total.take();
            let mut builder = tokio::runtime::Builder::new_current_thread();
            let runtime = builder.enable_all().build().expect("a runtime can be made");
            let result = runtime.block_on(poll_fn(|context| match work.as_mut().poll(context) {
                Poll::Pending if self.is_over_limit() => Poll::Ready(None),
                poll => poll.map(Some),
            }));
            // Dropping the runtime would wait for any DNS lookup that the freeze interrupted.
            runtime.shutdown_background();
            if let Some(result) = result {
                return result;
            }
        }
    }

    /// Notes that a freeze may begin: an invocation, or the initialization, has ended.
    pub fn freeze(&self) {
        self.frozen_at.set(SystemTime::now());
    }

    /// Notes that an invocation has begun. The runtime may be replaced here, so the caller must
    /// hold no timer, task or socket.
    pub async fn thaw(&self) {
        // If the clock was set back, the freeze's length is unknown, so assume that it was long.
        let frozen = self.frozen_at.get().elapsed().unwrap_or(MAX_FROZEN_TIME);
        self.total.set(self.total.get() + frozen);
        let replaced = poll_fn(|context| {
            if !self.is_over_limit() {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        });
        replaced.await;
    }

    fn is_over_limit(&self) -> bool {
        self.total.get() >= MAX_FROZEN_TIME
    }
}
