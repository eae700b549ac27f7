//! Picks a row's cells out of a JSON object.

use super::element::TOO_LONG;
use crate::export::cells::{Cell, Cells, Column};
use crate::export::file_kind::HOW_TO_EXPORT;
use blobsync_core::model::change::LossyText;
use blobsync_core::model::json_members::{WalkError, for_each_member};

/// Why some text is not a row.
pub enum JsonError {
    /// It is not JSON, though it might be once a database's escapes are undone.
    Syntax(String),
    /// Anything else.
    Other(String),
}

/// Fills `cells` from the text of a row.
pub fn parse(json: &[u8], cells: &mut Cells) -> Result<(), JsonError> {
    cells.clear();
    let json = str::from_utf8(json).map_err(|_| JsonError::Other("the row is not UTF-8".into()))?;
    let (mut problem, mut has_nested_value) = (None, false);
    let walked = for_each_member::<()>(json, |name, value| {
        has_nested_value |= value.get().starts_with(['[', '{']);
        if let Some(column) = Column::named(name.as_bytes())
            && problem.is_none()
            && let Err(rule) = fill(&mut cells[column], column, value.get())
        {
            problem = Some(format!("`{}` {rule}", column.name()));
        }
        Ok(())
    });
    walked.map_err(|error| {
        let WalkError::Malformed(error) = error else {
            return JsonError::Syntax("the row is not a JSON object".into());
        };
        // The error's position is dropped: it counts from the start of the row, not of the file.
        let message = error.to_string();
        let (cause, _) = message.rsplit_once(" at line ").unwrap_or((&message, ""));
        JsonError::Syntax(format!("the row is not JSON ({cause})"))
    })?;
    // Some tools leave out each null member, so only those that are never null are required.
    let absent = [Column::Key, Column::Filename].map(|it| !cells[it].is_present);
    let problem = problem.or_else(|| match absent {
        [true, true] if has_nested_value => Some(format!(
            "the object has no `key`, and may be a wrapper with the rows nested inside it. \
             {HOW_TO_EXPORT}"
        )),
        [true, _] => Some("the row has no `key`".into()),
        [_, true] => Some("the row has no `filename`".into()),
        _ => None,
    });
    problem.map_or(Ok(()), |problem| Err(JsonError::Other(problem)))
}

fn fill(cell: &mut Cell, column: Column, value: &str) -> Result<(), &'static str> {
    if std::mem::replace(&mut cell.is_present, true) {
        return Err("is given twice");
    }
    let is_uploaders_text = matches!(column, Column::Filename | Column::ContentType);
    match value.as_bytes() {
        _ if value == TOO_LONG => cell.is_too_long = true,
        b"null" if column != Column::Filename => {}
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => cell.push(text),
        [b'"', ..] => match serde_json::from_str::<String>(value) {
            Ok(text) => cell.push(text.as_bytes()),
            Err(_) if is_uploaders_text => {
                let LossyText(text) = serde_json::from_str(value).map_err(|_| "must be text")?;
                cell.push(text.as_bytes());
            }
            // Still in its quotes, it is unreadable metadata, which does not make the row bad.
            Err(_) if column == Column::Metadata => cell.push(value.as_bytes()),
            Err(_) => return Err("holds a lone surrogate, which is not valid Unicode"),
        },
        json if column == Column::Metadata => cell.push(json),
        _ => return Err("must be a string"),
    }
    Ok(())
}
