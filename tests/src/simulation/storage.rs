//! The simulated bucket, built on the same model of objects as the GCS stand-in.

use super::{Dependency, Sim, Without, World};
use crate::gcs::model::{self, BucketError, Preconditions};
use async_trait::async_trait;
use blobsync_core::model::blob::ObjectKey;
use blobsync_core::model::object::{ObjectMetadata, ObjectVersion, Patch, StoredObject};
use blobsync_core::model::storage_error::StorageError;
use blobsync_core::traits::lister::{ListedObject, Lister, NameRange, ObjectPage};
use blobsync_core::traits::storage::Storage;
use std::time::Duration;

impl World {
    fn get(&self, key: &str) -> Result<StoredObject, StorageError> {
        let object = self
            .bucket
            .get(key, Preconditions::default())
            .map_err(storage_error)?;
        let fields = object.fields.clone();
        Ok(StoredObject {
            version: ObjectVersion {
                generation: object.generation,
                metageneration: object.metageneration,
            },
            created: Some(object.created),
            updated: (self.without != Some(Without::WriteTime)).then_some(object.updated),
            metadata: ObjectMetadata {
                content_type: fields.content_type,
                content_disposition: fields.content_disposition,
                cache_control: fields.cache_control,
                metadata: fields.metadata.clone().into_iter().collect(),
            },
        })
    }

    fn patch(
        &mut self,
        key: &str,
        patch: &Patch,
        version: ObjectVersion,
    ) -> Result<(), BucketError> {
        if self.happens(|faults| faults.rejected) {
            self.oracle.count(key, |it| it.rejected += 1);
            return Err(BucketError::Invalid("simulated".into()));
        }
        let body = serde_json::json!(patch);
        let preconditions = match self.without {
            Some(Without::Precondition) => Preconditions::default(),
            _ => Preconditions {
                generation: Some(version.generation),
                metageneration: Some(version.metageneration),
            },
        };
        self.bucket.clock = self.now();
        let result = self.bucket.patch(key, &body, preconditions).map(drop);
        self.oracle.check_write(key, patch, self.elapsed());
        self.step(
            key,
            format_args!("patch {key} {version:?} {body}: {result:?}"),
        );
        result
    }

    fn list(&self, range: &model::ListFilter, size: usize) -> ObjectPage {
        let mut names = self.bucket.list(range).map(|(name, _)| name.to_owned());
        let listed = |name: String| {
            let mut object = self.get(&name).expect("it was just listed");
            if self.without == Some(Without::EditsApart) {
                object.version.generation += 1000 * (object.version.metageneration - 1);
            }
            ListedObject { name, object }
        };
        ObjectPage {
            items: names.by_ref().take(size).map(listed).collect(),
            next_page_token: names.next(),
        }
    }

    /// Chooses the error for a call that a fault made fail.
    fn failure(&mut self) -> StorageError {
        if self.happens(|faults| faults.denied) {
            return StorageError::Denied("simulated".into());
        }
        let asks = self.happens(|faults| faults.retry_after);
        let longest = Duration::from_secs(self.rng.choice([30, 86_400]).unwrap_or(1));
        StorageError::Unavailable {
            message: "simulated".into(),
            retry_after: asks.then(|| self.up_to(longest)),
        }
    }
}

fn storage_error(error: BucketError) -> StorageError {
    match error {
        BucketError::NoSuchObject => StorageError::ObjectMissing,
        BucketError::PreconditionFailed => StorageError::Conflict("simulated".into()),
        BucketError::Invalid(message) => StorageError::Rejected(message.into()),
    }
}

impl Sim {
    /// Makes a call about one object, and tells the oracle how it went.
    async fn observe<T>(
        &self,
        key: &ObjectKey,
        call: impl Future<Output = Option<Result<T, StorageError>>>,
    ) -> Result<T, StorageError> {
        // Counted first, since the caller may not wait for the answer.
        (self.world().oracle).count(key.as_str(), |it| it.failed_calls += 1);
        let result = call.await.unwrap_or_else(|| Err(self.world().failure()));
        self.world().oracle.count(key.as_str(), |it| match &result {
            Ok(_) => it.failed_calls -= 1,
            Err(StorageError::ObjectMissing) => it.not_found += 1,
            Err(StorageError::Denied(_)) => it.denied += 1,
            Err(_) => {}
        });
        result
    }

    async fn send_patch(
        &self,
        key: &ObjectKey,
        patch: &Patch,
        version: ObjectVersion,
    ) -> Result<(), StorageError> {
        let (name, patch) = (key.to_string(), patch.clone());
        let odds = self.world().faults.late_write;
        let write =
            move |world: &mut World| world.patch(&name, &patch, version).map_err(storage_error);
        let call = self.call_with_odds_of_being_late(Dependency::Storage, odds, write);
        self.observe(key, call).await
    }
}

#[async_trait]
impl Storage for Sim {
    async fn read_metadata_for(&self, key: &ObjectKey) -> Result<StoredObject, StorageError> {
        let name = key.to_string();
        let is_poisoned = self.world().poisoned_key.as_ref() == Some(&name);
        assert!(!is_poisoned, "a panic that the test asked for");
        let call = self.call(Dependency::Storage, move |world| world.get(&name));
        self.observe(key, call).await
    }

    async fn update_metadata_for(
        &self,
        key: &ObjectKey,
        patch: &Patch,
        version: ObjectVersion,
    ) -> Result<(), StorageError> {
        let result = self.send_patch(key, patch, version).await;
        let never_restarts = self.world().without == Some(Without::Restart);
        if never_restarts && matches!(result, Err(StorageError::Conflict(_))) {
            let version = self.read_metadata_for(key).await?.version;
            return self.send_patch(key, patch, version).await;
        }
        result
    }
}

#[async_trait]
impl Lister for Sim {
    async fn list(
        &self,
        range: &NameRange,
        page_token: Option<&str>,
        size: usize,
    ) -> Result<ObjectPage, StorageError> {
        let range = model::ListFilter {
            prefix: range.prefix.clone(),
            start_offset: page_token.unwrap_or(&range.start).to_owned(),
            end_offset: range.end.clone(),
        };
        let call = self.call(Dependency::Storage, move |world| world.list(&range, size));
        call.await.ok_or_else(|| self.world().failure())
    }
}
