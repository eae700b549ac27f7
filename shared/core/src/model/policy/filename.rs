//! File names, sanitized and transliterated as Active Storage does it.

use serde::{Deserialize, Serialize};
use std::borrow::Cow;

const MAX_CHARACTERS: usize = 255;

/// The ASCII letter for each of U+00C0 to U+017F, or `?`. Those that need two are in `push_ascii`.
const LATIN_LETTERS: &[u8; 192] = b"\
    AAAAAA?CEEEEIIIIDNOOOOOxOUUUUY??aaaaaa?ceeeeiiiidnooooo?ouuuuy?y\
    AaAaAaCcCcCcCcDdDdEeEeEeEeEeGgGgGgGgHhHhIiIiIiIiIi??JjKkkLlLlLlL\
    lLlNnNnNn???OoOoOo??RrRrRrSsSsSsSsTtTtTtUuUuUuUuUuUuWwYyYZzZzZz?";

/// A file's name as its uploader gave it, truncated to fit in a header.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filename(String);

impl Filename {
    /// Truncates a name of over 255 characters, and keeps its extension.
    pub fn new(text: &str) -> Self {
        let too_long =
            |name: &str| name.len() > MAX_CHARACTERS && name.chars().nth(MAX_CHARACTERS).is_some();
        if !too_long(text) {
            return Self(text.to_owned());
        }
        let name = strip(text);
        let extension = name.rfind('.').map(|dot| &name[dot..]);
        let extension = extension.filter(|text| !too_long(text)).unwrap_or_default();
        let stem = name[..name.len() - extension.len()].chars();
        let stem_length = MAX_CHARACTERS - extension.chars().count();
        Self(stem.take(stem_length).chain(extension.chars()).collect())
    }

    /// The name, not yet sanitized for a header.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name trimmed, with a dash for each unsafe character.
    pub(super) fn sanitized(&self) -> Cow<'_, str> {
        dashed(strip(&self.0), is_unsafe)
    }
}

/// The name with a dash for each character that `is_replaced`.
pub(super) fn dashed(name: &str, is_replaced: impl Fn(char) -> bool) -> Cow<'_, str> {
    if name.contains(&is_replaced) {
        name.replace(is_replaced, "-").into()
    } else {
        name.into()
    }
}

/// Whether Active Storage replaces this character with a dash.
fn is_unsafe(character: char) -> bool {
    matches!(
        character,
        '%' | '$' | '|' | ':' | ';' | '/' | '<' | '>' | '?' | '*' | '"' | '\\'
    ) || matches!(character, '\u{202E}' | '\t' | '\r' | '\n' | '\0')
}

/// Removes what Ruby's `String#strip` removes.
fn strip(name: &str) -> &str {
    name.trim_matches(['\0', '\t', '\n', '\x0B', '\x0C', '\r', ' '])
}

/// The ASCII fallback for a name: accents are dropped, and other characters become `?`.
pub(super) fn transliterate(name: &str) -> String {
    let mut ascii = String::with_capacity(name.len());
    for character in name.chars() {
        push_ascii(&mut ascii, character);
    }
    ascii
}

fn push_ascii(ascii: &mut String, character: char) {
    let pair = match character {
        '\0'..='\x7F' => return ascii.push(character),
        'Æ' => "AE",
        'æ' => "ae",
        'Þ' => "Th",
        'þ' => "th",
        'ẞ' => "SS",
        'ß' => "ss",
        'Ĳ' => "IJ",
        'ĳ' => "ij",
        'ŉ' => "'n",
        'Ŋ' => "NG",
        'ŋ' => "ng",
        'Œ' => "OE",
        'œ' => "oe",
        'À'..='ſ' => return ascii.push(LATIN_LETTERS[character as usize - 'À' as usize].into()),
        _ => "?",
    };
    ascii.push_str(pair);
}
