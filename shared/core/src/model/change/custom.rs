//! Parses a change's `metadata.custom` into the strings that GCS stores.

use crate::model::custom_metadata::CustomMetadata;
use crate::model::json_members::{WalkError, for_each_member, is_null};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// GCS's limit on an object's custom keys and values together:
/// <https://cloud.google.com/storage/quotas#objects>.
const MAX_BYTES: usize = 8 * 1024;

/// Why a change's custom metadata is invalid. The rest of the change is still accepted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum CustomFault {
    /// `custom` is neither a JSON object nor null.
    #[error("`metadata.custom` must be an object")]
    NotAnObject,
    /// A key is empty or holds a control character.
    #[error("`metadata.custom` has a key that is empty or holds a control character")]
    BadKey,
    /// A key or a value holds half of a surrogate pair, which UTF-8 cannot encode.
    #[error("`metadata` holds a lone surrogate, which is not valid Unicode")]
    NotText,
    /// The keys and values exceed GCS's limit.
    #[error("`metadata.custom` is over 8 KiB of keys and values")]
    TooLarge,
    /// The null keys exceed 8 KiB, or the record already has 32 KiB of keys to remove.
    #[error(
        "`metadata.custom` removes too many keys (the limits are 8 KiB in a change, and 32 \
         KiB between syncs)"
    )]
    TooManyRemovals,
}

impl CustomMetadata {
    /// Parses the value of `custom`. A null value asks for its key to be removed from the object.
    pub fn parse(json: &RawValue) -> Result<Self, CustomFault> {
        if is_null(json) {
            return Ok(Self::default());
        }
        let mut entries = Vec::new();
        let (mut set_bytes, mut null_bytes) = (0, 0);
        let walked = for_each_member(json.get(), |key, value| {
            if key.is_empty() || key.contains(char::is_control) {
                // A null for a bad key is allowed: it is how an application withdraws that key.
                return is_null(value).then_some(()).ok_or(CustomFault::BadKey);
            }
            if is_null(value) {
                null_bytes += key.len();
                entries.push((key.into_owned(), None));
            } else {
                let value = as_text(value.get())?;
                set_bytes += key.len() + value.len();
                entries.push((key.into_owned(), Some(value)));
            }
            match (set_bytes > MAX_BYTES, null_bytes > MAX_BYTES) {
                (true, _) => Err(CustomFault::TooLarge),
                (_, true) => Err(CustomFault::TooManyRemovals),
                _ => Ok(()),
            }
        });
        match walked {
            Ok(()) => Ok(Self::from_entries(entries)),
            Err(WalkError::NotAnObject) => Err(CustomFault::NotAnObject),
            Err(WalkError::Malformed(_)) => Err(CustomFault::NotText),
            Err(WalkError::Stopped(fault)) => Err(fault),
        }
    }
}

/// A JSON string's content, or any other value as compact JSON.
fn as_text(json: &str) -> Result<String, CustomFault> {
    if json.starts_with('"') {
        serde_json::from_str(json).map_err(|_| CustomFault::NotText)
    } else {
        compact(json)
    }
}

/// Removes the whitespace from valid JSON and normalizes its string escapes. A round trip through
/// `serde_json::Value` would also reorder members, round long numbers and refuse deep nesting.
fn compact(mut json: &str) -> Result<String, CustomFault> {
    let mut compacted = String::new();
    while !json.is_empty() && compacted.len() <= MAX_BYTES {
        let (syntax, rest) = json.split_at(json.find('"').unwrap_or(json.len()));
        compacted.extend(syntax.split_ascii_whitespace());
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        if let Some(text) = strings.next() {
            let text = text.map_err(|_| CustomFault::NotText)?;
            compacted.push_str(&serde_json::Value::String(text).to_string());
        }
        json = &rest[strings.byte_offset()..];
    }
    Ok(compacted)
}
