use super::{change, pass, record, upload, with_outage};
use blobsync_core::model::record::{Cause, State};
use blobsync_tests::simulation::{Dependency, Faults, Sim, in_virtual_time};
use serde_json::json;
use std::time::Duration;

#[test]
fn a_change_accepted_while_the_queue_is_down_is_synced_within_five_minutes_of_its_return() {
    for outage in [1, 59, 130, 3600, 86_400] {
        in_virtual_time(async {
            let sim = with_outage(Dependency::Queue, Duration::from_secs(outage));
            sim.start_workers();
            sim.start_sweeper();
            upload(&sim, "k");
            change(&sim, "k", "f").await;
            pass(outage + 299).await;
            assert_eq!(record(&sim, "k").state, State::Synced, "{outage} s");
        });
    }
}

#[test]
fn a_backlog_is_not_multiplied_and_its_age_is_published() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        for number in 0..150 {
            change(&sim, &format!("k{number}"), "f").await;
        }
        let age = sim.world().elapsed().as_secs() + 3600;
        sim.start_sweeper();
        pass(3600).await;
        let metrics = sim.sweep().await.lines("stack");
        assert_eq!(sim.world().queues.sent, 150);
        let lines: Vec<serde_json::Value> = metrics.lines().map(|it| it.parse().unwrap()).collect();
        let metric = |name| lines.iter().find_map(|line| line.get(name));
        assert_eq!(metric("OldestPendingAge"), Some(&json!(age)));
        assert_eq!(metric("OldestBulkAge"), Some(&json!(0)));
    });
}

#[test]
fn two_sweeps_at_once_send_each_lost_message_once() {
    in_virtual_time(async {
        let sim = Sim::new(
            1,
            Faults {
                lost_message: 1.0,
                ..Faults::default()
            },
        );
        for number in 0..300 {
            change(&sim, &format!("k{number}"), "f").await;
        }
        pass(121).await;
        tokio::join!(sim.sweep(), sim.sweep());
        assert_eq!(sim.world().queues.sent, 600);
    });
}

#[test]
fn a_blob_is_not_revived_for_ever_but_a_message_that_does_come_still_syncs_it() {
    in_virtual_time(async {
        let sim = Sim::new(1, Faults::default());
        sim.start_sweeper();
        upload(&sim, "k");
        change(&sim, "k", "f").await;
        pass(86_400).await;
        let given_up = record(&sim, "k");
        assert_eq!(given_up.state, State::Failed);
        assert_eq!(
            given_up.progress.last_error.unwrap().cause,
            Cause::Undelivered
        );
        assert_eq!(sim.world().queues.sent, 6);

        sim.start_workers();
        assert!(sim.quiet().await);
        assert_eq!(record(&sim, "k").state, State::Synced);
    });
}
