//! Reads and writes the metadata of one bucket's objects.

use super::client::GcsClient;
use super::reply::Limits;
use super::resource::{FIELDS, Resource};
use crate::https::encode;
use async_trait::async_trait;
use blobsync_core::model::blob::ObjectKey;
use blobsync_core::model::object::{ObjectVersion, Patch, StoredObject};
use blobsync_core::model::storage_error::StorageError;
use blobsync_core::traits::storage::Storage;

const VERSION_FIELDS: &str = "generation,metageneration";

/// One Cloud Storage bucket. The worker uses it as a [`Storage`], and the audit as a
/// [`Lister`](blobsync_core::traits::lister::Lister).
#[derive(Clone)]
pub struct Bucket {
    /// Makes its calls.
    pub(super) client: GcsClient,
    /// Its name, for error messages.
    pub(super) name: String,
    /// The URL that lists it, which each object's URL begins with.
    pub(super) objects_url: String,
}

impl GcsClient {
    /// Returns a handle on the bucket called `name`, without checking that it exists.
    pub fn bucket(&self, name: &str) -> Bucket {
        Bucket {
            client: self.clone(),
            name: name.to_owned(),
            objects_url: format!("{}/storage/v1/b/{}/o", self.base_url(), encode(name)),
        }
    }
}

impl Bucket {
    /// The object's URL. The key's slashes are encoded, so that the URL parser cannot resolve a
    /// `..` in it. With `noAcl`, the caller needs no permission to read ACLs.
    fn object_url(&self, key: &ObjectKey) -> String {
        format!(
            "{}/{}?projection=noAcl",
            self.objects_url,
            encode(key.as_str())
        )
    }
}

#[async_trait]
impl Storage for Bucket {
    async fn read_metadata_for(&self, key: &ObjectKey) -> Result<StoredObject, StorageError> {
        let url = format!("{}&fields={FIELDS}", self.object_url(key));
        let get = || self.client.reader.get(&url);
        let resource: Resource = self.client.call(&self.name, Limits::SMALL, get).await?;
        Ok(resource.into_parts().1)
    }

    async fn update_metadata_for(
        &self,
        key: &ObjectKey,
        patch: &Patch,
        version: ObjectVersion,
    ) -> Result<(), StorageError> {
        let url = format!(
            "{}&fields={VERSION_FIELDS}&ifGenerationMatch={}&ifMetagenerationMatch={}",
            self.object_url(key),
            version.generation,
            version.metageneration,
        );
        let write = || self.client.http.patch(&url).json(patch);
        // The reply is parsed although it is not used: a 200 without an object may be a proxy's.
        self.client
            .call::<Resource>(&self.name, Limits::SMALL, write)
            .await
            .map(drop)
    }

    async fn warm_up(&self) {
        self.client.warm_up().await;
    }
}
