//! The adapter for Google Cloud Storage, and the worker's credentials for it.

mod bucket;
mod client;
mod endpoints;
mod error;
mod federation;
mod key;
mod listing;
mod reply;
mod resource;
mod token;

pub use bucket::Bucket;
pub use client::GcsClient;
pub use endpoints::is_confidential;
pub use key::parse_key_file;

use aws_types::SdkConfig;
use blobsync_core::model::services::Services;
use blobsync_core::model::settings::{SettingError, Settings};
use blobsync_core::protocol::storages::Storages;
use blobsync_core::traits::storage::Storage;
use federation::{AUDIENCE, Federation, SERVICE_ACCOUNT};
use key::{KEY_SECRET, StoredKey};
use std::sync::Arc;
use token::TokenSource;

/// A client with the deployment's own Google credentials.
///
/// It checks the settings but contacts nothing. Credentials that do not work therefore fail each
/// sync with the cause, instead of stopping the worker, and syncs resume once they are fixed.
pub fn sign_in(
    settings: &Settings,
    client: reqwest::Client,
    aws: &SdkConfig,
) -> Result<GcsClient, SettingError> {
    let gcs = GcsClient::new(settings, client.clone())?;
    if !gcs.needs_credentials() {
        return Ok(gcs);
    }
    Ok(gcs.with_token_source(token_source(settings, client, aws)?))
}

/// Builds the storage for each service's bucket, over one client from [`sign_in`].
pub fn connect(
    settings: &Settings,
    client: reqwest::Client,
    aws: &SdkConfig,
    services: &Services,
) -> Result<Storages, SettingError> {
    let gcs = sign_in(settings, client, aws)?.with_reader(crate::https::client(settings)?);
    let buckets = services.all().iter().map(|service| {
        let bucket: Arc<dyn Storage> = Arc::new(gcs.bucket(&service.bucket));
        (service.name.clone(), bucket)
    });
    Ok(buckets.collect())
}

/// Chooses between federation and a stored key. The settings must name exactly one of them.
fn token_source(
    settings: &Settings,
    client: reqwest::Client,
    aws: &SdkConfig,
) -> Result<Box<dyn TokenSource>, SettingError> {
    let [audience, secret, account] =
        [AUDIENCE, KEY_SECRET, SERVICE_ACCOUNT].map(|name| settings.optional(name));
    match (audience, secret, account) {
        (Some(_), None, _) => Ok(Box::new(Federation::new(settings, client, aws)?)),
        (None, Some(secret), None) => Ok(Box::new(StoredKey::new(secret, aws)?)),
        (Some(_), Some(_), _) => Err(SettingError::new(
            KEY_SECRET,
            format!("must not be set beside {AUDIENCE}"),
        )),
        (None, _, Some(_)) => Err(SettingError::new(
            SERVICE_ACCOUNT,
            format!("is only for use with {AUDIENCE}"),
        )),
        (None, None, None) => Err(SettingError::new(
            AUDIENCE,
            format!("must be set, unless {KEY_SECRET} is"),
        )),
    }
}
