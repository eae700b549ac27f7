use super::{change, pass, record, upload, with_outage};
use blobsync_core::model::backoff::backoff;
use blobsync_core::model::change::Priority;
use blobsync_core::model::record::{Cause, State, Status};
use blobsync_core::protocol::admin::{self, RetryRequest};
use blobsync_tests::simulation::{Dependency, Faults, Sim, in_virtual_time};
use serde_json::json;
use std::time::Duration;
use tokio::time::Instant;

const SIX_HOURS: Duration = Duration::from_hours(6);

#[test]
fn the_backoff_is_rails_s_and_honours_a_retry_after_of_up_to_five_minutes() {
    let seconds = |attempt, asked, random| backoff(attempt, asked, random).as_secs();
    let shortest: Vec<u64> = (1..=9).map(|attempt| seconds(attempt, None, 0)).collect();
    assert_eq!(shortest, [3, 18, 83, 258, 627, 1298, 2403, 4098, 6563]);
    assert_eq!(
        (0..2000).map(|random| seconds(9, None, random)).max(),
        Some(6563 + 984)
    );
    assert_eq!(seconds(2, Some(Duration::from_secs(5)), 0), 18);
    assert_eq!(seconds(2, Some(Duration::from_secs(50)), 0), 50);
    assert_eq!(seconds(2, Some(Duration::MAX), 0), 300);
    assert_eq!(seconds(5, Some(Duration::MAX), 0), 627);
}

#[test]
fn a_six_hour_outage_dead_letters_one_message_a_blob_and_a_redrive_heals_them() {
    in_virtual_time(async {
        let sim = with_outage(Dependency::Storage, SIX_HOURS);
        sim.start_workers();
        sim.start_sweeper();
        let keys: Vec<String> = (0..50).map(|number| format!("k{number}")).collect();
        for round in 0..5 {
            for key in &keys {
                upload(&sim, key);
                change(&sim, key, &format!("name-{round}")).await;
            }
            pass(100).await;
        }
        pass(4 * 3600).await;
        assert!(
            sim.world()
                .records
                .all()
                .all(|it| it.state == State::Pending)
        );
        pass(2 * 3600).await;
        for key in &keys {
            let record = record(&sim, key);
            assert_eq!(
                (record.state, record.progress.attempts),
                (State::Failed, 10)
            );
            assert_eq!(
                record.progress.last_error.unwrap().cause,
                Cause::Unavailable
            );
        }
        assert_eq!(sim.world().queues.dead.len(), 50);
        assert_eq!(
            sim.world().queues.sent,
            250,
            "the sweeper sent nothing during a backoff"
        );

        sim.world().redrive();
        assert!(sim.quiet().await);
        assert!(
            sim.world()
                .records
                .all()
                .all(|it| it.state == State::Synced)
        );
    });
}

#[test]
fn a_newer_change_is_tried_at_once_whatever_the_backoff() {
    in_virtual_time(async {
        let sim = with_outage(Dependency::Storage, Duration::from_secs(1000));
        sim.start_workers();
        upload(&sim, "k");
        change(&sim, "k", "old").await;
        pass(1200).await;
        assert_eq!(record(&sim, "k").progress.attempts, 6);
        change(&sim, "k", "new").await;
        pass(1).await;
        assert_eq!(record(&sim, "k").state, State::Synced);
    });
}

/// Retries a blob as an operator would, and returns whether it was requeued.
async fn retry(sim: &Sim, key: &str, priority: Priority) -> bool {
    let blobs = [format!("google/{key}").parse().unwrap()].into();
    let deadline = Instant::now() + Duration::from_secs(29);
    let request = RetryRequest { blobs, priority };
    let retried = admin::retry(&sim.backend(), request, deadline).await;
    !retried.unwrap().requeued.is_empty()
}

#[test]
fn a_retry_ends_a_backoff_and_leaves_a_live_blob_on_the_live_queue() {
    in_virtual_time(async {
        let sim = with_outage(Dependency::Storage, Duration::from_secs(1));
        upload(&sim, "k");
        change(&sim, "k", "f").await;
        let work = async || {
            let batch = sim.world().receive(Priority::Live);
            sim.work(Priority::Live, &batch).await;
        };
        work().await;
        pass(1).await;
        let backoff_ends = record(&sim, "k").progress.next_attempt_at.unwrap();

        assert!(retry(&sim, "k", Priority::Bulk).await);
        assert_eq!(record(&sim, "k").priority(), Priority::Live);
        assert!(sim.world().receive(Priority::Bulk).is_empty());
        work().await;
        assert_eq!(record(&sim, "k").state, State::Synced);
        assert!(sim.world().now() < backoff_ends);
    });
}

#[test]
fn a_retry_changes_no_field_and_brings_back_no_deleted_or_unknown_blob() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        sim.start_workers();
        upload(&sim, "k");
        let put = json!({
            "key": "k", "filename": "a.png", "content_type": "image/png",
            "disposition": "attachment", "cache_control": "no-store",
            "metadata": {"custom": {"tenant": "acme"}},
        });
        let delete = json!({"op": "delete", "key": "gone"});
        sim.submit(&[put, delete]).await;
        assert!(sim.quiet().await);
        let before = Status::from(&record(&sim, "k"));

        assert!(retry(&sim, "k", Priority::Live).await);
        assert!(sim.quiet().await);
        let after = Status::from(&record(&sim, "k"));
        assert!(after.synced_at > before.synced_at);
        let expected = Status {
            revision: after.revision,
            synced_at: after.synced_at,
            ..before
        };
        assert_eq!(after, expected);

        for key in ["gone", "unknown"] {
            assert!(!retry(&sim, key, Priority::Live).await);
        }
        assert_eq!(record(&sim, "gone").state, State::Deleted);
        assert_eq!(sim.world().records.all().count(), 2);
    });
}

#[test]
fn an_object_that_is_uploaded_late_is_synced_and_one_that_never_is_ends_missing() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        sim.start_workers();
        change(&sim, "late", "f").await;
        change(&sim, "never", "f").await;
        pass(300).await;
        upload(&sim, "late");
        assert!(sim.quiet().await);
        assert_eq!(record(&sim, "late").state, State::Synced);
        let never = record(&sim, "never");
        assert_eq!((never.state, never.progress.attempts), (State::Missing, 5));
        assert!(sim.world().queues.dead.is_empty());
    });
}

#[test]
fn a_panic_or_an_unreadable_message_fails_alone() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        for key in ["poisoned", "sound"] {
            upload(&sim, key);
            change(&sim, key, "f").await;
        }
        sim.world().poisoned_key = Some("poisoned".into());
        sim.world().enqueue(Priority::Live, "{".into());
        let batch: Vec<_> = (0..3)
            .flat_map(|_| sim.world().receive(Priority::Live))
            .collect();
        let mut failed = sim.work(Priority::Live, &batch).await.unwrap();
        failed.sort();
        assert_eq!(failed, ["m1", "m3"]);
        assert_eq!(record(&sim, "sound").state, State::Synced);
    });
}

#[test]
fn a_worker_reports_before_its_deadline_when_every_call_stalls() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        for number in 0..30 {
            let key = format!("k{number}");
            upload(&sim, &key);
            change(&sim, &key, "f").await;
            sim.world().faults.stalled = 1.0;
            let batch = sim.world().receive(Priority::Live);
            assert!(sim.work(Priority::Live, &batch).await.is_some());
            sim.world().faults.stalled = 0.0;
        }
    });
}
