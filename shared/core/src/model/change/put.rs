//! Validates a put's fields, whether they come from JSON or from a row of an export.

use super::{CustomFault, Put, Refusal};
use crate::model::custom_metadata::CustomMetadata;
use crate::model::edit::Edit;
use crate::model::policy::{CacheControl, Disposition, Filename, MediaType, Serving};
use jiff::Timestamp;
use std::time::Duration;

/// How far in the future `changed_at` may be, to allow for clock skew.
const MAX_CLOCK_LEAD: Duration = Duration::from_mins(5);

/// The fields of a [`Put`] as their sender wrote them.
pub struct RawPut<'a> {
    /// The file name, not yet cut to its limit.
    pub filename: &'a str,
    /// The content type, which may be malformed or too long.
    pub content_type: Option<&'a str>,
    /// The name of a [`Serving`].
    pub serving: Option<&'a str>,
    /// What [`CustomMetadata::parse`] gave, or `None` for `keep_custom`.
    pub custom: Option<Result<CustomMetadata, CustomFault>>,
    /// The name of a [`Disposition`].
    pub disposition: Edit<&'a str>,
    /// The header's value.
    pub cache_control: Edit<&'a str>,
}

impl TryFrom<RawPut<'_>> for Put {
    type Error = Refusal;

    fn try_from(raw: RawPut) -> Result<Self, Refusal> {
        // An overlong type is recorded as null. Either would be served as binary.
        let content_type = (raw.content_type.map(str::trim_ascii))
            .filter(|text| text.len() <= MediaType::MAX_LENGTH);
        let serving = raw.serving.map_or(Edit::Keep, Edit::Set);
        let rule = "must be `binary`, `download` or `inline`";
        let serving = parsed("serving", serving, rule, Serving::named)?;
        let rule = "must be `attachment`, `inline` or null";
        let disposition = parsed("disposition", raw.disposition, rule, Disposition::named)?;
        let rule = "must be 1 to 1,024 printable ASCII characters, or null";
        Ok(Self {
            filename: Filename::new(raw.filename),
            content_type: content_type.map(str::to_owned),
            serving: serving.value().copied(),
            custom: raw.custom,
            disposition,
            cache_control: parsed("cache_control", raw.cache_control, rule, cache_control)?,
        })
    }
}

/// Refuses a `changed_at` in the future, which would make every later change stale.
pub fn check_changed_at(time: Timestamp, now: Timestamp) -> Result<Timestamp, Refusal> {
    if time <= now + MAX_CLOCK_LEAD {
        return Ok(time);
    }
    let problem = "is more than 5 minutes in the future; check the sender's clock";
    Err(Refusal::of("changed_at", problem))
}

/// Parses the value that an edit sets. `rule` is the refusal's message if that fails.
fn parsed<T>(
    name: &str,
    edit: Edit<&str>,
    rule: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Edit<T>, Refusal> {
    match edit {
        Edit::Keep => Ok(Edit::Keep),
        Edit::Clear => Ok(Edit::Clear),
        Edit::Set(text) => parse(text)
            .map(Edit::Set)
            .ok_or_else(|| Refusal::of(name, rule)),
    }
}

fn cache_control(text: &str) -> Option<String> {
    let printable = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let value = text.trim_ascii();
    (printable && (1..=CacheControl::MAX_LENGTH).contains(&value.len())).then(|| value.to_owned())
}
