//! Sorted maps and sets of strings, stored as JSON text to save memory.
//!
//! An uploader can fit thousands of keys into 8 KiB, and as a map they take fifty times that. A
//! batch holds hundreds of such maps, so each is unpacked only while it is used. Only
//! [`CustomMetadata`](super::CustomMetadata) uses them.

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::sync::Arc;

/// Keys with their values.
pub type PackedValues = Packed<BTreeMap<String, String>>;
/// Keys alone.
pub type PackedKeys = Packed<BTreeSet<String>>;

/// A collection that can be packed. It must be sorted, so that equal collections have equal JSON.
pub trait Collection: Serialize + DeserializeOwned + Default + PartialEq {}

impl Collection for BTreeSet<String> {}
impl Collection for BTreeMap<String, String> {}

/// A collection held as shared JSON text, which is cheap to clone and compare.
#[derive(Debug, Clone, Default)]
pub struct Packed<T> {
    /// `None` when empty, as most are.
    json: Option<Arc<str>>,
    collection: PhantomData<T>,
}

impl<T: Collection> Packed<T> {
    /// Packs a collection.
    pub fn new(collection: &T) -> Self {
        Self::of_sorted((*collection != T::default()).then_some(collection))
    }

    /// Packs what serializes just as the collection would. `None` is an empty one.
    pub fn of_sorted(items: Option<impl Serialize>) -> Self {
        let json = items.map(|it| serde_json::to_string(&it).expect("strings are plain data"));
        Self::of_text(json.as_deref())
    }

    /// Takes back what [`Self::text`] gave.
    pub fn of_text(json: Option<&str>) -> Self {
        Self {
            json: json.map(Arc::from),
            collection: PhantomData,
        }
    }

    /// Parses the text back into the collection.
    pub fn unpack(&self) -> T {
        let parse = |json| serde_json::from_str(json).expect("it was packed from this type");
        self.text().map(parse).unwrap_or_default()
    }
}

impl<T> Packed<T> {
    /// Whether the collection has no items.
    pub fn is_empty(&self) -> bool {
        self.json.is_none()
    }

    /// The length of the JSON text.
    pub fn bytes(&self) -> usize {
        self.text().map_or(0, str::len)
    }

    /// The JSON, or `None` if it is empty.
    pub fn text(&self) -> Option<&str> {
        self.json.as_deref()
    }
}

impl<T> PartialEq for Packed<T> {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl<T> Eq for Packed<T> {}

impl<T: Collection> Serialize for Packed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.text().map(serde_json::from_str::<&RawValue>) {
            Some(json) => json.expect("it was packed as JSON").serialize(serializer),
            None => T::default().serialize(serializer),
        }
    }
}
