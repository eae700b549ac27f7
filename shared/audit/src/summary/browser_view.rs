//! What a browser does with an object, judged by its type and its disposition.
//!
//! This only words a summary; the policy decides what is unsafe. Browsers differ in the formats
//! that they show, so every image, video and audio type counts as shown.

use crate::fields::{CONTENT_DISPOSITION, CONTENT_TYPE, FieldValues, value};
use blobsync_core::model::policy::{Disposition, MediaType, StoredDisposition};

/// The one image type that a browser shows only when the header names it.
pub(super) const SVG_TYPE: &str = "image/svg+xml";
const NO_TYPE: &str = "no type";
const MALFORMED_TYPE: &str = "malformed type";
const UNCLEAR_TYPES: [&str; 5] = [
    NO_TYPE,
    MALFORMED_TYPE,
    "unknown/unknown",
    "application/unknown",
    "*/*",
];
const PAGE_TYPES: [&str; 5] = [
    "text/html",
    "text/xml",
    "text/xsl",
    "application/xml",
    "multipart/x-mixed-replace",
];
const TEXT_TYPES: [&str; 6] = [
    "text/plain",
    "text/markdown",
    "text/css",
    "text/javascript",
    "application/javascript",
    "application/json",
];

/// What a browser can show an object as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Media {
    /// Any `image/` type, SVG included.
    Image,
    /// Any `video/` type.
    Video,
    /// Any `audio/` type.
    Audio,
    /// A PDF.
    Pdf,
    /// An HTML or XML document.
    Page,
    /// Plain text, JSON or source code.
    Text,
    /// Anything, since the type is absent or unclear, and a browser or a signed URL chooses one.
    Unknown,
}

impl Media {
    /// `None` for a type that browsers download whatever its disposition, such as a ZIP file.
    fn of(type_name: &str) -> Option<Self> {
        Some(match type_name {
            name if UNCLEAR_TYPES.contains(&name) => Self::Unknown,
            name if PAGE_TYPES.contains(&name) => Self::Page,
            name if TEXT_TYPES.contains(&name) => Self::Text,
            name if name.ends_with("+xml") && name != SVG_TYPE => Self::Page,
            name if name.starts_with("image/") => Self::Image,
            name if name.starts_with("video/") => Self::Video,
            name if name.starts_with("audio/") => Self::Audio,
            "application/pdf" => Self::Pdf,
            _ => return None,
        })
    }
}

/// What happens when someone opens an object's URL.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Behaviour {
    Runs,
    CouldRun,
    Shown,
    Download,
}

impl Behaviour {
    /// How a label says it.
    pub fn words(self) -> &'static str {
        match self {
            Self::Runs => "runs as a page",
            Self::CouldRun => "could run as a page",
            Self::Shown => "shown inline",
            Self::Download => "download",
        }
    }
}

/// How an object is served, before or after a write.
pub(super) struct BrowserView {
    /// Its `type/subtype` in lower case, or words that say why it has none. At most 255 bytes.
    pub type_name: String,
    /// Whether it has a well-formed `attachment`.
    pub is_attachment: bool,
    /// What a browser shows it as. `None` if it downloads it.
    pub shown_as: Option<Media>,
}

impl BrowserView {
    /// Reads the `old` or the `new` of a finding.
    pub fn of(values: &FieldValues) -> Self {
        let type_name = type_name(value(values, CONTENT_TYPE));
        let is_attachment = StoredDisposition::parse(value(values, CONTENT_DISPOSITION))
            .is_some_and(|header| header.is(Disposition::Attachment));
        Self {
            shown_as: Media::of(&type_name).filter(|_| !is_attachment),
            type_name,
            is_attachment,
        }
    }

    /// Whether any script in it could run when someone opens it.
    pub fn can_run(&self) -> bool {
        self.shown_as.is_some_and(|media| {
            matches!(media, Media::Page | Media::Unknown) || self.type_name == SVG_TYPE
        })
    }

    /// What happens when someone opens it.
    pub fn behaviour(&self) -> Behaviour {
        match self.shown_as {
            Some(Media::Page) => Behaviour::Runs,
            Some(Media::Unknown) => Behaviour::CouldRun,
            Some(_) => Behaviour::Shown,
            None => Behaviour::Download,
        }
    }
}

fn type_name(header: Option<&str>) -> String {
    match header.map(str::trim_ascii) {
        None | Some("") => NO_TYPE.to_owned(),
        Some(text) => MediaType::parse(text).map_or(MALFORMED_TYPE.to_owned(), |it| {
            it.essence().to_ascii_lowercase()
        }),
    }
}
