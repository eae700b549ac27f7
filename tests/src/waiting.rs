//! Waiting for something that happens in another process.

use std::time::{Duration, Instant};

/// The timeout for any wait in a test. It is long enough for a machine that is busy with others.
pub const PATIENCE: Duration = Duration::from_mins(4);

/// Polls until `is_true`, and fails the test if that takes longer than [`PATIENCE`].
pub async fn eventually(what: &str, mut is_true: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !is_true().await {
        assert!(started.elapsed() < PATIENCE, "still waiting for {what}");
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
