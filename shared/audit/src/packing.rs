//! The binary form of a listed object in a temporary file. It is much quicker to write and read
//! back than JSON.

use blobsync_core::model::custom_metadata::CustomMetadata;
use blobsync_core::model::object::{ObjectMetadata, ObjectVersion, StoredObject};
use jiff::Timestamp;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The version, the times of upload and edit, the three headers and the custom metadata.
type PackedObject = (
    ObjectVersion,
    [Option<PackedTime>; 2],
    [Option<String>; 3],
    CustomMetadata,
);

/// Appends an object to `bytes`.
pub fn pack_object(object: StoredObject, bytes: Vec<u8>) -> postcard::Result<Vec<u8>> {
    let ObjectMetadata {
        content_type,
        content_disposition,
        cache_control,
        metadata,
    } = object.metadata;
    let times = [object.created, object.updated].map(|it| it.map(PackedTime));
    let headers = [content_type, content_disposition, cache_control];
    let packed: PackedObject = (object.version, times, headers, metadata);
    postcard::to_extend(&packed, bytes)
}

/// Reads what [`pack_object`] wrote.
pub fn unpack_object(bytes: &[u8]) -> postcard::Result<StoredObject> {
    let (version, times, headers, metadata): PackedObject = postcard::from_bytes(bytes)?;
    let [created, updated] = times.map(|it| it.map(|it| it.0));
    let [content_type, content_disposition, cache_control] = headers;
    Ok(StoredObject {
        version,
        created,
        updated,
        metadata: ObjectMetadata {
            content_type,
            content_disposition,
            cache_control,
            metadata,
        },
    })
}

/// A time that is serialized as seconds and nanoseconds, and not as text.
#[derive(Clone, Copy)]
pub struct PackedTime(pub Timestamp);

impl Serialize for PackedTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.0.as_second(), self.0.subsec_nanosecond()).serialize(serializer)
    }
}

impl<'a> Deserialize<'a> for PackedTime {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let (second, nanosecond) = Deserialize::deserialize(deserializer)?;
        let time = Timestamp::new(second, nanosecond);
        time.map(Self).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_object_comes_back_as_it_was() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let mut times = std::iter::repeat_with(|| {
                let time = Timestamp::from_microsecond(random.i64(-1 << 55..1 << 55)).unwrap();
                random.bool().then_some(time)
            });
            let (created, updated) = (times.next().unwrap(), times.next().unwrap());
            let version = ObjectVersion {
                generation: random.u64(..),
                metageneration: random.u64(..),
            };
            let mut text = || {
                let letters =
                    (0..random.u8(..4)).map(|_| random.choice(['a', '"', '\0', 'é']).unwrap());
                Some(letters.collect::<String>()).filter(|it| it.len() != 2)
            };
            let metadata = ObjectMetadata {
                content_type: text(),
                content_disposition: text(),
                cache_control: text(),
                metadata: (0..3).filter_map(|_| Some((text()?, text()))).collect(),
            };
            let object = StoredObject {
                version,
                created,
                updated,
                metadata,
            };
            let bytes = pack_object(object.clone(), Vec::new()).unwrap();
            assert_eq!(unpack_object(&bytes).unwrap(), object);
        }
    }
}
