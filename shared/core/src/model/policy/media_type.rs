//! Strict parsing of content types. One that browsers might read differently counts as malformed.

/// A well-formed content type, reduced to its `type/subtype`.
#[derive(Debug, Clone, Copy)]
pub struct MediaType<'a>(&'a str);

impl<'a> MediaType<'a> {
    /// The longest content type, in bytes, with its parameters.
    pub const MAX_LENGTH: usize = 255;

    /// Parses a `Content-Type` value. `None` if it is malformed or ambiguous.
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim_ascii();
        let printable = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        if text.len() > Self::MAX_LENGTH || !printable {
            return None;
        }
        // Browsers obey the last of several types:
        // https://fetch.spec.whatwg.org/#content-type-header
        let mut later_values = text.split(',').skip(1).map(without_parameters);
        if later_values.any(|value| value.contains('/')) {
            return None;
        }
        let essence = without_parameters(text);
        let (kind, subtype) = essence.split_once('/')?;
        (is_token(kind) && is_token(subtype)).then_some(Self(essence))
    }

    /// Its `type/subtype`, in the letter case that it was given in.
    pub fn essence(self) -> &'a str {
        self.0
    }

    /// Whether this is the given `type/subtype`, in any letter case.
    pub fn is(self, essence: &str) -> bool {
        self.0.eq_ignore_ascii_case(essence)
    }

    /// Whether this is one of the listed types.
    pub fn is_on(self, list: &[impl AsRef<str>]) -> bool {
        list.iter().any(|listed| self.is(listed.as_ref()))
    }

    /// Whether the subtype ends in `+xml`, which makes a browser read it as an XML document.
    pub fn is_xml(self) -> bool {
        (self.0.rsplit_once('+')).is_some_and(|(_, suffix)| suffix.eq_ignore_ascii_case("xml"))
    }
}

impl PartialEq for MediaType<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.is(other.0)
    }
}

fn without_parameters(value: &str) -> &str {
    let end = value.find(';').unwrap_or(value.len());
    value[..end].trim_ascii_end()
}

fn is_token(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_token_char)
}

/// Whether an HTTP token may hold this character:
/// <https://www.rfc-editor.org/rfc/rfc9110#name-tokens>.
pub(super) fn is_token_char(character: char) -> bool {
    character.is_ascii_alphanumeric()
        || matches!(character, '!' | '#'..='\'' | '*' | '+' | '-' | '.' | '^'..='`' | '|' | '~')
}
