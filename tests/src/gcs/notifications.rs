//! Notifications of uploads, pushed as Pub/Sub pushes them:
//! <https://cloud.google.com/storage/docs/pubsub-notifications>.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use blobsync_core::model::settings::Settings;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::model::Object;
use super::reply::{ObjectJson, Selection};
use super::{ServerState, SharedState};

/// The seconds to wait before each try. Pub/Sub would go on for days.
const WAITS: [u64; 8] = [0, 1, 2, 4, 8, 15, 30, 60];
/// How long a push may take to be answered.
const ACK_DEADLINE: Duration = Duration::from_secs(30);

/// Where the notifications of every bucket are pushed.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subscription {
    /// The endpoint to POST each notification to.
    pub url: String,
    /// The bearer token of each push.
    pub token: String,
}

/// Counts of the outcomes of pushing notifications.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Pushes {
    /// Notifications that the endpoint accepted.
    pub acknowledged: u64,
    /// Tries that got no answer, or a status that does not acknowledge.
    pub failed_tries: u64,
    /// Notifications that were dropped on purpose, or that used up their tries.
    pub lost: u64,
}

impl Subscription {
    /// Whether the URL's host is this machine.
    pub(super) fn is_on_loopback(&self) -> bool {
        let url = reqwest::Url::parse(&self.url);
        url.is_ok_and(|url| matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")))
    }
}

/// Pushes an upload's notification in the background, if there is a subscription.
pub(super) fn publish(
    shared: &SharedState,
    state: &mut ServerState,
    (bucket, name): (&str, &str),
    object: &Object,
) {
    match state.subscription.clone() {
        None => {}
        Some(_) if state.behaviour.lose_notifications => state.pushes.lost += 1,
        Some(subscription) => {
            let envelope = envelope(bucket, name, object);
            tokio::spawn(push(shared.clone(), subscription, envelope));
        }
    }
}

/// The body of a push for `OBJECT_FINALIZE`, in the payload format `JSON_API_V1`.
pub(super) fn envelope(bucket: &str, name: &str, object: &Object) -> Value {
    let resource = json!(ObjectJson {
        bucket,
        name,
        object,
        selection: &Selection::new(None),
    });
    let (id, time) = (fastrand::u64(..).to_string(), object.created.to_string());
    json!({
        "message": {
            "attributes": {
                "bucketId": bucket,
                "eventTime": time,
                "eventType": "OBJECT_FINALIZE",
                "notificationConfig": format!("projects/_/buckets/{bucket}/notificationConfigs/1"),
                "objectGeneration": object.generation.to_string(),
                "objectId": name,
                "payloadFormat": "JSON_API_V1",
            },
            "data": STANDARD.encode(resource.to_string()),
            // Pub/Sub sends these two under both spellings.
            "messageId": id,
            "message_id": id,
            "publishTime": time,
            "publish_time": time,
        },
        "subscription": "projects/local/subscriptions/blobsync",
    })
}

async fn push(shared: SharedState, Subscription { url, token }: Subscription, envelope: Value) {
    let client = blobsync_cloud::https::client(&Settings::default()).expect("a client");
    for wait in WAITS {
        tokio::time::sleep(Duration::from_secs(wait)).await;
        let request = client.post(&url).bearer_auth(&token).json(&envelope);
        let answer = request.timeout(ACK_DEADLINE).send().await;
        let pushes = &mut shared.lock().pushes;
        if answer.is_ok_and(|it| matches!(it.status().as_u16(), 102 | 200 | 201 | 202 | 204)) {
            pushes.acknowledged += 1;
            return;
        }
        pushes.failed_tries += 1;
    }
    shared.lock().pushes.lost += 1;
}
