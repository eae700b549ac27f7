//! The production code in the simulation: random runs, and hand-written scenarios.

mod batches;
mod downloads;
mod listing;
mod retries;
mod seeds;
mod shared_buckets;
mod sweeper;
mod watching;

use blobsync_core::model::record::Record;
use blobsync_tests::gcs::Fields;
use blobsync_tests::gcs::model::Preconditions;
use blobsync_tests::simulation::{Dependency, Faults, Sim};
use serde_json::json;
use std::time::Duration;

/// A world whose only fault is that one service is down from the start.
fn with_outage(service: Dependency, length: Duration) -> Sim {
    let outages = vec![(service, Duration::ZERO..length)];
    Sim::new(
        1,
        Faults {
            outages,
            ..Faults::default()
        },
    )
}

fn upload(sim: &Sim, key: &str) {
    sim.world()
        .bucket
        .upload(key, Fields::of_type("text/html"), Vec::new())
        .unwrap();
}

async fn change(sim: &Sim, key: &str, filename: &str) {
    let change = json!({"key": key, "filename": filename, "content_type": "text/html"});
    assert!(sim.submit(&[change]).await[0].is_some());
}

fn record(sim: &Sim, key: &str) -> Record {
    sim.world().records.of(key).unwrap().clone()
}

fn object(sim: &Sim, key: &str) -> Fields {
    let world = sim.world();
    (world
        .bucket
        .get(key, Preconditions::default())
        .unwrap()
        .fields)
        .clone()
}

async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}
