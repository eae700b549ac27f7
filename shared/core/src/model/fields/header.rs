//! Merges `disposition` and `cache_control`, where a null removes what an earlier change set.

use super::timestamped::{Timestamped, keep_newest};
use crate::model::edit::Edit;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The state of an optional header, after the newest change that mentioned it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeaderState<T> {
    /// The object should have this value.
    Set(T),
    /// It was set, and then the blob was deleted. The object keeps it until a null removes it.
    #[serde(rename = "voided")]
    SetBeforeDelete,
    /// A change gave it as null.
    Null(Removal),
}

/// The progress of a null header's removal from the object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Removal {
    /// No earlier change set the header, so if the object has one it is someone else's, and stays.
    Unneeded,
    /// The next sync removes it.
    Pending,
    /// A sync has removed it, and it is not removed again.
    Done,
}

impl<T: Clone> HeaderState<T> {
    /// The state that one change gives the header, or `None` if the change leaves it out.
    pub fn from_edit(edit: &Edit<T>, at: Timestamp) -> Option<Timestamped<Self>> {
        let header = match edit {
            Edit::Keep => return None,
            Edit::Clear => Self::Null(Removal::Unneeded),
            Edit::Set(value) => Self::Set(value.clone()),
        };
        Some(Timestamped::new(header, at))
    }
}

/// Keeps the newer state. If that is a null and the older one set the header, a removal is pending.
pub fn merge<T>(
    field: &mut Option<Timestamped<HeaderState<T>>>,
    other: Option<Timestamped<HeaderState<T>>>,
) {
    let needed = match keep_newest(field, other) {
        None => return,
        Some(HeaderState::Set(_) | HeaderState::SetBeforeDelete) => Removal::Pending,
        Some(HeaderState::Null(removal)) => removal,
    };
    if let Some(HeaderState::Null(removal)) = field.as_mut().map(|stamped| &mut stamped.value) {
        *removal = needed.max(*removal);
    }
}

/// Applies a delete: drops a value that is not newer than it, but remembers that there was one.
pub fn apply_delete<T>(field: &mut Option<Timestamped<HeaderState<T>>>, deleted_at: Timestamp) {
    if let Some(stamped) = field
        && stamped.at <= deleted_at
        && matches!(stamped.value, HeaderState::Set(_))
    {
        stamped.value = HeaderState::SetBeforeDelete;
    }
}

/// Notes that a sync has carried out the pending removal, if there was one.
pub fn mark_removed<T>(field: &mut Option<Timestamped<HeaderState<T>>>) {
    if let Some(stamped) = field
        && matches!(stamped.value, HeaderState::Null(Removal::Pending))
    {
        stamped.value = HeaderState::Null(Removal::Done);
    }
}

/// What the next sync must do to the object's header.
pub fn edit<T: Clone>(field: Option<&Timestamped<HeaderState<T>>>) -> Edit<T> {
    match field.map(|stamped| &stamped.value) {
        Some(HeaderState::Set(value)) => Edit::Set(value.clone()),
        Some(HeaderState::Null(Removal::Pending)) => Edit::Clear,
        _ => Edit::Keep,
    }
}
