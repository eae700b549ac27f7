//! Lists a bucket a page at a time:
//! <https://cloud.google.com/storage/docs/json_api/v1/objects/list>.

use super::bucket::Bucket;
use super::error::missing_bucket;
use super::reply::Limits;
use super::resource::{FIELDS, Resource};
use crate::https::encode;
use async_trait::async_trait;
use blobsync_core::model::storage_error::StorageError;
use blobsync_core::traits::lister::{ListedObject, Lister, NameRange, ObjectPage};
use reqwest::header::USER_AGENT;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// Google compresses a reply only if `gzip` is in both the user agent and `Accept-Encoding`.
/// reqwest sets the second.
const GZIP_USER_AGENT: &str = concat!("blobsync/", env!("CARGO_PKG_VERSION"), " (gzip)");

/// The body of a reply with status 200. It may come from a proxy, and not be a listing at all.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageBody {
    kind: Option<String>,
    items: Option<Vec<Resource<String>>>,
    next_page_token: Option<String>,
    error: Option<IgnoredAny>,
}

/// A page whose body has been checked to be a listing.
#[derive(Deserialize)]
#[serde(try_from = "PageBody")]
struct CheckedPage(ObjectPage);

impl TryFrom<PageBody> for CheckedPage {
    type Error = &'static str;

    /// GCS leaves out `items` when there are none, so only `kind` tells an empty bucket from any
    /// other JSON object.
    fn try_from(body: PageBody) -> Result<Self, Self::Error> {
        let is_listing = match body.kind {
            Some(kind) => kind == "storage#objects",
            None => body.items.is_some() || body.next_page_token.is_some(),
        };
        if !is_listing || body.error.is_some() {
            return Err("the reply is not a listing of objects");
        }
        let items = body.items.unwrap_or_default().into_iter();
        Ok(Self(ObjectPage {
            items: items.map(ListedObject::from).collect(),
            next_page_token: body.next_page_token.filter(|token| !token.is_empty()),
        }))
    }
}

#[async_trait]
impl Lister for Bucket {
    /// GCS gives at most 1,000 objects a page.
    async fn list(
        &self,
        range: &NameRange,
        page_token: Option<&str>,
        max_results: usize,
    ) -> Result<ObjectPage, StorageError> {
        let mut parts = vec![format!(
            "{}?projection=noAcl&maxResults={max_results}&fields=kind,nextPageToken,items(name,{FIELDS})",
            self.objects_url,
        )];
        let parameters = [
            ("prefix", range.prefix.as_str()),
            ("startOffset", &range.start),
            ("endOffset", &range.end),
            ("pageToken", page_token.unwrap_or_default()),
        ];
        let given = parameters.iter().filter(|(_, value)| !value.is_empty());
        parts.extend(given.map(|(name, value)| format!("{name}={}", encode(value))));
        let url = parts.join("&");
        let get = || {
            self.client
                .http
                .get(&url)
                .header(USER_AGENT, GZIP_USER_AGENT)
        };
        match self.client.call(&self.name, Limits::PAGE, get).await {
            // A listing names no object, so only its bucket can be missing.
            Err(StorageError::ObjectMissing) => Err(missing_bucket(&self.name)),
            page => page.map(|CheckedPage(page)| page),
        }
    }
}
