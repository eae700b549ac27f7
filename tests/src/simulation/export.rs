//! The export scenario: an operator imports or repairs one blob, and perhaps reverts it, while the
//! application and other writers go on. An export must never undo a later write.

use super::application::send_until_accepted;
use super::model::header;
use super::{Faults, Sim};
use crate::gcs::model::{Fields, Preconditions};
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::change::Priority;
use blobsync_core::model::record::State;
use blobsync_core::protocol::admin::{self, PlannedChange, RetryRequest, WithdrawRequest};
use fastrand::Rng;
use futures_util::future::join_all;
use jiff::Timestamp;
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::{Instant, sleep};

const KEY: &str = "exported";

/// What the application tells blobsync about the blob.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Live {
    Nothing,
    /// A change that was synced before the export.
    Synced,
    /// A change from before the export, which races the row.
    Older,
    /// A change from after the export, which races the row.
    Newer,
}

/// What someone does to the object after the export, without telling blobsync.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Later {
    Nothing,
    /// A harmless edit, before the row is sent.
    Edit,
    /// A harmless edit, at any moment.
    RacingEdit,
    /// An upload of a page, before the row is sent.
    Upload,
    /// `blobsync revert`, once the row has been sent.
    Revert,
}

/// Runs the scenario under faults, and checks the object and the record once no work is left.
pub async fn play(sim: &Sim, rng: &mut Rng) -> Result<(), String> {
    let live = [Live::Nothing, Live::Synced, Live::Older, Live::Newer][rng.usize(..4)];
    let choices = [
        Later::Nothing,
        Later::Edit,
        Later::Upload,
        Later::RacingEdit,
        Later::Revert,
    ];
    let later = choices[match live {
        Live::Nothing => rng.usize(..5),
        Live::Synced => rng.usize(..4),
        Live::Older | Live::Newer => rng.usize(..3),
    }];
    // After a rejection the row is final, though only its safety headers have been written.
    let faults = Faults {
        rejected: 0.0,
        ..std::mem::take(&mut sim.world().faults)
    };
    upload_page(sim);
    let older = put("live", next_time(sim).await);
    if live == Live::Synced {
        send_until_accepted(sim.clone(), vec![older.clone()], Duration::ZERO).await;
        sim.quiet().await;
    }
    let as_of = next_time(sim).await;
    let mut row = put("row", as_of);
    row["origin"] = json!(if later == Later::Revert || rng.bool() {
        "plan"
    } else {
        "export"
    });
    let mut changes = vec![row; rng.usize(1..4)];
    let newer = put("live", next_time(sim).await);
    match live {
        Live::Older => changes.push(older),
        Live::Newer => changes.push(newer),
        Live::Nothing | Live::Synced => {}
    }
    match later {
        Later::Edit => edit(sim),
        Later::Upload => upload_page(sim),
        _ => {}
    }

    sim.world().faults = faults;
    let mut delay = || {
        let longest = [100, 300, 3000, 60_000][rng.usize(..4)];
        Duration::from_millis(rng.u64(..longest))
    };
    let sends = changes
        .into_iter()
        .map(|it| send_until_accepted(sim.clone(), vec![it], delay()));
    let sends = join_all(sends);
    let pause = delay();
    if later == Later::RacingEdit {
        tokio::join!(sends, async {
            sleep(pause).await;
            edit(sim);
        });
    } else {
        sends.await;
        sleep(pause).await;
    }
    if later == Later::Revert {
        withdraw(sim, as_of).await;
        edit(sim);
    }
    sleep(Duration::from_secs(rng.u64(..900))).await;
    sim.world().faults = Faults::default();
    retry_failed(sim).await;
    check(sim, live, later)
}

fn check(sim: &Sim, live: Live, later: Later) -> Result<(), String> {
    let world = sim.world();
    let object = world.bucket.get(KEY, Preconditions::default());
    let (object, record) = (&object.expect("the object").fields, world.records.of(KEY));
    let desired = record.and_then(|it| it.fields.desired());
    let name = desired.as_ref().map(|it| it.filename.as_str());
    let named = |name| Some(header("attachment", name));
    // The object's disposition, and the file name on record if that is certain.
    let (disposition, recorded) = match (live, later) {
        (Live::Nothing, Later::Upload) => (Some("attachment".to_owned()), Some(None)),
        (Live::Nothing, Later::Edit | Later::Revert) => (named("later"), Some(None)),
        (Live::Synced, Later::Edit) => (named("later"), Some(Some("live"))),
        (_, Later::RacingEdit) => (named("later"), None),
        (Live::Newer, _) | (_, Later::Edit | Later::Upload) => (named("live"), Some(Some("live"))),
        // If the older change is written first, that write is later than the export.
        (Live::Older, _) if name == Some("live") => (named("live"), Some(name)),
        _ => (named("row"), Some(Some("row"))),
    };
    let is_right = object.content_disposition == disposition
        && object.content_type.as_deref() != Some("text/html")
        && recorded.is_none_or(|recorded| recorded == name)
        && record.is_none_or(|it| it.provisional.is_none() && it.state != State::Pending);
    let fault = || format!("export: {live:?} and {later:?} left {object:?} and {record:?}");
    is_right.then_some(()).ok_or_else(fault)
}

fn put(filename: &str, changed_at: Timestamp) -> Value {
    json!({"key": KEY, "filename": filename, "content_type": "application/zip", "changed_at": changed_at})
}

fn blob() -> BlobId {
    format!("google/{KEY}").parse().expect("a valid key")
}

/// Advances the clock, and returns a time that no other event of the scenario has.
async fn next_time(sim: &Sim) -> Timestamp {
    sleep(Duration::from_secs(1)).await;
    let time = sim.world().now();
    sleep(Duration::from_secs(1)).await;
    time
}

fn upload_page(sim: &Sim) {
    let world = &mut *sim.world();
    world.bucket.clock = world.now();
    let upload = world
        .bucket
        .upload(KEY, Fields::of_type("text/html"), Vec::new());
    upload.expect("a valid object");
    world.note(format_args!("upload {KEY}"));
}

fn edit(sim: &Sim) {
    let world = &mut *sim.world();
    world.bucket.clock = world.now();
    let body = json!({"contentType": "application/pdf", "contentDisposition": header("attachment", "later")});
    (world.bucket.patch(KEY, &body, Preconditions::default())).expect("the object");
    world.note(format_args!("edit {KEY}"));
}

async fn withdraw(sim: &Sim, changed_at: Timestamp) {
    let changes = vec![PlannedChange {
        blob: blob(),
        changed_at,
        generation: 0,
    }];
    let request = WithdrawRequest { changes };
    let deadline = || Instant::now() + Duration::from_secs(29);
    while (admin::withdraw(&sim.backend(), request.clone(), deadline()).await).is_err() {
        sleep(Duration::from_mins(1)).await;
    }
}

/// Waits until no work is left, and then retries the blob if the faults made it fail.
async fn retry_failed(sim: &Sim) {
    sim.quiet().await;
    if sim
        .world()
        .records
        .of(KEY)
        .is_some_and(|it| it.state == State::Failed)
    {
        let request = RetryRequest {
            blobs: [blob()].into(),
            priority: Priority::Bulk,
        };
        let deadline = Instant::now() + Duration::from_secs(29);
        (admin::retry(&sim.backend(), request, deadline).await).expect("a healthy table");
        sim.quiet().await;
    }
}
