//! Connections that die while Lambda has a function frozen.

use super::changes;
use super::proxy::Loss;
use super::rig::{BUCKET, Instance, Rig};
use blobsync_tests::gcs::Fields;
use blobsync_tests::stack::Function::{AdminHandler, Sweeper, SyncWorker, UpdateHandler};
use blobsync_tests::stack::root;
use blobsync_tests::stack::stand_ins::sqs;
use serde_json::{Value, json};
use std::ops::Range;
use std::time::Duration;

/// A freeze longer than a function will reuse a connection for. It is far under the pool's own idle
/// timeout, so the tests cannot pass through that timeout, whose clock may stop in a freeze.
const LONG: Duration = Duration::from_secs(6);

impl Rig {
    async fn freeze(&self, instance: &Instance, time: Duration, loss: Option<Loss>) {
        instance.signal("STOP");
        tokio::time::sleep(time).await;
        if let Some(loss) = loss {
            self.to_aws.lose_connections(loss);
            self.to_google.lose_connections(loss);
        }
        instance.signal("CONT");
    }

    /// The worker's event for new blobs, whose objects all need a write.
    async fn batch(&self, numbers: Range<usize>) -> String {
        for number in numbers.clone() {
            let page = Fields::of_type("text/html");
            self.google.gcs.put(BUCKET, &format!("k{number}"), page);
        }
        let mut handler = self.run(UpdateHandler);
        handler.invoke(&changes(numbers)).await.unwrap();
        sqs::event("live", &self.aws.lock().queues.take())
    }
}

async fn handler_records(rig: &Rig, time: Duration, loss: Loss) {
    let mut handler = rig.run(UpdateHandler);
    handler.invoke(&changes(0..100)).await.unwrap();
    rig.freeze(&handler, time, Some(loss)).await;
    for number in 100..110 {
        handler.invoke(&changes(number..number + 1)).await.unwrap();
    }
    assert_eq!(rig.aws.lock().queues.count(), 110);
}

async fn sweeper_sweeps(rig: &Rig, time: Duration, loss: Loss) {
    let mut sweeper = rig.run(Sweeper);
    sweeper.invoke(&json!({})).await.unwrap();
    rig.freeze(&sweeper, time, Some(loss)).await;
    assert_eq!(sweeper.invoke(&json!({})).await, Ok(Value::Null));
}

async fn worker_syncs(rig: &Rig, time: Duration, loss: Loss) {
    let (before, after) = (rig.batch(0..30).await, rig.batch(30..32).await);
    let done = Ok(json!({"batchItemFailures": []}));
    let mut worker = rig.run(SyncWorker);
    assert_eq!(worker.invoke(&before).await, done);
    // Revoked, so that the worker must also read its secret again.
    rig.google.revoke_tokens();
    rig.freeze(&worker, time, Some(loss)).await;
    assert_eq!(worker.invoke(&after).await, done);
    let object = rig.google.gcs.object(BUCKET, "k31").unwrap();
    assert_eq!(object.fields.content_type.unwrap(), "application/zip");
}

async fn admin_invokes_the_worker(rig: &Rig, time: Duration, loss: Loss) {
    let sample = std::fs::read_to_string(root().join("tests/events/http-admin-config.json"));
    let event = sample.unwrap().replace("config", "bucket");
    let mut admin = rig.run(AdminHandler);
    assert_eq!(admin.invoke(&event).await.unwrap()["statusCode"], 200);
    rig.freeze(&admin, time, Some(loss)).await;
    let reply = admin.invoke(&event).await.unwrap();
    assert_eq!(reply["statusCode"], 200, "{reply}");
}

macro_rules! after_each_freeze {
    ($($scenario:ident),*) => {$(
        mod $scenario {
            use super::*;

            #[tokio::test]
            async fn after_a_brief_freeze_in_which_its_connections_were_closed() {
                $scenario(&Rig::start(), Duration::ZERO, Loss::Reset).await;
            }

            #[tokio::test]
            async fn after_a_long_freeze_in_which_its_connections_went_silent() {
                let rig = Rig::start();
                $scenario(&rig, LONG, Loss::Silence).await;
                assert_eq!(rig.to_aws.swallowed() + rig.to_google.swallowed(), 0);
            }
        }
    )*};
}

after_each_freeze!(
    handler_records,
    sweeper_sweeps,
    worker_syncs,
    admin_invokes_the_worker
);

/// Occasional requests keep one connection fresh, while those of an earlier array go stale.
#[tokio::test]
async fn brief_freezes_add_up() {
    let rig = Rig::start();
    let mut handler = rig.run(UpdateHandler);
    handler.invoke(&changes(0..100)).await.unwrap();
    rig.freeze(&handler, LONG / 2, None).await;
    handler.invoke(&changes(100..101)).await.unwrap();
    rig.freeze(&handler, LONG / 2, Some(Loss::Silence)).await;
    handler.invoke(&changes(101..102)).await.unwrap();
    assert_eq!(rig.to_aws.swallowed(), 0);
}

#[tokio::test]
async fn a_busy_function_keeps_its_connections() {
    let rig = Rig::start();
    let mut handler = rig.run(UpdateHandler);
    for number in 0..20 {
        handler.invoke(&changes(number..number + 1)).await.unwrap();
    }
    assert!(rig.to_aws.connections() <= 4);
}

#[tokio::test]
async fn a_worker_keeps_its_token_when_it_drops_its_connections() {
    let rig = Rig::start();
    let (before, after) = (rig.batch(0..1).await, rig.batch(1..2).await);
    let mut worker = rig.run(SyncWorker);
    worker.invoke(&before).await.unwrap();
    let (connections, tokens) = (rig.to_google.connections(), rig.google.token_requests());
    rig.freeze(&worker, LONG, None).await;
    worker.invoke(&after).await.unwrap();
    assert!(rig.to_google.connections() > connections);
    assert_eq!(rig.google.token_requests(), tokens);
}
