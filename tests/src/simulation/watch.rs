//! The scenario of a watched bucket: uploaders and operators write objects without telling
//! blobsync. It checks guarantee 6.

use super::application::send_until_accepted;
use super::model::header;
use super::{Faults, Sim, Without};
use crate::gcs::model::{Fields, Object, Preconditions};
use blobsync_core::model::change::Priority;
use blobsync_core::model::record::{Record, State};
use blobsync_core::protocol::admin::{self, RetryRequest};
use blobsync_core::protocol::watch::ScanReport;
use fastrand::Rng;
use futures_util::future::join_all;
use serde_json::{Value, json};
use std::time::Duration;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{Instant, sleep};

/// Each key begins with one of these. No rule matches the first.
const PREFIXES: [&str; 5] = ["plain", "plain", "guard", "report", "cache"];
const RULES: &str = "rule = [
    { prefix = 'guard', unrecorded = 'guard' },
    { prefix = 'report', unrecorded = 'report' },
    { prefix = 'cache', cache_control = 'public' },
]";
/// How many harmless objects with no record to add, so that a scan has several pages.
const HARMLESS_OBJECTS: u64 = 5;

/// The last thing that somebody else did to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Write {
    Upload {
        is_notified: bool,
    },
    /// An edit that made the object HTML.
    UnsafeEdit,
    /// A harmless edit or a revert, made after blobsync finished. blobsync must not undo it.
    LastingEdit,
}

/// Generates random uploads, changes and edits for one object, and checks the result.
struct ObjectScenario<'a> {
    sim: &'a Sim,
    key: String,
    rng: Rng,
    /// The blob's type and name, if it exists.
    blob: Option<(&'static str, String)>,
    has_had_change: bool,
    last_write: Write,
    /// The object as that write left it.
    written: Fields,
    pushes: Vec<JoinHandle<()>>,
}

/// Runs a few objects and scans under faults, and checks each object once no work is left.
pub async fn play(sim: &Sim, rng: &mut Rng) -> Result<(), String> {
    let mut faults = std::mem::take(&mut sim.world().faults);
    // The scan assumes that clocks agree to within a second.
    faults.skew_ms = faults.skew_ms.min(400);
    let rules = match sim.world().without {
        Some(Without::Reporting) => RULES.replacen('[', "[{ unrecorded = 'guard' },", 1),
        _ => RULES.to_owned(),
    };
    sim.world().rules = rules.parse().expect("valid rules");
    for number in 0..HARMLESS_OBJECTS {
        let key = format!("{}{number}", ["a", "h", "q"][rng.usize(..3)]);
        (sim.world()
            .bucket
            .upload(&key, Fields::of_type("image/png"), Vec::new()))
        .expect("an object");
    }
    scan_without_faults(sim).await?;

    sim.world().faults = faults;
    let scenarios =
        (0..rng.u8(1..=3)).map(|number| ObjectScenario::begin(sim, number, rng.fork()).play());
    let scenarios: Vec<_> = scenarios.collect();
    let objects = HARMLESS_OBJECTS + scenarios.len() as u64;
    let scans = (0..rng.u8(..4)).map(|_| {
        let (delay, steps) = (rng.u64(1..200_000), [1, 3, 50][rng.usize(..3)]);
        async move {
            sleep(Duration::from_millis(delay)).await;
            sim.scan(steps).await
        }
    });
    let (scenarios, scans) = tokio::join!(join_all(scenarios), join_all(scans));
    let is_wrong = |it: &&ScanReport| it.failures.is_empty() && it.counts.objects != objects;
    if let Some(report) = scans.iter().flatten().find(is_wrong) {
        return Err(format!(
            "guarantee 6: a scan of {objects} objects gave {report:?}"
        ));
    }

    sim.world().faults = Faults::default();
    retry_failed(sim).await;
    scenarios
        .iter()
        .try_for_each(|scenario| scenario.check(None))?;
    // A scan that was left unfinished began too early to count.
    if sim.scan_state().running.is_some() {
        scan_without_faults(sim).await?;
    }
    let report = scan_without_faults(sim).await?;
    scenarios
        .iter()
        .try_for_each(|scenario| scenario.check(Some(&report)))?;
    let report = scan_without_faults(sim).await?;
    if report.counts.queued > 0 || report.counts.looked_up > objects - HARMLESS_OBJECTS {
        return Err(format!(
            "guarantee 6: a loop: nothing had changed, but a scan gave {report:?}"
        ));
    }
    Ok(())
}

async fn scan_without_faults(sim: &Sim) -> Result<ScanReport, String> {
    sleep(Duration::from_secs(1)).await;
    let report = sim.scan(100).await.filter(|it| it.ended.is_some());
    retry_failed(sim).await;
    report.ok_or_else(|| "guarantee 6: a scan did not end".into())
}

/// Waits until no work is left, and retries whatever the faults made fail.
async fn retry_failed(sim: &Sim) {
    sim.quiet().await;
    let failed = |record: &Record| (record.state == State::Failed).then(|| record.blob.clone());
    let blobs = sim.world().records.all().filter_map(failed).collect();
    let request = RetryRequest {
        blobs,
        priority: Priority::Bulk,
    };
    let deadline = Instant::now() + Duration::from_secs(29);
    (admin::retry(&sim.backend(), request, deadline).await).expect("a healthy table");
    sim.quiet().await;
}

impl<'a> ObjectScenario<'a> {
    fn begin(sim: &'a Sim, number: u8, mut rng: Rng) -> Self {
        let mut scenario = Self {
            sim,
            key: format!("{}/{number}", PREFIXES[rng.usize(..PREFIXES.len())]),
            rng,
            blob: None,
            has_had_change: false,
            last_write: Write::UnsafeEdit,
            written: Fields::default(),
            pushes: Vec::new(),
        };
        scenario.upload();
        scenario
    }

    async fn play(mut self) -> Self {
        for event in 0..self.rng.u8(..7) {
            self.pause().await;
            match self.rng.u8(..10) {
                0..=2 => self.upload(),
                3..=5 => {
                    let content_type = ["image/png", "application/zip"][self.rng.usize(..2)];
                    self.change(Some((content_type, format!("name{event}"))))
                        .await;
                }
                6 => self.change(None).await,
                7 => self.edit(Write::UnsafeEdit, &page()),
                _ => self.make_lasting_edit(),
            }
        }
        for push in std::mem::take(&mut self.pushes) {
            push.await.expect("a push does not panic");
        }
        self
    }

    async fn pause(&mut self) {
        let delay = self.delay();
        sleep(delay).await;
    }

    fn delay(&mut self) -> Duration {
        let longest = [200, 3000, 20_000, 90_000][self.rng.usize(..4)];
        Duration::from_millis(self.rng.u64(1..longest))
    }

    /// Uploads the object. Its notification may be lost, late or repeated.
    fn upload(&mut self) {
        let content_type = [Some("text/html"), Some("image/png"), None][self.rng.usize(..3)];
        self.written = Fields {
            content_type: content_type.map(Into::into),
            ..Fields::default()
        };
        let generation = {
            let world = &mut *self.sim.world();
            world.bucket.clock = world.now();
            world.note(format_args!("upload {} {content_type:?}", self.key));
            let object = world
                .bucket
                .upload(&self.key, self.written.clone(), Vec::new());
            object.expect("a valid object").generation
        };
        let copies = [0, 1, 1, 2][self.rng.usize(..4)];
        for _ in 0..copies {
            let delay = self.delay() * [1, 1, 10][self.rng.usize(..3)];
            let push = self.sim.clone().notify(self.key.clone(), generation, delay);
            self.pushes.push(spawn_local(push));
        }
        self.last_write = Write::Upload {
            is_notified: copies > 0,
        };
    }

    async fn change(&mut self, blob: Option<(&'static str, String)>) {
        let mut change = match &blob {
            Some((content_type, name)) => {
                json!({"filename": name, "content_type": content_type, "force": true})
            }
            None => json!({"op": "delete"}),
        };
        (change["key"], change["changed_at"]) = (json!(self.key), json!(self.sim.world().now()));
        send_until_accepted(self.sim.clone(), vec![change], Duration::ZERO).await;
        if self.last_write == Write::LastingEdit {
            self.last_write = Write::UnsafeEdit;
        }
        (self.blob, self.has_had_change) = (blob, true);
    }

    /// Renames a synced object, or reverts a guard that no rule asked for.
    fn make_lasting_edit(&mut self) {
        let generation = Some(self.object().generation);
        let record = self.sim.world().records.of(&self.key).cloned();
        let settled = record.filter(|it| it.known_generation == generation && !it.unsettled);
        match settled.map(|it| it.state) {
            Some(State::Synced) => {
                let body = json!({"contentType": "image/png", "contentDisposition": header("inline", "edited")});
                self.edit(Write::LastingEdit, &body);
            }
            Some(State::Guarded) if self.key.starts_with("plain") => {
                self.edit(Write::LastingEdit, &page());
            }
            _ => {}
        }
    }

    fn edit(&mut self, write: Write, body: &Value) {
        let world = &mut *self.sim.world();
        world.bucket.clock = world.now();
        world.note(format_args!("edit {} {body}", self.key));
        let object = world
            .bucket
            .patch(&self.key, body, Preconditions::default());
        (self.last_write, self.written) = (write, object.expect("the object").fields.clone());
    }

    fn object(&self) -> Object {
        let world = self.sim.world();
        world
            .bucket
            .get(&self.key, Preconditions::default())
            .expect("the object")
            .clone()
    }

    /// Checks the object after the notifications alone, or after a scan too.
    fn check(&self, scan: Option<&ScanReport>) -> Result<(), String> {
        let object = self.object().fields;
        let is_lasting = self.last_write == Write::LastingEdit;
        let fault = match &self.blob {
            _ if is_lasting && object != self.written => Some("an edit was undone"),
            _ if !self.is_notified() && scan.is_none() => None,
            Some(blob) => (!is_lasting && !holds(&object, blob))
                .then_some("the object is not as its record says"),
            None => self.fault_without_blob(&object, scan),
        };
        fault.map_or(Ok(()), |fault| {
            let (key, record) = (&self.key, self.sim.world().records.of(&self.key).cloned());
            Err(format!(
                "guarantee 6: {fault}: {key} had {:?} and {:?}, which left {object:?} and {record:?} after {scan:?}",
                self.blob, self.last_write
            ))
        })
    }

    fn is_notified(&self) -> bool {
        self.last_write == Write::Upload { is_notified: true }
    }

    fn fault_without_blob(
        &self,
        object: &Fields,
        scan: Option<&ScanReport>,
    ) -> Option<&'static str> {
        let is_unsafe = match object.content_type.as_deref() {
            None => object.content_disposition.is_none(),
            content_type => content_type == Some("text/html"),
        };
        let has_prefix = |prefix| self.key.starts_with(prefix);
        let needs_guard = has_prefix("guard") || (self.is_notified() && !has_prefix("report"));
        let needs_header = has_prefix("cache") && matches!(self.last_write, Write::Upload { .. });
        let is_reported =
            |scan: &ScanReport| (scan.left_unsafe.iter()).any(|it| it.key.as_str() == self.key);
        if is_unsafe && needs_guard {
            Some("an unsafe object was not guarded")
        } else if scan.is_some_and(|scan| is_reported(scan) != is_unsafe) {
            Some("the scan's report is wrong")
        } else if self.has_had_change {
            None
        } else if has_prefix("report") && *object != self.written {
            Some("an object was not left alone")
        } else {
            (needs_header && object.cache_control.is_none()).then_some("a rule's header is absent")
        }
    }
}

fn page() -> Value {
    json!({"contentType": "text/html", "contentDisposition": null})
}

/// Whether the object has this blob's type, and its name if it needs one.
fn holds(object: &Fields, (content_type, name): &(&str, String)) -> bool {
    let disposition = object.content_disposition.clone();
    object.content_type.as_deref() == Some(content_type)
        && match *content_type {
            "image/png" => disposition.is_none_or(|it| it == header("inline", name)),
            _ => disposition == Some(header("attachment", name)),
        }
}
