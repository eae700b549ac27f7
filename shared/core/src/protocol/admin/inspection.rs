//! Checks on an object or a bucket. The worker runs them, since it alone has Google credentials.
//! None changes an object.

use crate::model::blob::{BlobId, ServiceName};
use crate::model::edit::Edit;
use crate::model::object::{ObjectMetadata, ObjectVersion, Patch};
use crate::model::policy::BINARY_TYPE;
use crate::model::record::Cause;
use crate::model::storage_error::{Diagnosis, StorageError};
use crate::protocol::metrics::Metrics;
use crate::protocol::storages::Storages;
use serde::{Deserialize, Serialize};

/// A version that no object has, so a write that depends on it always fails.
const NO_VERSION: ObjectVersion = ObjectVersion {
    generation: 1,
    metageneration: i64::MAX.unsigned_abs(),
};

/// A request from `admin-handler` to the worker to look at storage.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inspection {
    /// Reads a blob's object. The reply is an [`ObjectReport`].
    Object(BlobId),
    /// Tests access to a service's bucket. The reply is a [`BucketCheck`].
    Bucket(ServiceName),
}

/// A [`StorageError`] as the admin API gives it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// The kind of error.
    pub cause: Cause,
    /// The particular fault within the cause, where it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Diagnosis>,
    /// Its description, for people.
    pub message: String,
}

impl From<StorageError> for Problem {
    fn from(error: StorageError) -> Self {
        Self {
            cause: Cause::from(&error),
            diagnosis: error.diagnosis(),
            message: error.to_string(),
        }
    }
}

/// The reply to `GET /admin/object`: what an object holds now.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObjectReport {
    /// The object was read.
    Object(ObjectMetadata),
    /// It could not be read, or does not exist.
    Problem(Problem),
}

impl ObjectReport {
    /// Reads the blob's object.
    pub async fn of(blob: &BlobId, storages: &Storages) -> Self {
        // These metrics are thrown away, so that looking into a fault sets off no alarm.
        match storages.read_metadata(blob, &Metrics::default()).await {
            Ok(object) => Self::Object(object.metadata),
            Err(error) => Self::Problem(error.into()),
        }
    }
}

/// A permission that the worker needs on a bucket.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// To read an object's metadata.
    Read,
    /// To write an object's metadata.
    Update,
}

/// The reply to `GET /admin/bucket`: whether the worker can read and update a bucket's objects.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum BucketCheck {
    /// It can do both.
    Passed,
    /// One of the two calls failed.
    Failed {
        /// Which call failed.
        access: Access,
        /// How it failed.
        #[serde(flatten)]
        problem: Problem,
    },
}

impl BucketCheck {
    /// Tests both permissions by reading, and then writing, an object that does not exist.
    ///
    /// GCS answers "not found" only to a caller who has the permission, so the test needs no extra
    /// rights. `random` makes the object's name unique.
    pub async fn of(service_name: ServiceName, storages: &Storages, random: u64) -> Self {
        let key = format!("blobsync-doctor-{random:016x}");
        let blob = BlobId {
            service_name,
            key: key.try_into().expect("this is a valid key"),
        };
        let patch = Patch {
            content_type: Edit::Set(BINARY_TYPE.to_owned()),
            ..Patch::default()
        };
        let metrics = Metrics::default();
        let read = storages.read_metadata(&blob, &metrics).await;
        match Self::from_probe(Access::Read, read.err()) {
            Self::Passed => {
                let write = storages.update_metadata(&blob, &patch, NO_VERSION, &metrics);
                Self::from_probe(Access::Update, write.await.err())
            }
            failed @ Self::Failed { .. } => failed,
        }
    }

    fn from_probe(access: Access, error: Option<StorageError>) -> Self {
        match error {
            None | Some(StorageError::ObjectMissing) => Self::Passed,
            // The write's precondition is meant to fail. The read has none.
            Some(StorageError::Conflict(_)) if access == Access::Update => Self::Passed,
            Some(error) => Self::Failed {
                access,
                problem: error.into(),
            },
        }
    }
}
