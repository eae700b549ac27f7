//! Makes calls to the JSON API of Cloud Storage, with an access token unless they go to an
//! emulator.

use super::reply::{GoogleReply, Limits};
use super::token::{READ_SCOPE, ScopedProvider, Token, TokenCache, TokenSource, WRITE_SCOPE};
use super::{endpoints, error};
use blobsync_core::model::settings::{SettingError, Settings};
use blobsync_core::model::storage_error::StorageError;
use blobsync_core::traits::host::SystemHost;
use gcp_auth::TokenProvider;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use std::sync::Arc;

/// A client for Cloud Storage. Its clones share their connections and their access token.
#[derive(Clone)]
pub struct GcsClient {
    /// Makes every call but the reads of single objects.
    pub(super) http: Client,
    /// Makes those reads.
    pub(super) reader: Client,
    base_url: String,
    emulated: bool,
    tokens: Option<Arc<TokenCache>>,
}

impl GcsClient {
    /// Makes a client with no credentials. `http` must not follow redirects, which could take a
    /// token to another host. The one from [`crate::https::client`] does not.
    pub fn new(settings: &Settings, http: Client) -> Result<Self, SettingError> {
        let emulator = endpoints::emulator(settings)?;
        Ok(Self {
            reader: http.clone(),
            http,
            emulated: emulator.is_some(),
            base_url: emulator.map_or_else(|| endpoints::base_url("storage", settings), Ok)?,
            tokens: None,
        })
    }

    /// Whether the caller should look up credentials. False when `STORAGE_EMULATOR_HOST` is set,
    /// since a token is never sent to an emulator.
    pub fn needs_credentials(&self) -> bool {
        !self.emulated
    }

    /// Authenticates with tokens from `provider`, in a scope that can read and list but not write.
    #[must_use]
    pub fn reading_as(self, provider: Arc<dyn TokenProvider>) -> Self {
        let scope = READ_SCOPE;
        self.with_token_source(Box::new(ScopedProvider { provider, scope }))
    }

    /// Authenticates with tokens from `provider`, in a scope that can also write metadata.
    #[must_use]
    pub fn writing_as(self, provider: Arc<dyn TokenProvider>) -> Self {
        let scope = WRITE_SCOPE;
        self.with_token_source(Box::new(ScopedProvider { provider, scope }))
    }

    /// Reads objects through a connection pool of their own. A connection keeps the buffer of its
    /// largest reply, so in one pool every connection would grow to the size of an object.
    pub(super) fn with_reader(self, reader: Client) -> Self {
        Self { reader, ..self }
    }

    /// Authenticates with cached tokens from `source`, unless it calls an emulator.
    pub(super) fn with_token_source(self, source: Box<dyn TokenSource>) -> Self {
        let tokens = Arc::new(TokenCache::new(source, Arc::new(SystemHost)));
        Self {
            tokens: self.needs_credentials().then_some(tokens),
            ..self
        }
    }

    /// The URL of the service that it calls, without a trailing slash.
    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// Sends the request that `request` builds, and parses its JSON reply. After a 401 it tries
    /// once more with a new token. `bucket` is for error messages.
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        bucket: &str,
        limits: Limits,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<T, StorageError> {
        let mut token = self.token(None).await?;
        let mut reply = send(request(), token.as_deref(), limits).await?;
        // A 401 means that GCS did nothing, so the same request is safe to send again.
        if reply.status == StatusCode::UNAUTHORIZED && token.is_some() {
            token = self.token(token.as_ref()).await?;
            reply = send(request(), token.as_deref(), limits).await?;
        }
        if reply.status != StatusCode::OK {
            return Err(error::classify(
                &reply,
                bucket,
                token.as_deref().map(Token::secret),
            ));
        }
        reply.json().map_err(|problem| {
            StorageError::unavailable(format!("GCS answered 200, but {problem}"))
        })
    }

    /// Fetches a token and opens a connection in each pool, concurrently. The requests touch no
    /// bucket.
    pub(super) async fn warm_up(&self) {
        let connect = |pool: &Client| GoogleReply::fetch(pool.get(&self.base_url), Limits::SMALL);
        drop(tokio::join!(
            self.token(None),
            connect(&self.reader),
            connect(&self.http)
        ));
    }

    async fn token(
        &self,
        refused: Option<&Arc<Token>>,
    ) -> Result<Option<Arc<Token>>, StorageError> {
        match &self.tokens {
            Some(tokens) => tokens.get(refused).await.map(Some),
            None => Ok(None),
        }
    }
}

async fn send(
    mut request: RequestBuilder,
    token: Option<&Token>,
    limits: Limits,
) -> Result<GoogleReply, StorageError> {
    if let Some(token) = token {
        request = request.bearer_auth(token.secret());
    }
    let reply = GoogleReply::fetch(request, limits).await;
    reply.map_err(|problem| StorageError::unavailable(format!("GCS gave no answer: {problem}")))
}
