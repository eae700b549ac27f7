//! Turns the cells of a row, from any format, into a valid change.

use super::cells::{Cells, Column};
use super::fields::RowFields;
use super::{ExportOptions, metadata, time};
use blobsync_core::model::blob::ObjectKey;
use blobsync_core::model::change::{Put, RawPut, Refusal, check_changed_at};
use blobsync_core::model::custom_metadata::CustomMetadata;
use blobsync_core::model::edit::Edit;
use blobsync_core::model::policy::CacheControl;
use jiff::Timestamp;
use serde_json::value::RawValue;

/// Stands for metadata that cannot be used. It is invalid as `custom`, so the change still sets the
/// headers, and leaves the recorded custom keys alone.
const INVALID_CUSTOM: &RawValue = RawValue::FALSE;
/// Invalid custom metadata up to this length is kept, so that the blob's status names its fault.
const MAX_INVALID_BYTES: usize = 16 * 1024;

/// A valid row of an export.
pub struct Row {
    /// Its bucket, as an index of [`Scope::buckets`](crate::scope::Scope::buckets).
    pub bucket: usize,
    /// Its object's name.
    pub key: ObjectKey,
    /// Its [`RowFields`], packed for a temporary file.
    pub(crate) fields: Vec<u8>,
    /// Whether it has a `changed_at`, of its own or from `--as-of`.
    pub(super) has_time: bool,
    /// Why its custom metadata will be ignored, if it will.
    pub(super) custom_fault: Option<String>,
}

impl Row {
    /// Validates the cells as the API would a change, or says what is wrong with them.
    pub(super) fn new(
        bucket: usize,
        cells: &Cells,
        options: &ExportOptions,
    ) -> Result<Self, String> {
        let key = cells.text(Column::Key)?;
        if is_rounded_number(key) {
            return Err(format!(
                "the key {key} is a number as a spreadsheet rounds it. Open the column as text"
            ));
        }
        let message = |refusal: Refusal| refusal.message;
        let changed_at = (cells.non_null(Column::ChangedAt)?).map(time::parse_changed_at);
        let changed_at = changed_at.transpose()?.or(options.as_of);
        let custom = metadata::custom_of(&cells[Column::Metadata]);
        let custom_json = custom.map_or(INVALID_CUSTOM, |it| it.unwrap_or(RawValue::NULL));
        let word = |column| {
            cells
                .non_null(column)
                .map(|it| it.map(str::to_ascii_lowercase))
        };
        let (serving, disposition) = (word(Column::Serving)?, word(Column::Disposition)?);
        let raw = RawPut {
            filename: cells.text(Column::Filename)?,
            content_type: cells.non_null(Column::ContentType)?,
            serving: serving.as_deref(),
            custom: (cells[Column::Metadata].is_present)
                .then(|| CustomMetadata::parse(custom_json)),
            disposition: disposition.as_deref().map_or(Edit::Keep, Edit::Set),
            cache_control: (cells.non_null(Column::CacheControl)?)
                .or(options.cache_control.as_ref().map(CacheControl::as_str))
                .map_or(Edit::Keep, Edit::Set),
        };
        let key = ObjectKey::try_from(key.to_owned());
        let key = key.map_err(|problem| message(Refusal::of("key", problem)))?;
        let put = Put::try_from(raw).map_err(message)?;
        if let Some(time) = changed_at {
            check_changed_at(time, Timestamp::now()).map_err(message)?;
        }

        let fault = put.custom.as_ref().and_then(|it| it.as_ref().err());
        let is_short = custom_json.get().len() <= MAX_INVALID_BYTES;
        Ok(Self {
            bucket,
            key,
            has_time: changed_at.is_some(),
            custom_fault: (custom.err().map(str::to_owned)).or(fault.map(ToString::to_string)),
            fields: RowFields::pack(
                put,
                if is_short {
                    custom_json
                } else {
                    INVALID_CUSTOM
                },
                changed_at,
            ),
        })
    }

    /// The row as a change, which lacks only what [`bulk_change`](crate::finding::bulk_change)
    /// adds.
    pub fn document(&self) -> String {
        RowFields::unpack(&self.fields).into_json(self.key.as_str())
    }
}

/// Whether a spreadsheet has turned the key into a number, such as `1.234E+25` for
/// `00123400000000000000000000e5`.
fn is_rounded_number(key: &str) -> bool {
    key.contains("E+") && key.replace(',', ".").parse::<f64>().is_ok()
}
