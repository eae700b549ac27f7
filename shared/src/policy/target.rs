//! From a blob's fields to the write that makes its object right.

use super::{Disposition, Filename, Policy, Serving};
use crate::object::{ObjectMetadata, Patch};
use crate::packed::{PackedEdits, PackedKeys, PackedValues};
use serde::{Deserialize, Serialize};

pub const BINARY_TYPE: &str = "application/octet-stream";

/// The fields of a blob that bear on its object.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Desired {
    pub filename: Filename,
    pub content_type: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disposition: Option<Disposition>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_control: Option<String>,
    #[serde(default, skip_serializing_if = "PackedValues::is_empty")]
    pub custom: PackedValues,
}

/// What the policy makes of a blob. Blobs with equal targets need the same of their objects.
#[derive(Debug, PartialEq, Eq)]
pub struct Target<'a> {
    content_type: &'a str,
    /// `None` follows the header that the object has.
    disposition: Option<Disposition>,
    sanitized_name: String,
    cache_control: Option<&'a str>,
    custom: &'a PackedValues,
}

impl Desired {
    pub fn serving(&self, policy: &Policy) -> Serving {
        policy.serving(self.content_type.as_deref())
    }

    pub fn target(&self, serving: Serving) -> Target<'_> {
        Target {
            content_type: match &self.content_type {
                Some(given) if serving != Serving::Binary => given.trim_ascii(),
                _ => BINARY_TYPE,
            },
            disposition: match serving {
                Serving::Inline => self.disposition,
                Serving::Binary | Serving::Download => Some(Disposition::Attachment),
            },
            sanitized_name: self.filename.sanitized(),
            cache_control: self.cache_control.as_deref(),
            custom: &self.custom,
        }
    }
}

impl Policy {
    /// The write for this version of the object. It names only the custom keys that differ.
    pub fn patch(
        &self,
        desired: &Desired,
        removals: &PackedKeys,
        object: &ObjectMetadata,
    ) -> Patch {
        let target = desired.target(desired.serving(self));
        let disposition = target.disposition.or_else(|| self.kind_to_keep(object));
        Patch {
            content_type: target.content_type.to_owned(),
            content_disposition: disposition
                .map(|kind| kind.header_for_sanitized(&target.sanitized_name)),
            cache_control: target.cache_control.map(str::to_owned),
            metadata: custom_edits(target.custom, removals, &object.metadata),
        }
    }

    fn kind_to_keep(&self, object: &ObjectMetadata) -> Option<Disposition> {
        let kind = Disposition::of_rails_header(object.content_disposition.as_deref()?)?;
        // Under any other type, the download was forced by that type and goes with it.
        let was_chosen = self.serving(object.content_type.as_deref()) == Serving::Inline;
        Some(if was_chosen {
            kind
        } else {
            Disposition::Inline
        })
    }
}

fn custom_edits(wanted: &PackedValues, removals: &PackedKeys, held: &PackedValues) -> PackedEdits {
    // These two are nearly every case, and need no map opened.
    if held == wanted {
        return PackedEdits::default();
    }
    if held.is_empty() {
        return wanted.all_set();
    }
    let (wanted, held) = (wanted.open(), held.open());
    let removed: Vec<_> = (removals.open().into_iter())
        .filter(|key| held.contains_key(key) && !wanted.contains_key(key))
        .map(|key| (key, None))
        .collect();
    let set = (wanted.into_iter())
        .filter(|(key, value)| held.get(key) != Some(value))
        .map(|(key, value)| (key, Some(value)));
    set.chain(removed).collect()
}
