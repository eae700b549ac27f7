//! Runs of `apply` and `revert` that are killed or interrupted, and then run again.

use super::planned::{FAST, Planned};
use super::scripted_api::ScriptedApi;
use super::{CommandOutput, User, numbered};
use blobsync_tests::gcs::{Fault, Method};
use blobsync_tests::waiting::eventually;
use serde_json::json;
use std::collections::BTreeSet;
use tokio::process::Command;

/// Enough objects for a run to save a checkpoint.
const OBJECTS: usize = 1300;

impl Planned {
    /// Sends a signal to the command once it has made this many writes. The plan's last object is
    /// always throttled, so the command cannot end first.
    async fn stop(&self, command: &str, signal: &str, writes: u64) -> CommandOutput {
        self.gcs.forget_calls();
        self.gcs.inject(Fault {
            key: self.keys().pop(),
            ..Fault::status(429)
        });
        let args = [command, "fix.jsonl", "--json", "--rate", "1000"];
        let child = self.user.command(&args).spawn().unwrap();
        let has_written = async || self.gcs.counts().of(Method::Patch, 200) >= writes;
        eventually("the writes", has_written).await;
        let kill = format!("kill -{signal} {}", child.id().unwrap());
        let sent = Command::new("sh").args(["-c", &kill]).status().await;
        assert!(sent.unwrap().success());
        let run = child.wait_with_output().await.unwrap().into();
        self.gcs.heal();
        run
    }

    /// The plan's keys, in its order.
    fn keys(&self) -> Vec<String> {
        let key = |line| {
            let write: serde_json::Value = serde_json::from_str(line).unwrap();
            write["key"].as_str().unwrap().to_owned()
        };
        self.plan().lines().skip(1).map(key).collect()
    }

    /// A plan of which an interrupted `apply` has left a checkpoint.
    async fn nearly_applied() -> Self {
        let planned = Self::pages(OBJECTS).await;
        planned.stop("apply", "INT", 1100).await.exits(130);
        planned
    }

    async fn finish(&self, command: &str) -> CommandOutput {
        self.run(&format!("{command} --json {FAST}")).await
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kill_in_either_direction_loses_no_old_value() {
    let planned = Planned::pages(OBJECTS).await;
    for command in ["apply", "revert"] {
        assert_eq!(planned.stop(command, "KILL", 50).await.status, None);
        planned
            .finish(command)
            .await
            .exits(0)
            .says("1,300 of 1,300");
    }
    planned.assert_as_before();
}

#[tokio::test(flavor = "multi_thread")]
async fn after_ctrl_c_the_next_run_skips_what_was_finished_and_reports_the_rest_again() {
    let planned = Planned::pages(OBJECTS).await;
    let first = planned.keys().remove(0);
    planned.edit(&first, &json!({"cacheControl": "no-store"}));
    let stopped = planned.stop("apply", "INT", 1100).await;
    let written = stopped
        .exits(130)
        .says("Run the same command again")
        .summary()["written"]
        .take();
    assert_eq!(written, planned.gcs.counts().of(Method::Patch, 200));

    planned.gcs.forget_calls();
    let run = planned.finish("apply").await;
    assert_eq!(run.exits(1).says("--restart").summary()["resumed"], written);
    assert_eq!(run.outcomes(), json!({first: "changed"}));
    assert_eq!(
        planned.calls(Method::Patch),
        1300 - written.as_u64().unwrap()
    );
    // A run that ended leaves no checkpoint.
    assert_eq!(planned.finish("apply").await.summary()["resumed"], 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_of_any_part_or_from_another_machine_voids_the_checkpoint() {
    let planned = Planned::nearly_applied().await;
    let plan = planned.plan();
    let lines: Vec<&str> = plan.lines().collect();
    planned
        .user
        .save("part.jsonl", [lines[0], lines[3]].join("\n"));
    planned.user.run("revert part.jsonl").await.exits(0);
    let run = planned.finish("apply").await;
    assert_eq!(run.exits(1).summary()["changed"], 1);

    let planned = Planned::nearly_applied().await;
    let colleague = User::at("").listing(&planned.gcs);
    colleague.save("fix.jsonl", planned.plan());
    colleague
        .run(&format!("revert fix.jsonl {FAST}"))
        .await
        .exits(0);
    let summary = planned.finish("apply").await.exits(1).summary();
    assert_eq!(summary["resumed"], 0);
    assert!(summary["changed"].as_u64().unwrap() >= 1100);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_checkpoint_is_not_used_for_an_edited_plan_or_another_endpoint_or_after_restart() {
    let mut planned = Planned::nearly_applied().await;
    let plan = planned.plan();
    let mut lines: Vec<&str> = plan.lines().collect();
    lines[1..].reverse();
    planned.user.save("fix.jsonl", lines.join("\n"));
    assert_eq!(
        planned.finish("apply").await.exits(0).summary()["resumed"],
        0
    );
    planned.assert_safe().await;

    planned.user.save("fix.jsonl", &plan);
    let empty = Planned::bucket();
    planned.user = planned.user.listing(&empty);
    assert_eq!(
        planned.finish("apply").await.exits(1).summary()["gone"],
        OBJECTS
    );

    planned.user = planned.user.listing(&planned.gcs);
    let run = planned.finish("apply --restart").await;
    assert_eq!(run.exits(0).summary()["already_done"], OBJECTS);
}

#[tokio::test(flavor = "multi_thread")]
async fn objects_that_are_always_denied_do_not_keep_a_resumed_run_from_going_on() {
    let planned = Planned::pages(OBJECTS).await;
    let deny = || {
        for key in planned.keys().into_iter().step_by(10).take(70) {
            planned.gcs.inject(Fault {
                key: Some(key),
                ..Fault::status(403)
            });
        }
    };
    deny();
    let stopped = planned.stop("apply", "INT", 1100).await;
    assert_eq!(stopped.exits(130).summary()["failed"], 70);
    deny();
    let summary = planned
        .finish("apply")
        .await
        .exits(2)
        .says("Resuming")
        .summary();
    assert_eq!([&summary["failed"], &summary["left"]], [70, 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_state_directory_a_run_still_works() {
    let planned = Planned::pages(3).await;
    planned.user.save(".local", "a file");
    planned.run("apply").await.exits(0).says("XDG_STATE_HOME");
    planned.assert_safe().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_deployment_hears_of_every_written_object_after_a_kill_or_its_own_failure() {
    let api = ScriptedApi::start();
    let planned = Planned::pages_for(User::at(api.url()), OBJECTS).await;
    let skipped = planned.keys().remove(0);
    planned.edit(&skipped, &json!({"cacheControl": "no-store"}));
    api.script().statuses = [503; 1000].into();
    planned.stop("apply", "KILL", 1298).await;
    api.script().statuses = [403; 1000].into();
    planned
        .finish("apply")
        .await
        .exits(2)
        .says("has not been told");
    assert!(api.recorded_keys().is_empty());

    api.script().statuses = [207, 429].into();
    planned.finish("apply").await.exits(1);
    let told: BTreeSet<String> = api.recorded_keys().into_iter().collect();
    assert!(
        told.into_iter()
            .eq(numbered(OBJECTS).filter(|key| *key != skipped))
    );
    for change in &api.script().recorded {
        assert_eq!(
            [&change["origin"], &change["service_name"]],
            ["applied_plan", "google"]
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn ctrl_c_tells_the_deployment_of_what_was_written_even_if_its_queue_is_full() {
    let api = ScriptedApi::start();
    let planned = Planned::pages_for(User::at(api.url()), 300).await;
    api.script().recorded = vec![json!({"key": "earlier"})];
    let stopped = planned
        .user
        .interrupt("apply fix.jsonl --max-queue 0 --rate 50")
        .await;
    stopped.exits(130);
    let written = planned.gcs.counts().of(Method::Patch, 200);
    assert_eq!(api.recorded_keys().len() as u64, 1 + written);
}
