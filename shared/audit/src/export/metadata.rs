//! Finds the custom metadata in a row's `metadata`.

use super::cells::Cell;
use blobsync_core::model::json_members::for_each_member;
use serde_json::value::RawValue;

const STILL_ESCAPED: &str = "`metadata` is not a JSON object (if a spreadsheet has saved a \
    database's escaped text, file names have stray backslashes too: export it again as CSV)";

/// The JSON of the cell's `custom` member if it has one, or why the cell cannot be read. The reason
/// quotes nothing, since custom values may be private.
pub fn custom_of(cell: &Cell) -> Result<Option<&RawValue>, &'static str> {
    if cell.is_too_long {
        return Err("`metadata` is over 1 MiB");
    }
    let Some(bytes) = cell.non_null() else {
        return Ok(None);
    };
    let text = str::from_utf8(bytes).map_err(|_| "`metadata` is not UTF-8")?;
    let mut custom = None;
    let walked = for_each_member::<()>(text, |name, value| {
        if name == "custom" {
            custom = Some(value);
        }
        Ok(())
    });
    match walked {
        Ok(()) => Ok(custom),
        Err(_) if text.starts_with('{') && text.contains(r#"\\""#) => Err(STILL_ESCAPED),
        Err(_) => Err("`metadata` is not a JSON object"),
    }
}
