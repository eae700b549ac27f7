//! Simulates Pub/Sub and Step Functions: pushes notifications, and drives scans.

use super::{Sim, Without};
use crate::gcs::model::Preconditions;
use blobsync_audit::scan::{Execution, NextScanStep, Scanner};
use blobsync_core::protocol::backend::Document;
use blobsync_core::protocol::watch::{Notification, ScanReport, ScanState, Watcher};
use blobsync_core::traits::lister::Lister;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::sleep;

impl Sim {
    /// Pushes a notification after `delay`, and again until it is acknowledged.
    pub async fn notify(self, key: String, generation: u64, delay: Duration) {
        sleep(delay).await;
        if self.world().without == Some(Without::GuardByProtocol) {
            self.guard_directly(&key).await;
        }
        let notification = Notification {
            bucket: "bucket".into(),
            key: key.parse().expect("a valid key"),
            generation,
        };
        loop {
            let watcher = Watcher::new(self.backend(), self.services());
            let push = self.invoke(29, |deadline| watcher.accept(&notification, deadline));
            if let Some(Ok(outcome)) = push.await {
                return (self.world()).note(format_args!("{notification:?}: {outcome:?}"));
            }
            sleep(Duration::from_mins(1)).await;
        }
    }

    async fn guard_directly(&self, key: &str) {
        if self.world().records.of(key).is_some() || !key.starts_with("plain") {
            return;
        }
        sleep(Duration::from_secs(10)).await;
        let body =
            json!({"contentType": "application/octet-stream", "contentDisposition": "attachment"});
        let world = &mut *self.world();
        (world.bucket.patch(key, &body, Preconditions::default())).expect("the object");
    }

    /// One run of the state machine, which is aborted after `steps`. Returns the scan that ended.
    pub async fn scan(&self, steps: u32) -> Option<ScanReport> {
        let run = {
            let world = &mut *self.world();
            Execution {
                id: world.rng.u64(..).to_string(),
                started_at: world.now(),
            }
        };
        for _ in 0..steps {
            let scanner = self.scanner();
            // A timeout this short leaves little time to list, so most scans take several steps.
            let seconds = self.world().rng.u64(31..34);
            let pause = match self
                .invoke(seconds, |deadline| scanner.step(&run, deadline))
                .await
            {
                Some(Ok(NextScanStep::Done)) => return self.scan_state().last,
                Some(Ok(NextScanStep::Continue)) => 0,
                Some(Ok(NextScanStep::Wait)) => 60,
                Some(Err(_)) | None => self.world().rng.u64(2..300),
            };
            sleep(Duration::from_secs(pause)).await;
        }
        None
    }

    /// The scanner's stored state. Panics if no scan has started.
    pub fn scan_state(&self) -> ScanState {
        serde_json::from_str(&self.world().documents[ScanState::NAME].json).expect("a state")
    }

    /// A scanner of the one bucket, with very small pages.
    pub fn scanner(&self) -> Scanner {
        let lister: Arc<dyn Lister> = Arc::new(self.clone());
        Scanner {
            backend: self.backend(),
            buckets: vec![(self.services().default_service().clone(), lister)],
            policy: self.policy(),
            page_size: self.world().rng.usize(1..4),
        }
    }
}
