//! A last-writer-wins register.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A field's value, with the time of the change that set it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timestamped<T> {
    /// The value.
    pub value: T,
    /// The change's `changed_at`.
    pub at: Timestamp,
}

impl<T> Timestamped<T> {
    /// A value that was set at this time.
    pub fn new(value: T, at: Timestamp) -> Self {
        Self { value, at }
    }
}

/// Leaves the newer of the two in `field`, and returns the older value. `other` wins a tie.
pub fn keep_newest<T>(
    field: &mut Option<Timestamped<T>>,
    other: Option<Timestamped<T>>,
) -> Option<T> {
    let other = other?;
    match field {
        Some(current) if current.at > other.at => Some(other.value),
        _ => field.replace(other).map(|loser| loser.value),
    }
}
