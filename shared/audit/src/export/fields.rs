//! The validated fields of a row: in a temporary file, and as the JSON that the API takes.

use crate::packing::PackedTime;
use blobsync_core::model::change::{CustomFault, Put};
use blobsync_core::model::custom_metadata::CustomMetadata;
use blobsync_core::model::edit::Edit;
use blobsync_core::model::policy::{Disposition, Filename, Serving};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// A row's [`Put`] and its time. A row clears no header.
#[derive(Serialize, Deserialize)]
pub(crate) struct RowFields<'a> {
    filename: Filename,
    content_type: Option<String>,
    serving: Option<Serving>,
    /// A fault comes with JSON in which the API will find it again.
    #[serde(borrow)]
    custom: Option<Result<CustomMetadata, (CustomFault, &'a str)>>,
    disposition: Option<Disposition>,
    cache_control: Option<String>,
    changed_at: Option<PackedTime>,
}

/// The same as JSON.
#[derive(Serialize)]
struct ChangeJson<'a> {
    key: &'a str,
    filename: Filename,
    content_type: Option<String>,
    metadata: Option<Metadata<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    keep_custom: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    serving: Option<Serving>,
    #[serde(skip_serializing_if = "Option::is_none")]
    disposition: Option<Disposition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changed_at: Option<Timestamp>,
}

/// The only part of a blob's metadata that reaches its object.
#[derive(Serialize)]
#[serde(untagged)]
enum Metadata<'a> {
    Valid { custom: CustomMetadata },
    Invalid { custom: &'a RawValue },
}

impl<'a> RowFields<'a> {
    /// Packs a put. `invalid_custom` is kept only if the put's custom metadata has a fault.
    pub(super) fn pack(
        put: Put,
        invalid_custom: &RawValue,
        changed_at: Option<Timestamp>,
    ) -> Vec<u8> {
        let with_json = |fault| (fault, invalid_custom.get());
        let fields = RowFields {
            filename: put.filename,
            content_type: put.content_type,
            serving: put.serving,
            custom: put.custom.map(|custom| custom.map_err(with_json)),
            disposition: put.disposition.value().copied(),
            cache_control: put.cache_control.value().cloned(),
            changed_at: changed_at.map(PackedTime),
        };
        postcard::to_extend(&fields, Vec::with_capacity(256)).expect("a put is plain data")
    }

    /// Reads what [`Self::pack`] wrote.
    pub fn unpack(bytes: &'a [u8]) -> Self {
        postcard::from_bytes(bytes).expect("this process packed it")
    }

    /// The row's own time, or else the export's.
    pub fn changed_at(&self) -> Option<Timestamp> {
        self.changed_at.map(|it| it.0)
    }

    /// The row as a put.
    pub fn into_put(self) -> Put {
        Put {
            filename: self.filename,
            content_type: self.content_type,
            serving: self.serving,
            custom: self.custom.map(|custom| custom.map_err(|(fault, _)| fault)),
            disposition: self.disposition.map_or(Edit::Keep, Edit::Set),
            cache_control: self.cache_control.map_or(Edit::Keep, Edit::Set),
        }
    }

    /// The change as JSON on one line, as a plan needs it.
    pub fn into_json(self, key: &str) -> String {
        let document = ChangeJson {
            key,
            keep_custom: self.custom.is_none(),
            changed_at: self.changed_at(),
            metadata: self.custom.and_then(|custom| match custom {
                Ok(custom) => (!custom.is_empty()).then_some(Metadata::Valid { custom }),
                Err((_, json)) => Some(Metadata::Invalid {
                    custom: serde_json::from_str(json).expect("it was read as JSON"),
                }),
            }),
            filename: self.filename,
            content_type: self.content_type,
            serving: self.serving,
            disposition: self.disposition,
            cache_control: self.cache_control,
        };
        let json = serde_json::to_string(&document).expect("a change is plain data");
        // Pretty-printed metadata has these, and only as white space.
        json.replace(['\n', '\r'], "")
    }
}
