//! Checks a `Cache-Control` value that a person typed:
//! <https://www.rfc-editor.org/rfc/rfc9111#name-cache-control>.

use super::media_type::is_token_char;
use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// The directives that take a number of seconds.
const TIMED: [&str; 4] = [
    "max-age",
    "s-maxage",
    "stale-while-revalidate",
    "stale-if-error",
];

/// A well-formed `Cache-Control` value. GCS stores any text there, and caches ignore what they
/// cannot parse, so a typo would go unnoticed on every object.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct CacheControl(String);

impl CacheControl {
    /// The longest value, in bytes.
    pub const MAX_LENGTH: usize = 1024;

    /// The value, without spaces around it.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for CacheControl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let value = text.trim_ascii();
        let start = value.get(..13).unwrap_or_default().replace('_', "-");
        if start.eq_ignore_ascii_case("cache-control") {
            return Err("give the value without the header's name, as in `no-store`".into());
        }
        if value.len() > Self::MAX_LENGTH {
            return Err("a Cache-Control value may have at most 1,024 characters".into());
        }
        let mut is_quoted = false;
        let mut directives = value.split(|character| {
            is_quoted ^= character == '"';
            character == ',' && !is_quoted
        });
        match directives.find(|it| !is_directive(it.trim_matches(' '))) {
            None => Ok(Self(value.to_owned())),
            Some(bad) => Err(format!(
                "{:?} is not a Cache-Control directive. Put commas between directives, and give \
                 times in seconds, as in `public, max-age=86400`",
                bad.trim_matches(' ')
            )),
        }
    }
}

impl TryFrom<String> for CacheControl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

fn is_directive(text: &str) -> bool {
    let consists_of =
        |text: &str, class: fn(char) -> bool| !text.is_empty() && text.chars().all(class);
    let (name, argument) = text
        .split_once('=')
        .map_or((text, None), |(name, it)| (name, Some(it)));
    if TIMED.iter().any(|timed| name.eq_ignore_ascii_case(timed)) {
        return argument.is_some_and(|it| consists_of(it, |character| character.is_ascii_digit()));
    }
    let is_argument = |text: &str| match text.strip_prefix('"').and_then(|it| it.strip_suffix('"'))
    {
        Some(quoted) => consists_of(quoted, |it| {
            matches!(it, ' '..='~') && !matches!(it, '"' | '\\')
        }),
        None => consists_of(text, is_token_char),
    };
    consists_of(name, is_token_char) && argument.is_none_or(is_argument)
}
