//! The `Content-Disposition` header, byte for byte as Rails writes it.

use super::filename::{Filename, transliterate};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

/// The characters that are percent-encoded in both `filename` and `filename*`.
const ESCAPED_IN_BOTH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'!')
    .remove(b'#')
    .remove(b'+')
    .remove(b'-')
    .remove(b'.')
    .remove(b'^')
    .remove(b'_')
    .remove(b'`')
    .remove(b'~');
const ESCAPED_IN_ASCII: &AsciiSet = &ESCAPED_IN_BOTH.remove(b' ');
const ESCAPED_IN_UTF8: &AsciiSet = &ESCAPED_IN_BOTH.remove(b'&');

/// The kind of a `Content-Disposition`: what a browser does with the object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disposition {
    /// The browser saves the object as a file.
    Attachment,
    /// The browser shows the object.
    Inline,
}

impl Disposition {
    /// Parses `attachment` or `inline`.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Attachment, Self::Inline]
            .into_iter()
            .find(|kind| kind.as_str() == name)
    }

    /// The word that begins the header.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Attachment => "attachment",
            Self::Inline => "inline",
        }
    }

    /// The whole header for a file, such as `inline; filename="a.png"; filename*=UTF-8''a.png`.
    pub fn header(self, filename: &Filename) -> String {
        self.header_for_sanitized(&filename.sanitized())
    }

    /// Like [`Self::header`], for a name that is already sanitized.
    pub(super) fn header_for_sanitized(self, name: &str) -> String {
        format!(
            "{}; filename=\"{}\"; filename*=UTF-8''{}",
            self.as_str(),
            utf8_percent_encode(&transliterate(name), ESCAPED_IN_ASCII),
            utf8_percent_encode(name, ESCAPED_IN_UTF8),
        )
    }
}
