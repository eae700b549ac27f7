//! The lists of content types that are served as binary, and of those that are shown inline.

use super::{MediaType, Serving};
use crate::model::settings::{SettingError, Settings};
use serde::{Deserialize, Serialize};

/// Active Storage's `content_types_to_serve_as_binary`.
pub(super) const DEFAULT_BINARY_TYPES: [&str; 9] = [
    "text/html",
    "image/svg+xml",
    "application/postscript",
    "application/x-shockwave-flash",
    "text/xml",
    "application/xml",
    "application/xhtml+xml",
    "application/mathml+xml",
    "text/cache-manifest",
];

/// Active Storage's `content_types_allowed_inline`.
pub(super) const DEFAULT_INLINE_TYPES: [&str; 10] = [
    "image/webp",
    "image/avif",
    "image/png",
    "image/gif",
    "image/jpeg",
    "image/tiff",
    "image/bmp",
    "image/vnd.adobe.photoshop",
    "image/vnd.microsoft.icon",
    "application/pdf",
];

/// A deployment's two lists of content types, which decide each type's [`Serving`]. The default
/// lists are Active Storage's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypeLists {
    binary_types: Vec<String>,
    inline_types: Vec<String>,
}

impl Default for TypeLists {
    fn default() -> Self {
        Self {
            binary_types: DEFAULT_BINARY_TYPES.map(String::from).into(),
            inline_types: DEFAULT_INLINE_TYPES.map(String::from).into(),
        }
    }
}

impl TypeLists {
    /// Reads `BLOBSYNC_BINARY_TYPES` and `BLOBSYNC_INLINE_TYPES`. Each replaces its default list.
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        let default = Self::default();
        Ok(Self {
            binary_types: types(settings, "BLOBSYNC_BINARY_TYPES")?.unwrap_or(default.binary_types),
            inline_types: types(settings, "BLOBSYNC_INLINE_TYPES")?.unwrap_or(default.inline_types),
        })
    }

    /// How a type is served. It is binary if it is absent, malformed or on both lists.
    pub fn serving(&self, content_type: Option<&str>) -> Serving {
        let Some(media_type) = content_type.and_then(MediaType::parse) else {
            return Serving::Binary;
        };
        if media_type.is_on(&self.binary_types) {
            Serving::Binary
        } else if media_type.is_on(&self.inline_types) {
            Serving::Inline
        } else {
            Serving::Download
        }
    }
}

/// Parses a setting that lists content types. `None` if it is unset.
fn types(settings: &Settings, name: &'static str) -> Result<Option<Vec<String>>, SettingError> {
    if settings
        .list(name)
        .is_some_and(|mut items| items.next().is_none())
    {
        return Err(SettingError::new(
            name,
            "names no type; leave it blank for the default list",
        ));
    }
    let list = settings
        .list(name)
        .map(|items| items.map(plain_type).collect());
    list.transpose()
        .map_err(|problem| SettingError::new(name, problem))
}

/// Checks one entry of a list, and gives it in lower case. Wildcards are refused: `text/*` would
/// match nothing, while seeming to protect all text.
pub(super) fn plain_type(item: &str) -> Result<String, String> {
    match MediaType::parse(item) {
        Some(media_type) if media_type.is(item) && !item.contains('*') => {
            Ok(item.to_ascii_lowercase())
        }
        _ => Err(format!(
            "{item:?} is not a plain `type/subtype`, without wildcards or parameters. List each \
             type in full, as in `video/mp4`"
        )),
    }
}
