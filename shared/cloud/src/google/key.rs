//! Gets Google access tokens with a service account's key file, which Secrets Manager holds.

use super::endpoints::is_confidential;
use super::federation::AUDIENCE;
use super::token::{Token, TokenSource, WRITE_SCOPE};
use crate::https::describe;
use async_trait::async_trait;
use aws_types::SdkConfig;
use blobsync_core::model::settings::SettingError;
use gcp_auth::{CustomServiceAccount, TokenProvider};
use serde_json::Value;

/// The setting that names the secret.
pub const KEY_SECRET: &str = "BLOBSYNC_GOOGLE_KEY_SECRET";

/// A source of tokens for deployments that cannot use federation.
pub struct StoredKey {
    secrets: aws_sdk_secretsmanager::Client,
    secret_id: String,
}

impl StoredKey {
    /// Checks that `secret_id` could be a secret's name or ARN, without reading the secret.
    pub fn new(secret_id: &str, aws: &SdkConfig) -> Result<Self, SettingError> {
        // Error messages quote this setting, so refuse it now if someone pasted the key itself.
        let in_an_arn = |byte: u8| byte.is_ascii_alphanumeric() || b"/_+=.@-:".contains(&byte);
        if secret_id.len() > 2048 || !secret_id.bytes().all(in_an_arn) {
            return Err(SettingError::new(
                KEY_SECRET,
                "must be the ARN or name of a secret, not the key itself",
            ));
        }
        Ok(Self {
            secrets: aws_sdk_secretsmanager::Client::new(aws),
            secret_id: secret_id.to_owned(),
        })
    }

    async fn read(&self) -> Result<Vec<u8>, String> {
        let request = self.secrets.get_secret_value().secret_id(&self.secret_id);
        let secret = request
            .send()
            .await
            .map_err(|error| format!("could not be read: {}", crate::aws::describe(&error)))?;
        let binary = secret.secret_binary.map(aws_smithy_types::Blob::into_inner);
        Ok(secret
            .secret_string
            .map(String::into_bytes)
            .or(binary)
            .unwrap_or_default())
    }
}

#[async_trait]
impl TokenSource for StoredKey {
    /// Reads the secret each time. That picks up a rotated key, and bypasses the cache in
    /// `gcp_auth`, which would go on returning a token that GCS has refused.
    async fn fetch(&self) -> Result<Token, String> {
        let about_secret = |problem| format!("the secret {} {problem}", self.secret_id);
        let file = self.read().await.map_err(about_secret)?;
        let account = parse_key_file(&file).map_err(|problem| {
            about_secret(format!("is not a service account's key file: {problem}"))
        })?;
        let token = account.token(&[WRITE_SCOPE]).await.map_err(|error| {
            about_secret(format!(
                "holds a key that got no token: {}",
                explain(&error)
            ))
        })?;
        Token::new(token.as_str(), token.expires_at())
    }
}

/// Parses a service account's JSON key file. The error says what is wrong without quoting the file,
/// as the errors of the underlying parsers can.
pub fn parse_key_file(file: &[u8]) -> Result<CustomServiceAccount, String> {
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let key: Value = serde_json::from_slice(file).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        format!(
            "it is not JSON in UTF-8 (line {line}, column {column}); store the file as Google \
             made it"
        )
    })?;
    if key["type"] == "external_account" {
        return Err(format!(
            "it configures federation, for which set {AUDIENCE}"
        ));
    }
    let field = |name| {
        key[name]
            .as_str()
            .ok_or_else(|| format!("it has no `{name}`"))
    };
    field("private_key")?;
    field("client_email")?;
    // `gcp_auth` panics on an address that `http` cannot parse.
    let token_uri = field("token_uri")?;
    if !is_confidential(token_uri) || token_uri.parse::<http::Uri>().is_err() {
        return Err("its `token_uri` is not an https URL".to_owned());
    }
    CustomServiceAccount::from_json(&key.to_string())
        .map_err(|_| "its `private_key` is not an RSA key in PKCS #8 PEM".to_owned())
}

fn explain(error: &gcp_auth::Error) -> String {
    match error {
        // This is all that `gcp_auth` returns for an HTTP error. It logs the reply itself.
        gcp_auth::Error::Str(_) => {
            "Google answered with an error, as it does for a deleted or disabled key; \
            the worker's log has Google's reply under `token request failed`"
                .to_owned()
        }
        gcp_auth::Error::Json(..) => "the reply is not the JSON that Google sends".to_owned(),
        other => describe(other),
    }
}
