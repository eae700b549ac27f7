//! Finds the caller's own Google credentials, with which `audit`, `apply` and `revert` call GCS.

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_trait::async_trait;
use blobsync_cloud::google::{GcsClient, is_confidential, parse_key_file};
use blobsync_cloud::https;
use blobsync_core::model::settings::Settings;
use gcp_auth::{MetadataServiceAccount, Token, TokenProvider};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

const TOKEN_TIMEOUT: Duration = Duration::from_secs(5);
const ACCESS_TOKEN: &str = "GOOGLE_OAUTH_ACCESS_TOKEN";

/// A GCS client that can read and list.
pub async fn connect(settings: &Settings, may_ask_instance: bool) -> Result<GcsClient> {
    connect_with(settings, may_ask_instance, GcsClient::reading_as).await
}

/// A GCS client that can also write metadata.
pub async fn connect_to_write(settings: &Settings, may_ask_instance: bool) -> Result<GcsClient> {
    connect_with(settings, may_ask_instance, GcsClient::writing_as).await
}

/// A GCS client with the first credentials found: an access token, a credentials file, or the
/// machine's own if `may_ask_instance`. An emulator gets none.
async fn connect_with(
    settings: &Settings,
    may_ask_instance: bool,
    authenticate: fn(GcsClient, Arc<dyn TokenProvider>) -> GcsClient,
) -> Result<GcsClient> {
    let client = https::client(settings)?;
    let api = GcsClient::new(settings, client.clone())?;
    if !api.needs_credentials() {
        return Ok(api);
    }
    // `gcp_auth::provider` is not used, since it would try the metadata service without being asked
    // to.
    let provider: Arc<dyn TokenProvider> = if let Some(token) = settings.optional(ACCESS_TOKEN) {
        Arc::new(UserCredentials::Token(token.to_owned()))
    } else if let Some(path) = credentials_file(settings) {
        let read = std::fs::read(&path).map_err(Into::into);
        read.and_then(|file| from_file(&file, &client))
            .with_context(|| {
                format!(
                    "the Google credentials in {} cannot be used. Run `gcloud auth \
                 application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a service \
                 account's key file",
                    path.display()
                )
            })?
    } else if may_ask_instance {
        let account = tokio::time::timeout(TOKEN_TIMEOUT, MetadataServiceAccount::new()).await;
        Arc::new(account.context(
            "Google's metadata service gave no answer. Outside Google Cloud, run \
             `gcloud auth application-default login` or set GOOGLE_APPLICATION_CREDENTIALS",
        )??)
    } else {
        bail!(
            "no Google credentials were found. Run `gcloud auth application-default login`, set \
             GOOGLE_APPLICATION_CREDENTIALS, or pass --instance-credentials on Google Cloud"
        )
    };
    Ok(authenticate(api, provider))
}

/// The file of Application Default Credentials, if there is one:
/// <https://cloud.google.com/docs/authentication/application-default-credentials>.
fn credentials_file(settings: &Settings) -> Option<PathBuf> {
    let path = |name| settings.optional(name).map(PathBuf::from);
    path("GOOGLE_APPLICATION_CREDENTIALS").or_else(|| {
        let gcloud = path("CLOUDSDK_CONFIG")
            .or_else(|| Some(path("APPDATA")?.join("gcloud")))
            .or_else(|| Some(path("HOME")?.join(".config/gcloud")))?;
        Some(gcloud.join("application_default_credentials.json")).filter(|file| file.exists())
    })
}

/// Parses a credentials file, which holds a user's login or a service account's key.
fn from_file(file: &[u8], client: &reqwest::Client) -> Result<Arc<dyn TokenProvider>> {
    let json: Value = serde_json::from_slice(file).unwrap_or_default();
    match json["type"].as_str() {
        Some("authorized_user") => {
            let url = json["token_uri"].as_str();
            let url = url.unwrap_or("https://oauth2.googleapis.com/token");
            ensure!(is_confidential(url), "its `token_uri` is not an https URL");
            let mut form = vec![("grant_type", "refresh_token")];
            for name in ["client_id", "client_secret", "refresh_token"] {
                let value = json[name].as_str();
                form.push((name, value.with_context(|| format!("it has no `{name}`"))?));
            }
            let request = client.post(url).form(&form).timeout(TOKEN_TIMEOUT);
            Ok(Arc::new(UserCredentials::Refresh(Box::new(request))))
        }
        None | Some("service_account") => {
            Ok(Arc::new(parse_key_file(file).map_err(|it| anyhow!(it))?))
        }
        Some(kind) => bail!(
            "the type `{kind}` is not supported. Set {ACCESS_TOKEN} to the output of \
             `gcloud auth application-default print-access-token`"
        ),
    }
}

/// A person's credentials. `gcp_auth` is not used for these: it reads them from one fixed path
/// only, and drops the reason when Google refuses them.
enum UserCredentials {
    /// An access token, used as it is.
    Token(String),
    /// The request that exchanges a refresh token for an access token.
    Refresh(Box<reqwest::RequestBuilder>),
}

impl UserCredentials {
    async fn fetch(&self) -> Result<Token> {
        let reply = match self {
            Self::Token(token) => json!({"access_token": token, "expires_in": 3600}),
            Self::Refresh(request) => {
                let request = request.try_clone().context("the request is malformed")?;
                request.send().await?.json().await?
            }
        };
        if let Some(error) = reply["error"].as_str() {
            bail!("Google answered `{error}`; run `gcloud auth application-default login` again");
        }
        serde_json::from_value(reply).map_err(|_| {
            anyhow!("Google's reply holds no token; check for a proxy on the way to Google")
        })
    }
}

#[async_trait]
impl TokenProvider for UserCredentials {
    async fn token(&self, _: &[&str]) -> Result<Arc<Token>, gcp_auth::Error> {
        let token = self.fetch().await.map(Arc::new);
        token.map_err(|error| {
            gcp_auth::Error::Other("no Google access token could be obtained", error.into())
        })
    }

    async fn project_id(&self) -> Result<Arc<str>, gcp_auth::Error> {
        Err(gcp_auth::Error::Str("calls about objects need no project"))
    }
}
