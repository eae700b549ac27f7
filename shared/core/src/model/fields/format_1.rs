//! Reads the fields of a record in the old format 1, which had one timestamp for them all.

use super::custom::{CustomField, ValidCustom};
use super::header::HeaderState;
use super::timestamped::Timestamped;
use super::{BlobFields, NameAndType};
use crate::model::change::CustomFault;
use crate::model::custom_metadata::{CustomMetadata, as_null_keys};
use crate::model::policy::{Disposition, Filename};
use jiff::Timestamp;
use serde::Deserialize;

/// The members of a format 1 record that became [`BlobFields`]. The others did not change.
#[derive(Deserialize)]
pub struct Format1 {
    changed_at: Timestamp,
    desired: Option<Format1Desired>,
    #[serde(default, with = "as_null_keys")]
    removals: CustomMetadata,
    #[serde(default, with = "as_null_keys")]
    nulls: CustomMetadata,
    custom_fault: Option<CustomFault>,
}

#[derive(Deserialize)]
struct Format1Desired {
    filename: Filename,
    content_type: Option<String>,
    disposition: Option<Disposition>,
    cache_control: Option<String>,
    #[serde(default)]
    custom: CustomMetadata,
}

/// Gives each value the record's one timestamp, so that no older change replaces it. An absent
/// header counts as never given, so an older change can still set it.
impl From<Format1> for BlobFields {
    fn from(old: Format1) -> Self {
        let at = old.changed_at;
        let Some(desired) = old.desired else {
            // In format 1, a deleted blob kept the keys that it had set in `removals`.
            let keys = ValidCustom {
                set_before_delete: old.removals,
                ..ValidCustom::default()
            };
            return Self {
                custom: CustomField {
                    valid: Some(Timestamped::new(keys, at)),
                    ..CustomField::default()
                },
                deleted_at: Some(at),
                ..Self::default()
            };
        };
        let file = NameAndType {
            filename: desired.filename,
            content_type: desired.content_type,
        };
        let keys = ValidCustom {
            values: desired.custom,
            nulls: old.nulls,
            set_before_delete: CustomMetadata::default(),
        };
        Self {
            file: Some(Timestamped::new(file, at)),
            serving: None,
            disposition: (desired.disposition).map(|it| Timestamped::new(HeaderState::Set(it), at)),
            cache_control: (desired.cache_control)
                .map(|it| Timestamped::new(HeaderState::Set(it), at)),
            custom: CustomField {
                valid: Some(Timestamped::new(keys, at)),
                invalid: old.custom_fault.map(|fault| Timestamped::new(fault, at)),
                removals: old.removals,
            },
            deleted_at: None,
        }
    }
}
