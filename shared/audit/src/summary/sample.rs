//! One finding as an example of its group, cut to a bounded size.

use crate::fields::{CUSTOM_PREFIX, HEADERS, value};
use crate::finding::Finding;
use std::borrow::Cow;

const MAX_HEADER_BYTES: usize = 300;
const MAX_CUSTOM_KEY_BYTES: usize = 60;
const MAX_CUSTOM_KEYS: usize = 8;

/// An object and how it differs. It never holds a custom value, since those may be private.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sample {
    /// The object's whole name.
    pub key: String,
    /// The headers that differ.
    pub headers: Vec<SampleField>,
    /// The names of the first few custom keys that differ.
    pub custom_keys: Vec<String>,
    /// How many more of them differ.
    pub more_custom_keys: usize,
}

/// A header that differs, with long values shortened.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SampleField {
    /// Its name in HTTP, such as `Content-Type`.
    pub name: &'static str,
    /// What the object has. `None` if it is absent.
    pub old: Option<String>,
    /// What it should have.
    pub new: Option<String>,
}

impl Sample {
    /// Shortens a finding, and drops its custom values.
    pub(super) fn of(finding: &Finding) -> Self {
        let short = |text: &str| shorten(text, MAX_HEADER_BYTES).into_owned();
        let headers = HEADERS
            .into_iter()
            .filter(|(field, _)| finding.differs(field));
        let headers = headers.map(|(field, name)| SampleField {
            name,
            old: value(&finding.old, field).map(short),
            new: value(&finding.new, field).map(short),
        });
        let mut custom_keys = (finding.new.keys().filter(|field| finding.differs(field)))
            .filter_map(|field| field.strip_prefix(CUSTOM_PREFIX));
        Self {
            key: finding.key.clone(),
            headers: headers.collect(),
            custom_keys: (custom_keys.by_ref().take(MAX_CUSTOM_KEYS))
                .map(|name| shorten(name, MAX_CUSTOM_KEY_BYTES).into_owned())
                .collect(),
            more_custom_keys: custom_keys.count(),
        }
    }
}

/// Keeps at most `max_bytes` of a text. An ellipsis replaces the middle, since names that share a
/// prefix differ at the end.
pub fn shorten(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(max_bytes / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - max_bytes / 2)..];
    format!("{start}…{end}").into()
}
