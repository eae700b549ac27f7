//! The GCS adapter and its credentials, against servers on loopback.

mod adapter;
mod end_to_end;
mod federation;
mod key;
mod listing;
mod odd_replies;
mod refused_writes;
mod settings;
mod stand_in;

use blobsync_cloud::google::{self, Bucket, GcsClient};
use blobsync_cloud::{aws, https};
use blobsync_core::model::blob::ObjectKey;
use blobsync_core::model::edit::Edit;
use blobsync_core::model::object::{Patch, StoredObject};
use blobsync_core::model::services::Services;
use blobsync_core::model::settings::{SettingError, Settings};
use blobsync_core::model::storage_error::StorageError;
use blobsync_core::protocol::metrics::Metrics;
use blobsync_core::protocol::storages::Storages;
use blobsync_tests::gcs::Fields;
use blobsync_tests::google_tokens::{Google, TOKEN_PREFIX};
use blobsync_tests::waiting::eventually;

const BUCKET: &str = "blobsync-dev";
const AWS_KEY_ID: &str = "ASIAEXAMPLE";
const AWS_SECRET: &str = "aws/secret+key";
const AWS_SESSION: &str = "aws/session+token==";
const AWS_ROLE: [(&str, &str); 4] = [
    ("AWS_REGION", "eu-west-2"),
    ("AWS_ACCESS_KEY_ID", AWS_KEY_ID),
    ("AWS_SECRET_ACCESS_KEY", AWS_SECRET),
    ("AWS_SESSION_TOKEN", AWS_SESSION),
];

fn http() -> reqwest::Client {
    https::client(&Settings::default()).unwrap()
}

fn key(text: &str) -> ObjectKey {
    text.parse().unwrap()
}

fn patch() -> Patch {
    Patch {
        content_type: Edit::Set("image/png".into()),
        content_disposition: Edit::Keep,
        cache_control: Edit::Keep,
        metadata: blobsync_core::model::custom_metadata::CustomMetadata::default(),
    }
}

fn emulated(url: &str, bucket: &str) -> Bucket {
    let settings = Settings::from_iter([("STORAGE_EMULATOR_HOST", url)]);
    GcsClient::new(&settings, http()).unwrap().bucket(bucket)
}

/// Google with one object, `k`.
fn start_google() -> Google {
    let google = Google::start(&[BUCKET]);
    google.gcs.put(BUCKET, "k", Fields::of_type("text/html"));
    google
}

/// Connects as the worker does, with every address at `url` unless `overrides` say otherwise.
fn connect(url: &str, overrides: &[(&str, &str)]) -> Result<Storages, SettingError> {
    let defaults = [
        ("BLOBSYNC_SERVICES", "google=blobsync-dev"),
        ("BLOBSYNC_GOOGLE_ENDPOINT", url),
        ("AWS_ENDPOINT_URL", url),
    ];
    let settings: Settings = AWS_ROLE
        .iter()
        .chain(&defaults)
        .chain(overrides)
        .copied()
        .collect();
    let config = aws::sdk_config(&settings, http())?;
    google::connect(
        &settings,
        http(),
        &config,
        &Services::from_settings(&settings)?,
    )
}

async fn read(storages: &Storages) -> Result<StoredObject, StorageError> {
    storages
        .read_metadata(&"google/k".parse().unwrap(), &Metrics::default())
        .await
}

/// Asserts that a read fails because no token could be had, and returns the cause.
async fn credentials_failure(storages: &Storages) -> String {
    let Err(StorageError::Credentials(cause)) = read(storages).await else {
        panic!("the credentials did not fail");
    };
    assert_lacks(&cause, [TOKEN_PREFIX, AWS_SECRET, AWS_SESSION]);
    cause
}

fn assert_lacks<'a>(text: &str, secrets: impl IntoIterator<Item = &'a str>) {
    for secret in secrets {
        assert!(!text.contains(secret), "{secret} is in {text}");
    }
}

/// The lines of the private key in a key file. A last line short enough to appear in other text by
/// chance is left out.
fn key_lines(file: &serde_json::Value) -> impl Iterator<Item = &str> {
    file["private_key"]
        .as_str()
        .unwrap()
        .lines()
        .filter(|line| line.len() == 64)
}
