//! Notifications and scans, on the local stack. A stack takes seconds to start, so the cases of one
//! test share it, each with objects of its own.

mod notifications;
mod route;
mod scan;
mod state_machine;
mod upgrade;

use blobsync_cloud::aws::DynamoTable;
use blobsync_core::model::blob::BlobId;
use blobsync_core::protocol::watch::{ScanReport, WatchStatus};
use blobsync_core::traits::table::{Etag, Table};
use blobsync_tests::gcs::model::{Bucket, Preconditions};
use blobsync_tests::gcs::{Fields, Method, StandIn};
use blobsync_tests::stack::{Builder, Function, Queue, Stack, root};
use blobsync_tests::waiting::eventually;
use jiff::Timestamp;
use serde_json::{Value, json};

const BUCKET: &str = "blobsync-dev";
/// What the rules give to objects under `cached/`.
const CACHE_CONTROL: &str = "public, max-age=60";

/// A stack with the rules of `tests/cases/watch-rules.toml`, and its bucket.
struct Watched {
    stack: Stack,
    gcs: StandIn,
}

impl Watched {
    async fn start() -> Self {
        let watched = Self::start_with(Stack::builder()).await;
        watched.gcs.subscribe(watched.stack.subscription());
        watched
    }

    /// The bucket sends no notifications.
    async fn start_with(builder: Builder) -> Self {
        let gcs = StandIn::start(&[BUCKET]);
        gcs.configure(|behaviour| behaviour.write_interval_ms = 0);
        let builder = builder.rules(&root().join("tests/cases/watch-rules.toml"));
        let stack = builder.storage(gcs.url()).start().await;
        Self { stack, gcs }
    }

    /// Uploads as a browser does, and waits until the stack has acknowledged the notification.
    async fn upload(&self, key: &str, content_type: Option<&str>) {
        let before = self.gcs.pushes().acknowledged;
        self.begin_upload(key, content_type).await;
        eventually(key, async || self.gcs.pushes().acknowledged > before).await;
    }

    async fn begin_upload(&self, key: &str, content_type: Option<&str>) {
        let url = format!("{}/signed/{BUCKET}/{key}", self.gcs.url());
        let mut request = self.stack.http().put(url);
        if let Some(content_type) = content_type {
            request = request.header("content-type", content_type);
        }
        request.send().await.unwrap().error_for_status().unwrap();
    }

    /// Makes an object, with no notification.
    fn put(&self, key: &str, fields: Fields) {
        self.gcs.put(BUCKET, key, fields);
    }

    /// Makes an object that is years older than the stack.
    fn put_old(&self, key: &str, fields: Fields) {
        let long_ago = "2020-01-01T00:00:00Z".parse().unwrap();
        self.gcs.put_at(BUCKET, key, fields, long_ago);
    }

    /// Changes an object's metadata as an operator does.
    fn edit(&self, key: &str, patch: &Value) {
        let edit =
            |bucket: &mut Bucket| bucket.patch(key, patch, Preconditions::default()).map(drop);
        self.gcs.with_bucket(BUCKET, edit).unwrap();
    }

    fn object(&self, key: &str) -> Fields {
        self.gcs.object(BUCKET, key).unwrap().fields
    }

    /// How many times blobsync has tried to write the object.
    fn patches(&self, key: &str) -> usize {
        let calls = self.gcs.calls().into_iter();
        calls
            .filter(|call| call.method == Method::Patch && call.key.as_deref() == Some(key))
            .count()
    }

    async fn send(&self, change: &Value) {
        let accepted = self.stack.invoke(Function::UpdateHandler, change).await;
        accepted.unwrap();
    }

    /// Reports a blob whose object should hold [`recorded`].
    async fn record(&self, key: &str) {
        let metadata = json!({"custom": {"tenant": "acme"}});
        let change = json!({"key": key, "filename": "a.png", "content_type": "image/png", "metadata": metadata});
        self.send(&change).await;
    }

    /// Reports a blob that has no object, and skips the hours of retries after which it is
    /// `missing`.
    async fn record_as_missing(&self, key: &str) {
        self.record(key).await;
        let table = DynamoTable::new(self.stack.sdk_config(), self.stack.table());
        let blob = [format!("google/{key}").parse().unwrap()];
        let is_missing = async || {
            let mut stored = table.read(&blob).await.remove(0).unwrap().unwrap();
            if stored.record.progress.not_found < 4 {
                let expected = std::mem::replace(&mut stored.etag, Etag(0));
                stored.record.progress.not_found = 4;
                table.swap(Some(expected), &stored).await.unwrap();
            }
            self.status(key).await["state"] == "missing"
        };
        eventually("a missing blob", is_missing).await;
    }

    async fn get(&self, path: &str) -> Value {
        let request = self.stack.http().get(format!("{}{path}", self.stack.url()));
        request.send().await.unwrap().json().await.unwrap()
    }

    async fn status(&self, key: &str) -> Value {
        self.get(&format!("/blobs?key={key}")).await
    }

    async fn watch_status(&self) -> WatchStatus {
        serde_json::from_value(self.get("/admin/scan").await).unwrap()
    }

    /// Waits until the worker has dealt with every message.
    async fn settle(&self) {
        for queue in [Queue::Live, Queue::Bulk] {
            let is_empty = async || self.stack.queue_length(queue).await == 0;
            eventually("an empty queue", is_empty).await;
        }
    }

    async fn request_scan(&self) {
        let url = format!("{}/admin/scan", self.stack.url());
        let answer = self.stack.http().post(url).send().await.unwrap();
        answer.error_for_status().unwrap();
    }

    /// Waits for a scan that ends after `time`, and for its repairs.
    async fn scan_ended_after(&self, time: Timestamp) -> ScanReport {
        let last = async || self.watch_status().await.last.unwrap_or_default();
        eventually("a scan", async || last().await.ended > Some(time)).await;
        self.settle().await;
        last().await
    }

    async fn scan(&self) -> ScanReport {
        let now = Timestamp::now();
        self.request_scan().await;
        self.scan_ended_after(now).await
    }
}

fn page() -> Fields {
    Fields::of_type("text/html")
}

fn image() -> Fields {
    Fields::of_type("image/png")
}

fn cached_image() -> Fields {
    Fields {
        cache_control: Some(CACHE_CONTROL.into()),
        ..image()
    }
}

/// The object of a blob from [`Watched::record`].
fn recorded() -> Fields {
    Fields {
        metadata: [("tenant".into(), "acme".into())].into(),
        ..image()
    }
}

fn guarded() -> Fields {
    Fields {
        content_disposition: Some("attachment".into()),
        ..Fields::of_type("application/octet-stream")
    }
}

fn keys(blobs: &[BlobId]) -> Vec<&str> {
    let mut keys: Vec<_> = blobs.iter().map(|blob| blob.key.as_str()).collect();
    keys.sort_unstable();
    keys
}
