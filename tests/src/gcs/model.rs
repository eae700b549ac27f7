//! An in-memory bucket. It uses no HTTP and no real clock, so the simulation can use it too.

use std::collections::BTreeMap;
use std::ops::Bound;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const CUSTOM_BYTES_LIMIT: usize = 8 * 1024;
const NAME_BYTES_LIMIT: usize = 1024;
/// gcloud sends back the whole resource that it read, and GCS ignores these parts of it.
const READ_ONLY_FIELDS: [&str; 8] = [
    "kind",
    "bucket",
    "name",
    "generation",
    "metageneration",
    "size",
    "timeCreated",
    "updated",
];

/// The metadata that a client may write, under the JSON API's names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Fields {
    /// The `Content-Type` that the object is served with.
    pub content_type: Option<String>,
    /// The `Content-Disposition` that the object is served with.
    pub content_disposition: Option<String>,
    /// The `Cache-Control` that the object is served with.
    pub cache_control: Option<String>,
    /// The custom metadata.
    pub metadata: BTreeMap<String, String>,
}

/// A stored object: its version, metadata and content.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// The version of the content. Each upload gets a higher one.
    pub generation: u64,
    /// The version of the metadata. It is 1 after an upload, and rises with each PATCH.
    pub metageneration: u64,
    /// When this generation was uploaded.
    pub created: Timestamp,
    /// When the object was last uploaded or patched.
    pub updated: Timestamp,
    /// The metadata that a client may write.
    pub fields: Fields,
    /// The uploaded bytes.
    pub content: Vec<u8>,
}

/// The version that an object must have for a call to go ahead. `None` matches any.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Preconditions {
    /// The generation that the object must have.
    #[serde(rename = "ifGenerationMatch")]
    pub generation: Option<u64>,
    /// The metageneration that the object must have.
    #[serde(rename = "ifMetagenerationMatch")]
    pub metageneration: Option<u64>,
}

/// Why an operation on a bucket failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BucketError {
    /// The object does not exist: 404.
    NoSuchObject,
    /// The object's version does not match the [`Preconditions`]: 412.
    PreconditionFailed,
    /// A name or value is not allowed, for the reason given: 400.
    Invalid(String),
}

/// Which object names a listing includes. The default includes all.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListFilter {
    /// Only names that begin with this.
    pub prefix: String,
    /// Only names that sort at or after this.
    pub start_offset: String,
    /// Only names that sort before this. Empty means no limit.
    pub end_offset: String,
}

/// A bucket in memory, with GCS's rules for names, versions and metadata.
#[derive(Clone, Debug, Default)]
pub struct Bucket {
    /// The time that the next write is stamped with. The bucket's owner keeps it current.
    pub clock: Timestamp,
    objects: BTreeMap<String, Object>,
    uploads: u64,
}

impl Bucket {
    /// Looks up an object, and checks its version against `preconditions`.
    pub fn get(&self, name: &str, preconditions: Preconditions) -> Result<&Object, BucketError> {
        let object = self.objects.get(name).ok_or(BucketError::NoSuchObject)?;
        let holds = |wanted: Option<u64>, actual| wanted.is_none_or(|wanted| wanted == actual);
        if holds(preconditions.generation, object.generation)
            && holds(preconditions.metageneration, object.metageneration)
        {
            Ok(object)
        } else {
            Err(BucketError::PreconditionFailed)
        }
    }

    /// Creates or replaces an object: a new generation, whose metageneration starts again at 1.
    pub fn upload(
        &mut self,
        name: &str,
        fields: Fields,
        content: Vec<u8>,
    ) -> Result<&Object, BucketError> {
        check_name(name)?;
        fields.check()?;
        self.uploads += 1;
        // Real generations are times in microseconds, too large for 32 bits.
        let generation = 1_700_000_000_000_000 + self.uploads;
        let object = Object {
            generation,
            metageneration: 1,
            created: self.clock,
            updated: self.clock,
            fields,
            content,
        };
        Ok(self
            .objects
            .entry(name.to_owned())
            .insert_entry(object)
            .into_mut())
    }

    /// Merges a PATCH body into an object. Even one that changes nothing raises the metageneration.
    pub fn patch(
        &mut self,
        name: &str,
        body: &Value,
        preconditions: Preconditions,
    ) -> Result<&Object, BucketError> {
        let fields = self.get(name, preconditions)?.fields.merged(body)?;
        let object = self
            .objects
            .get_mut(name)
            .ok_or(BucketError::NoSuchObject)?;
        object.fields = fields;
        object.metageneration += 1;
        object.updated = self.clock;
        Ok(object)
    }

    /// Removes an object, if its version matches `preconditions`.
    pub fn delete(&mut self, name: &str, preconditions: Preconditions) -> Result<(), BucketError> {
        self.get(name, preconditions)?;
        self.objects.remove(name);
        Ok(())
    }

    /// The objects of `range`, in the order of their names' bytes.
    pub fn list<'a>(
        &'a self,
        range: &'a ListFilter,
    ) -> impl Iterator<Item = (&'a str, &'a Object)> {
        let first = range.prefix.as_str().max(&range.start_offset);
        self.objects
            .range::<str, _>((Bound::Included(first), Bound::Unbounded))
            .take_while(|(name, _)| {
                name.starts_with(&range.prefix)
                    && (range.end_offset.is_empty() || **name < range.end_offset)
            })
            .map(|(name, object)| (name.as_str(), object))
    }
}

impl Fields {
    /// Metadata with only a content type, as a plain upload leaves it.
    pub fn of_type(content_type: &str) -> Self {
        Self {
            content_type: Some(content_type.to_owned()),
            ..Self::default()
        }
    }

    fn merged(&self, body: &Value) -> Result<Self, BucketError> {
        let mut merged = self.clone();
        for (field, value) in body.as_object().ok_or_else(|| invalid("the body"))? {
            match (field.as_str(), value) {
                ("contentType", _) => merged.content_type = text(field, value)?,
                ("contentDisposition", _) => merged.content_disposition = text(field, value)?,
                ("cacheControl", _) => merged.cache_control = text(field, value)?,
                ("metadata", Value::Null) => merged.metadata.clear(),
                ("metadata", Value::Object(entries)) => {
                    for (key, value) in entries {
                        match text(key, value)? {
                            Some(value) => merged.metadata.insert(key.clone(), value),
                            None => merged.metadata.remove(key),
                        };
                    }
                }
                _ if READ_ONLY_FIELDS.contains(&field.as_str()) => {}
                // Stricter than GCS, so that a write to any other field fails a test.
                _ => return Err(invalid(field)),
            }
        }
        merged.check()?;
        Ok(merged)
    }

    fn check(&self) -> Result<(), BucketError> {
        let headers = [
            &self.content_type,
            &self.content_disposition,
            &self.cache_control,
        ];
        if headers
            .into_iter()
            .flatten()
            .any(|header| header.contains(['\r', '\n']))
        {
            return Err(invalid("a header"));
        }
        let bytes: usize = self
            .metadata
            .iter()
            .map(|(key, value)| key.len() + value.len())
            .sum();
        if bytes > CUSTOM_BYTES_LIMIT {
            return Err(BucketError::Invalid(format!(
                "The custom metadata is {bytes} bytes, over the limit of {CUSTOM_BYTES_LIMIT}."
            )));
        }
        Ok(())
    }
}

fn check_name(name: &str) -> Result<(), BucketError> {
    let refused = matches!(name, "" | "." | "..")
        || name.len() > NAME_BYTES_LIMIT
        || name.contains(['\r', '\n'])
        || name.starts_with(".well-known/acme-challenge/");
    if refused {
        Err(invalid("the object's name"))
    } else {
        Ok(())
    }
}

fn text(field: &str, value: &Value) -> Result<Option<String>, BucketError> {
    Option::deserialize(value).map_err(|_| invalid(field))
}

fn invalid(what: &str) -> BucketError {
    BucketError::Invalid(format!("Invalid value for {what}."))
}
