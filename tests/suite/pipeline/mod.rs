//! The real functions, deployed from `template.yaml` on the local stack.

mod api;
mod load;
mod objects;
mod retries;

use blobsync_cloud::aws::{DynamoTable, SqsQueue};
use blobsync_core::protocol::backend::Backend;
use blobsync_core::traits::host::SystemHost;
use blobsync_tests::gcs::{Fields, StandIn};
use blobsync_tests::stack::{Builder, Queue, Stack};
use blobsync_tests::waiting::eventually;
use serde_json::{Value, json};
use std::sync::Arc;

const BUCKET: &str = "blobsync-dev";

struct StackWithGcs {
    stack: Stack,
    gcs: StandIn,
}

impl StackWithGcs {
    async fn start() -> Self {
        Self::start_with(Stack::builder()).await
    }

    async fn start_with(builder: Builder) -> Self {
        let gcs = StandIn::start(&[BUCKET]);
        Self {
            stack: builder.storage(gcs.url()).start().await,
            gcs,
        }
    }

    fn upload(&self, key: &str) {
        self.gcs.put(BUCKET, key, Fields::of_type("text/html"));
    }

    fn object(&self, key: &str) -> Fields {
        self.gcs.object(BUCKET, key).unwrap().fields
    }

    fn has_name(&self, key: &str, filename: &str) -> bool {
        let header = format!("attachment; filename=\"{filename}\"; filename*=UTF-8''{filename}");
        self.object(key).content_disposition == Some(header)
    }

    async fn post_text(&self, body: String) -> (u16, Value) {
        let request = self
            .stack
            .http()
            .post(format!("{}/changes", self.stack.url()));
        let response = request
            .header("content-type", "application/json")
            .body(body)
            .send()
            .await;
        let response = response.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    async fn post(&self, body: &Value) -> (u16, Value) {
        self.post_text(body.to_string()).await
    }

    async fn accept(&self, body: &Value) -> Value {
        let (status, result) = self.post(body).await;
        assert_eq!(status, 202, "{result}");
        result
    }

    async fn get(&self, query: &[(&str, &str)]) -> (u16, Value) {
        let request = self.stack.http().get(format!("{}/blobs", self.stack.url()));
        let response = request.query(query).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    async fn status(&self, key: &str) -> Value {
        self.get(&[("key", key)]).await.1
    }

    /// The blob's status once it is no longer pending.
    async fn settled(&self, key: &str) -> Value {
        eventually(key, async || self.status(key).await["state"] != "pending").await;
        self.status(key).await
    }

    async fn until_queue_holds(&self, queue: Queue, length: usize) {
        let what = format!("{length} messages in {queue:?}");
        eventually(&what, async || {
            self.stack.queue_length(queue).await == length
        })
        .await;
    }

    /// The stack's own table and queues, for moving a record ahead of the clock.
    fn backend(&self) -> Backend {
        let (stack, config) = (&self.stack, self.stack.sdk_config());
        let [live, bulk] = [Queue::Live, Queue::Bulk].map(|queue| stack.queue_url(queue));
        Backend {
            table: Arc::new(DynamoTable::new(config, stack.table())),
            documents: Arc::new(DynamoTable::new(config, stack.table())),
            queue: Arc::new(SqsQueue::new(config, live, bulk)),
            host: Arc::new(SystemHost),
        }
    }
}

fn zip(key: &str, filename: &str) -> Value {
    json!({"key": key, "filename": filename, "content_type": "application/zip"})
}

fn timed(mut change: Value, second: usize) -> Value {
    change["changed_at"] = json!(format!("2026-01-01T00:00:{second:02}Z"));
    change
}
