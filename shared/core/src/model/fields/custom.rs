//! Merges `metadata.custom`. Each change replaces the whole map, so a key that an earlier change
//! named and the newest one lacks must be removed from the object.

use super::timestamped::{Timestamped, keep_newest};
use crate::model::change::CustomFault;
use crate::model::custom_metadata::{CustomMetadata, as_null_keys};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The cap on keys that wait to be removed. It keeps a record far below the table's 400 KB, however
/// many keys come and go during an outage.
const MAX_REMOVAL_BYTES: usize = 32 * 1024;

/// A blob's custom metadata as its record stores it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CustomField {
    /// The newest valid custom metadata.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid: Option<Timestamped<ValidCustom>>,
    /// The fault in the newest custom metadata, if that was invalid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalid: Option<Timestamped<CustomFault>>,
    /// The keys that the next sync must remove from the object, as nulls.
    #[serde(
        with = "as_null_keys",
        skip_serializing_if = "CustomMetadata::is_empty"
    )]
    pub removals: CustomMetadata,
}

/// The custom metadata of one change.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ValidCustom {
    /// The keys to set, with their values.
    #[serde(skip_serializing_if = "CustomMetadata::is_empty")]
    pub values: CustomMetadata,
    /// The keys given as null. They are remembered so that repeating the change removes nothing
    /// again.
    #[serde(
        with = "as_null_keys",
        skip_serializing_if = "CustomMetadata::is_empty"
    )]
    pub nulls: CustomMetadata,
    /// The keys that were in `values` when the blob was deleted, as nulls. The object keeps them
    /// until newer custom metadata lacks them.
    #[serde(
        rename = "voided",
        with = "as_null_keys",
        skip_serializing_if = "CustomMetadata::is_empty"
    )]
    pub set_before_delete: CustomMetadata,
}

impl ValidCustom {
    /// The keys that this change may have put on the object.
    fn names(&self) -> BTreeSet<String> {
        let mut names = self.set_before_delete.nulls();
        names.extend(self.values.values().into_keys());
        names
    }
}

impl CustomField {
    /// The field as one change gives it. `None` is `keep_custom`, which gives nothing.
    pub fn from_change(
        custom: Option<&Result<CustomMetadata, CustomFault>>,
        at: Timestamp,
    ) -> Self {
        match custom {
            None => Self::default(),
            Some(Err(fault)) => Self {
                invalid: Some(Timestamped::new(*fault, at)),
                ..Self::default()
            },
            Some(Ok(custom)) => {
                let keys = ValidCustom {
                    values: custom.without_nulls(),
                    nulls: custom.only_nulls(),
                    set_before_delete: CustomMetadata::default(),
                };
                Self {
                    valid: Some(Timestamped::new(keys, at)),
                    invalid: None,
                    removals: custom.only_nulls(),
                }
            }
        }
    }

    /// Prepares a change's custom metadata for merging into this field.
    ///
    /// Nulls that are already recorded are not removed again, unless the change is forced. If it
    /// would add removals beyond [`MAX_REMOVAL_BYTES`], it is replaced by a fault.
    pub fn prepare(&self, mut incoming: Self, is_forced: bool) -> Self {
        let Some(at) = incoming.valid.as_ref().map(|valid| valid.at) else {
            return incoming;
        };
        if let Some(recorded) = self.valid.as_ref().filter(|_| !is_forced) {
            let (named, repeated) = (incoming.removals.nulls(), recorded.value.nulls.nulls());
            incoming.removals = CustomMetadata::removing(&(&named - &repeated));
        }
        let waiting: usize = self.removals.nulls().iter().map(String::len).sum();
        if waiting >= MAX_REMOVAL_BYTES {
            let mut merged = self.clone();
            merged.merge(incoming.clone());
            if merged.removals.bytes() > self.removals.bytes() {
                return Self::from_change(Some(&Err(CustomFault::TooManyRemovals)), at);
            }
        }
        incoming
    }

    /// Adds to newer custom metadata the recorded keys that it does not name, so that merging it
    /// removes none of them.
    pub fn copy_unnamed_keys_into(&self, incoming: &mut Self) {
        let (Some(recorded), Some(incoming)) = (&self.valid, &mut incoming.valid) else {
            return;
        };
        if recorded.at > incoming.at {
            return;
        }
        let (recorded, incoming) = (&recorded.value, &mut incoming.value);
        let named = &incoming.names() | &incoming.nulls.nulls();
        let mut values = recorded.values.values();
        values.retain(|key, _| !named.contains(key));
        values.extend(incoming.values.values());
        incoming.values = values.into_iter().collect();
        incoming.set_before_delete =
            CustomMetadata::removing(&(&recorded.set_before_delete.nulls() - &named));
    }

    /// Keeps the newer custom metadata, and marks for removal the keys that only the older one had.
    pub fn merge(&mut self, other: Self) {
        let time = |field: &Self| field.valid.as_ref().map(|valid| valid.at);
        let (our_time, their_time) = (time(self), time(&other));
        self.invalid.take_if(|ours| Some(ours.at) <= their_time);
        let invalid = other.invalid.filter(|theirs| Some(theirs.at) >= our_time);
        keep_newest(&mut self.invalid, invalid);

        let loser = keep_newest(&mut self.valid, other.valid);
        let winner = self.valid.as_ref().map(|valid| &valid.value);
        let loser = loser.filter(|loser| Some(loser) != winner);
        // Most merges end here, without unpacking a map.
        if loser.is_none() && self.removals.is_empty() && other.removals.is_empty() {
            return;
        }
        let mut named = loser.as_ref().map(ValidCustom::names).unwrap_or_default();
        named.extend(self.removals.nulls());
        named.extend(other.removals.nulls());
        let kept = winner.map(ValidCustom::names).unwrap_or_default();
        self.removals = CustomMetadata::removing(&(&named - &kept));
    }

    /// Whether its valid custom metadata was given after `time`.
    pub fn is_newer_than(&self, time: Timestamp) -> bool {
        self.valid.as_ref().is_some_and(|valid| valid.at > time)
    }

    /// Applies a delete: drops the values that are not newer than it, but remembers their keys.
    pub fn apply_delete(&mut self, deleted_at: Timestamp) {
        self.invalid.take_if(|invalid| invalid.at <= deleted_at);
        if let Some(valid) = self.valid.as_mut().filter(|valid| valid.at <= deleted_at) {
            valid.value = ValidCustom {
                set_before_delete: CustomMetadata::removing(&valid.value.names()),
                ..ValidCustom::default()
            };
        }
    }

    /// What to write: the current values, and a null for each key to remove.
    pub fn wanted(&self) -> CustomMetadata {
        match &self.valid {
            Some(valid) => valid.value.values.with_nulls_of(&self.removals),
            None => self.removals.clone(),
        }
    }

    /// Why the newest custom metadata was invalid, if it was.
    pub fn fault(&self) -> Option<CustomFault> {
        self.invalid.as_ref().map(|invalid| invalid.value)
    }

    /// The approximate size in memory.
    pub fn bytes(&self) -> usize {
        let size = |keys: &ValidCustom| {
            keys.values.bytes() + keys.nulls.bytes() + keys.set_before_delete.bytes()
        };
        self.valid.as_ref().map_or(0, |valid| size(&valid.value)) + self.removals.bytes()
    }
}
