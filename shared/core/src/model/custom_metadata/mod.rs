//! Custom metadata: the application's own keys and values on an object.

mod packed;

use packed::{PackedKeys, PackedValues};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

type Entry = (String, Option<String>);

/// A map of custom keys to values. In a write, a key may be null, which removes it from the object.
///
/// It is kept as JSON text, which is small and cheap to clone and compare. [`Self::values`] and
/// [`Self::entries`] parse that text, so call them once and keep the result.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CustomMetadata {
    values: PackedValues,
    /// The null keys. No key is in both this and `values`.
    nulls: PackedKeys,
}

impl CustomMetadata {
    /// Packs entries, with `None` for a null. The last entry for a key wins.
    pub(super) fn from_entries(mut entries: Vec<Entry>) -> Self {
        entries.reverse();
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        entries.dedup_by(|later, first| later.0 == first.0);
        let nulls = entries.extract_if(.., |(_, value)| value.is_none());
        let nulls: Vec<String> = nulls.map(|(key, _)| key).collect();
        Self {
            values: PackedValues::of_sorted((!entries.is_empty()).then_some(AsMap(&entries))),
            nulls: PackedKeys::of_sorted((!nulls.is_empty()).then_some(nulls)),
        }
    }

    /// A write that removes these keys, and sets none.
    pub(super) fn removing(keys: &BTreeSet<String>) -> Self {
        Self {
            values: PackedValues::default(),
            nulls: PackedKeys::new(keys),
        }
    }

    /// The keys that have a value.
    pub fn values(&self) -> BTreeMap<String, String> {
        self.values.unpack()
    }

    /// The keys that are null.
    pub fn nulls(&self) -> BTreeSet<String> {
        self.nulls.unpack()
    }

    /// Every key, with `None` for a null.
    pub fn entries(&self) -> BTreeMap<String, Option<String>> {
        let values = self.values().into_iter().map(|(key, it)| (key, Some(it)));
        values
            .chain(self.nulls().into_iter().map(|key| (key, None)))
            .collect()
    }

    /// Whether it has no keys at all, null or not.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.nulls.is_empty()
    }

    /// Whether any key is null.
    pub(crate) fn has_nulls(&self) -> bool {
        !self.nulls.is_empty()
    }

    /// Its approximate size in memory.
    pub fn bytes(&self) -> usize {
        self.values.bytes() + self.nulls.bytes()
    }

    /// A copy with only the keys that have a value.
    #[must_use]
    pub fn without_nulls(&self) -> Self {
        self.with_nulls_of(&Self::default())
    }

    /// A copy with only the keys that are null.
    pub(super) fn only_nulls(&self) -> Self {
        Self::default().with_nulls_of(self)
    }

    /// This one's values with the other's nulls. No key may be in both.
    pub(super) fn with_nulls_of(&self, other: &Self) -> Self {
        Self {
            values: self.values.clone(),
            nulls: other.nulls.clone(),
        }
    }

    /// The entries of this write that would change an object whose custom metadata is `held`.
    #[must_use]
    pub(crate) fn changes_to(&self, held: &Self) -> Self {
        // These two shortcuts cover nearly every case, and parse nothing.
        if self.values == held.values {
            return Self::default();
        }
        if held.is_empty() {
            return self.without_nulls();
        }
        let held = held.values();
        let entries = self.entries().into_iter();
        entries
            .filter(|(key, value)| held.get(key) != value.as_ref())
            .collect()
    }
}

/// Collects values, or optional values with `None` for a null. The last entry for a key wins.
impl<Value: Into<Option<String>>> FromIterator<(String, Value)> for CustomMetadata {
    fn from_iter<Entries: IntoIterator<Item = (String, Value)>>(entries: Entries) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key, value.into()));
        Self::from_entries(entries.collect())
    }
}

/// A JSON object, or in a binary format the packed text, which is far quicker to read back.
impl Serialize for CustomMetadata {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            [self.values.text(), self.nulls.text()].serialize(serializer)
        } else if self.has_nulls() {
            self.entries().serialize(serializer)
        } else {
            self.values.serialize(serializer)
        }
    }
}

impl<'a> Deserialize<'a> for CustomMetadata {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return deserializer.deserialize_map(EntriesVisitor);
        }
        let [values, nulls] = <[Option<&str>; 2]>::deserialize(deserializer)?;
        Ok(Self {
            values: PackedValues::of_text(values),
            nulls: PackedKeys::of_text(nulls),
        })
    }
}

/// For `#[serde(with)]`: custom metadata that has only nulls, as an array of its keys.
pub(super) mod as_null_keys {
    use super::{CustomMetadata, Deserialize, Deserializer, Serialize, Serializer};

    /// Writes the null keys.
    pub fn serialize<S: Serializer>(custom: &CustomMetadata, to: S) -> Result<S::Ok, S::Error> {
        custom.nulls.serialize(to)
    }

    /// Reads an array of keys as nulls.
    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<CustomMetadata, D::Error> {
        Deserialize::deserialize(from).map(|keys| CustomMetadata::removing(&keys))
    }
}

/// Serializes entries as a map, without building one.
struct AsMap<'a>(&'a [Entry]);

impl Serialize for AsMap<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

struct EntriesVisitor;

impl<'a> Visitor<'a> for EntriesVisitor {
    type Value = CustomMetadata;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<CustomMetadata, M::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries
            .collect::<Result<_, _>>()
            .map(CustomMetadata::from_entries)
    }
}
