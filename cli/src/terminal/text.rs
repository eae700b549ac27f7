//! Formats text for the terminal. Uploaders choose keys and file names, so whatever could control a
//! terminal or disguise a line is escaped.

use serde::Serialize;

/// Control characters, line separators, and the marks that change the direction of text.
fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            escaped.push_str(&spell(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// The text with each unprintable character escaped, as in `\u{1b}`.
pub fn printable(text: &str) -> String {
    escape(text, |character| character.escape_default().to_string())
}

/// Serializes a document with every unprintable character escaped. JSON itself escapes only the
/// first 32 control characters.
pub fn json(document: &impl Serialize) -> serde_json::Result<String> {
    let spell = |character| format!("\\u{:04x}", u32::from(character));
    Ok(escape(&serde_json::to_string(document)?, spell))
}

/// The word that the API uses for a state, a cause or an outcome.
pub fn name(value: impl Serialize) -> String {
    let value = serde_json::json!(value);
    value.as_str().unwrap_or_default().to_owned()
}

/// A number with thousands separators, such as `2,500`.
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// A number with its noun, such as `1 row` or `2,500 rows`.
pub fn count(number: u64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", grouped(number))
}
