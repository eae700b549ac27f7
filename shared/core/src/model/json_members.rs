//! Iterates over a JSON object's members without building a map, so ignored members cost no memory.

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::fmt;

/// Why [`for_each_member`] ended early.
pub enum WalkError<E> {
    /// The text does not begin as an object.
    NotAnObject,
    /// The text is not JSON, or a name holds half of a surrogate pair, which is JSON but not text.
    Malformed(serde_json::Error),
    /// The callback returned this error.
    Stopped(E),
}

/// Calls `visit` with each member's name and raw value, in order, until it fails.
pub fn for_each_member<'a, E>(
    json: &'a str,
    mut visit: impl FnMut(Cow<'a, str>, &'a RawValue) -> Result<(), E>,
) -> Result<(), WalkError<E>> {
    if !json.trim_ascii_start().starts_with('{') {
        return Err(WalkError::NotAnObject);
    }
    let mut stopped = None;
    let visitor = Walker(|name, value| {
        stopped = visit(name, value).err();
        stopped.is_none()
    });
    let mut parser = serde_json::Deserializer::from_str(json);
    let walked = parser.deserialize_map(visitor).and_then(|()| parser.end());
    walked.map_err(|error| stopped.map_or(WalkError::Malformed(error), WalkError::Stopped))
}

/// Whether the value is JSON's `null`.
pub(super) fn is_null(json: &RawValue) -> bool {
    json.get() == "null"
}

/// A member's name, which is borrowed unless it has an escape.
#[derive(Deserialize)]
struct MemberName<'a>(#[serde(borrow)] Cow<'a, str>);

struct Walker<F>(F);

impl<'a, F: FnMut(Cow<'a, str>, &'a RawValue) -> bool> Visitor<'a> for Walker<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut members: M) -> Result<(), M::Error> {
        while let Some((MemberName(name), value)) = members.next_entry()? {
            if !(self.0)(name, value) {
                return Err(M::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}
