//! Notifications and scans that race with other work.

use super::{object, pass, record, upload};
use async_trait::async_trait;
use blobsync_audit::scan::Execution;
use blobsync_core::model::change::Priority;
use blobsync_core::model::object::StoredObject;
use blobsync_core::model::policy::Policy;
use blobsync_core::model::record::State;
use blobsync_core::model::storage_error::StorageError;
use blobsync_core::protocol::admin::{self, PlannedChange, WithdrawRequest};
use blobsync_core::traits::lister::{Lister, NameRange, ObjectPage};
use blobsync_core::traits::storage::Storage;
use blobsync_tests::gcs::Fields;
use blobsync_tests::simulation::{Faults, Sim, in_virtual_time};
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

async fn upload_page(sim: &Sim) -> StoredObject {
    upload(sim, "k");
    sim.read_metadata_for(&"k".parse().unwrap()).await.unwrap()
}

async fn notify(sim: &Sim, upload: &StoredObject) {
    (sim.clone()
        .notify("k".into(), upload.version.generation, Duration::ZERO))
    .await;
}

/// Tells the deployment that a plan for this upload is being reverted.
async fn revert(sim: &Sim, upload: &StoredObject) {
    let changes = vec![PlannedChange {
        blob: "google/k".parse().unwrap(),
        changed_at: sim.world().now(),
        generation: upload.version.generation,
    }];
    let (request, deadline) = (
        WithdrawRequest { changes },
        Instant::now() + Duration::from_secs(29),
    );
    admin::withdraw(&sim.backend(), request, deadline)
        .await
        .unwrap();
}

#[test]
fn a_late_notification_does_not_undo_a_revert() {
    for is_recorded_first in [false, true] {
        in_virtual_time(async {
            let sim = Sim::new(1, Faults::default());
            let page = upload_page(&sim).await;
            if is_recorded_first {
                notify(&sim, &page).await;
            }
            revert(&sim, &page).await;
            notify(&sim, &page).await;
            sim.start_workers();
            assert!(sim.quiet().await);
            assert_eq!(object(&sim, "k"), Fields::of_type("text/html"));
        });
    }
}

#[test]
fn a_revert_leaves_the_guard_of_a_later_upload() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        let (planned, later) = (upload_page(&sim).await, upload_page(&sim).await);
        notify(&sim, &later).await;
        revert(&sim, &planned).await;
        sim.start_workers();
        assert!(sim.quiet().await);
        assert_eq!(object(&sim, "k").content_disposition.unwrap(), "attachment");

        revert(&sim, &planned).await;
        assert_eq!(record(&sim, "k").state, State::Guarded);
    });
}

#[test]
fn a_scan_does_not_report_what_the_worker_wrote_after_the_listing() {
    for has_blob in [false, true] {
        in_virtual_time(async {
            let (sim, policy) = (Sim::new(1, Faults::default()), Policy::default());
            sim.start_workers();
            let mut listed = upload_page(&sim).await;
            let began = sim.world().now();
            if has_blob {
                listed.metadata.content_type = Some("image/gif".into());
                sim.submit(&[
                    json!({"key": "k", "filename": "a.png", "content_type": "image/png"}),
                ])
                .await;
            } else {
                notify(&sim, &listed).await;
            }
            pass(10).await;
            let (record, policy) = (record(&sim, "k"), policy.for_object("bucket", "k"));
            assert!(!record.scan_action(&listed, policy, began, None).is_reported);
            // In a later scan, the same listing can only mean an edit.
            assert!(
                record
                    .scan_action(&listed, policy, sim.world().now(), None)
                    .is_reported
            );
        });
    }
}

struct UnreachableBucket;

#[async_trait]
impl Lister for UnreachableBucket {
    async fn list(
        &self,
        _: &NameRange,
        _: Option<&str>,
        _: usize,
    ) -> Result<ObjectPage, StorageError> {
        Err(StorageError::Unavailable {
            message: "no answer".into(),
            retry_after: None,
        })
    }
}

#[test]
fn a_bucket_s_findings_are_kept_when_the_next_bucket_interrupts_the_scan() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        upload(&sim, "k");
        let mut scanner = sim.scanner();
        let mut other = scanner.buckets[0].0.clone();
        other.bucket = "other".into();
        scanner.buckets.push((other, Arc::new(UnreachableBucket)));
        let run = Execution {
            id: "run".into(),
            started_at: sim.world().now(),
        };
        let deadline = Instant::now() + Duration::from_mins(5);
        scanner.step(&run, deadline).await.unwrap_err();
        let scan = sim.scan_state().running.unwrap();
        assert_eq!((scan.report.counts.left_unsafe, scan.passes.len()), (1, 1));
    });
}

#[test]
fn a_scan_waits_for_a_full_bulk_queue_but_not_for_an_import() {
    for (messages, ends) in [(20_500, true), (40_001, false)] {
        in_virtual_time(async {
            let sim = Sim::new(1, Faults::default());
            for _ in 0..messages {
                sim.world().enqueue(Priority::Bulk, String::new());
            }
            assert_eq!(sim.scan(10).await.is_some(), ends);
        });
    }
}
