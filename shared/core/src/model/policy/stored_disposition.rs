//! Reads the `Content-Disposition` that an object has, whoever wrote it:
//! <https://www.rfc-editor.org/rfc/rfc6266#section-4.1>.

use super::Disposition;
use super::filename::{Filename, dashed, transliterate};
use super::media_type::is_token_char;
use percent_encoding::percent_decode_str;
use std::borrow::Cow;
use std::collections::BTreeSet;

const SPACE: [char; 2] = [' ', '\t'];
/// Characters that Rails kept in a file name before 8.0, and now replaces with a dash.
const KEPT_BY_OLD_RAILS: [char; 5] = ['<', '>', '?', '*', '"'];

/// An object's `Content-Disposition`, parsed so that headers can be compared by meaning: the kind,
/// and the name that a browser would save under.
#[derive(Debug)]
pub struct StoredDisposition<'a> {
    header: &'a str,
    kind: &'a str,
    /// The file names. `None` if the header breaks RFC 6266, since browsers then disagree on it.
    names: Option<Names<'a>>,
}

#[derive(Debug, Default)]
struct Names<'a> {
    /// `filename*`, which browsers prefer.
    encoded: Option<Cow<'a, str>>,
    /// `filename`.
    plain: Option<Cow<'a, str>>,
}

impl<'a> StoredDisposition<'a> {
    /// Parses any header, even a malformed one. `None` if it is absent or blank.
    pub fn parse(header: Option<&'a str>) -> Option<Self> {
        let header = header?.trim_matches(SPACE);
        let (kind, rest) = split_token(header);
        (!header.is_empty()).then(|| Self {
            header,
            kind,
            names: names(rest).filter(|_| !kind.is_empty()),
        })
    }

    /// Whether this is a well-formed header of that kind, which every browser obeys.
    pub fn is(&self, kind: Disposition) -> bool {
        self.names.is_some() && self.kind.eq_ignore_ascii_case(kind.as_str())
    }

    /// The kind that a browser would act on, even if the header is malformed. An unknown kind
    /// counts as `attachment`, and an absent one as `inline`.
    pub fn kind(&self) -> Disposition {
        let begins_with_a_parameter = self.header[self.kind.len()..].starts_with('=');
        let is_inline = self.kind.eq_ignore_ascii_case(Disposition::Inline.as_str());
        if is_inline || self.kind.is_empty() || begins_with_a_parameter {
            Disposition::Inline
        } else {
            Disposition::Attachment
        }
    }

    /// A well-formed `attachment` header that keeps this one's file name, if it has one.
    pub(super) fn as_attachment(&self) -> String {
        let kind = Disposition::Attachment;
        if self.names.is_some() {
            return [kind.as_str(), &self.header[self.kind.len()..]].concat();
        }
        let name = likely_name(self.header).filter(|name| !name.is_empty());
        name.map_or(kind.as_str().to_owned(), |it| {
            kind.header(&Filename::new(&it))
        })
    }

    /// Whether a browser might take a file name from it.
    pub(crate) fn names_a_file(&self) -> bool {
        match &self.names {
            Some(names) => names.encoded.is_some() || names.plain.is_some(),
            None => self.header.to_ascii_lowercase().contains("filename"),
        }
    }

    /// Whether a browser would save the object under `filename`. The ASCII fallback need only have
    /// the right extension, since the rest depends on the locale that wrote it.
    pub fn names(&self, filename: &Filename) -> bool {
        let Some(Names { encoded, plain }) = &self.names else {
            return false;
        };
        let wanted = filename.sanitized();
        let is_wanted =
            |name: &Cow<str>| dashed(name, |it| KEPT_BY_OLD_RAILS.contains(&it)) == wanted;
        let keeps_extension = |fallback: &Cow<str>| {
            if *fallback == wanted {
                return true;
            }
            let found = extension(&percent_decode_str(fallback).decode_utf8_lossy());
            found == extension(&wanted) || found == extension(&transliterate(&wanted))
        };
        match encoded {
            Some(name) => is_wanted(name) && plain.iter().all(keeps_extension),
            None => plain.iter().any(is_wanted),
        }
    }
}

/// The name that a malformed header seems to give, such as `a b.pdf` in `inline; filename=a b.pdf`.
fn likely_name(header: &str) -> Option<String> {
    let lower_case = header.to_ascii_lowercase();
    let after = |name: &str| skip(&header[lower_case.find(name)? + name.len()..], '=');
    let parsed = (after("filename*").and_then(encoded_value))
        .or_else(|| quoted_value(after("filename")?.strip_prefix('"')?));
    let bare = || {
        Some(
            after("filename")?
                .split(';')
                .next()?
                .trim_matches([' ', '"'])
                .to_owned(),
        )
    };
    parsed.map(|(name, _)| name.into_owned()).or_else(bare)
}

/// A name's extension in lower case, if it is all letters and digits. `Dr. Müller` has none.
fn extension(name: &str) -> Option<String> {
    let (_, ending) = name.trim_end_matches(['.', ' ']).rsplit_once('.')?;
    let is_plain = ending.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_plain.then(|| ending.to_ascii_lowercase())
}

/// The file names among the parameters. `None` if any parameter is malformed or repeated.
fn names(mut rest: &str) -> Option<Names<'_>> {
    let (mut names, mut others) = (Names::default(), BTreeSet::new());
    while !rest.is_empty() {
        let (name, after_name) = split_token(skip(rest, ';')?);
        let value;
        (value, rest) = match skip(after_name, '=')? {
            text if name.ends_with('*') => encoded_value(text)?,
            text if text.starts_with('"') => quoted_value(&text[1..])?,
            text => match split_token(text) {
                ("", _) => return None,
                (token, rest) => (token.into(), rest),
            },
        };
        let is_sound = if name.eq_ignore_ascii_case("filename") {
            names.plain.replace(value).is_none()
        } else if name.eq_ignore_ascii_case("filename*") {
            names.encoded.replace(value).is_none()
        } else {
            let name = name.to_ascii_lowercase();
            // Some browsers take the name from `filename*0` and its like, and others do not.
            !name.is_empty() && !name.starts_with("filename*") && others.insert(name)
        };
        is_sound.then_some(())?;
    }
    Some(names)
}

/// The text after a separator and the spaces around it. `None` if the separator is not next.
fn skip(text: &str, separator: char) -> Option<&str> {
    let rest = text.trim_start_matches(SPACE).strip_prefix(separator)?;
    Some(rest.trim_start_matches(SPACE))
}

fn split_token(text: &str) -> (&str, &str) {
    let end = text.find(|character| !is_token_char(character));
    text.split_at(end.unwrap_or(text.len()))
}

/// Parses a quoted string from just after its opening quote. Returns its value and the rest.
fn quoted_value(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let is_forbidden = |character: char| character.is_ascii_control() && character != '\t';
    // Up to the first escape, the value is the text itself.
    let (plain, rest) =
        text.split_at(text.find(|it| matches!(it, '"' | '\\') || is_forbidden(it))?);
    let (mut value, mut characters) = (Cow::from(plain), rest.chars());
    loop {
        let character = match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => characters.next()?,
            character => character,
        };
        if is_forbidden(character) {
            return None;
        }
        value.to_mut().push(character);
    }
}

/// Parses a value such as `UTF-8''r%C3%A9sum%C3%A9.doc`, and returns it with the rest:
/// <https://www.rfc-editor.org/rfc/rfc5987#section-3.2.1>.
fn encoded_value(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let (token, rest) = split_token(text);
    let (charset, after_charset) = token.split_once('\'')?;
    let (_language, escaped) = after_charset.split_once('\'')?;
    let is_escape = |text: &str| text.bytes().take_while(u8::is_ascii_hexdigit).count() >= 2;
    if escaped.contains(['*', '\'']) || !escaped.split('%').skip(1).all(is_escape) {
        return None;
    }
    let bytes = percent_decode_str(escaped);
    let value = if charset.eq_ignore_ascii_case("utf-8") {
        bytes.decode_utf8().ok()?
    } else {
        (charset.eq_ignore_ascii_case("iso-8859-1")).then(|| bytes.map(char::from).collect())?
    };
    Some((value, rest))
}
