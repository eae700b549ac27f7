//! Judges one object, with or without its row.

use crate::export::RowFields;
use crate::fields::old_and_new;
use crate::finding::{Finding, Kind};
use blobsync_core::model::object::{Patch, StoredObject};
use blobsync_core::model::policy::{Desired, ObjectPolicy, Unrecorded};
use blobsync_core::model::services::Service;
use jiff::Timestamp;
use serde_json::value::RawValue;
use std::time::Duration;

/// How long an object without a type counts as a direct upload that is still to be attached.
const UPLOAD_TIME: Duration = Duration::from_hours(1);

/// What an export says of one blob.
pub struct ExportedBlob<'a> {
    /// What its row asks for.
    pub desired: Desired,
    /// When it was exported, if that is known.
    pub as_of: Option<Timestamp>,
    /// Its packed [`RowFields`].
    pub row: &'a [u8],
}

/// The result of judging one object.
pub enum Judgement {
    Matches,
    Differs(Box<Finding>),
    /// It is unsafe and has no row, but a rule says to ignore it.
    Ignored,
}

/// Everything that one object is judged by.
pub struct Judge<'a> {
    /// The policy for this object.
    pub policy: ObjectPolicy<'a>,
    /// The service whose bucket holds it.
    pub service: &'a Service,
    /// Its name.
    pub key: &'a str,
    /// When the audit began.
    pub now: Timestamp,
}

impl Judge<'_> {
    /// Judges an object by its own headers, and by the rules.
    pub fn without_row(&self, object: &StoredObject) -> Judgement {
        let metadata = &object.metadata;
        if self.policy.unrecorded() == Some(Unrecorded::Ignore) && self.policy.is_unsafe(metadata) {
            return Judgement::Ignored;
        }
        let patch = self.policy.planned_patch(None, metadata, false);
        if !patch.changes(metadata) {
            return Judgement::Matches;
        }
        let as_of = object.updated.unwrap_or(self.now);
        Judgement::Differs(Box::new(self.finding(object, &patch, as_of)))
    }

    /// Compares an object with its row. `None` is an object that does not exist.
    pub fn with_row(&self, object: Option<&StoredObject>, blob: &ExportedBlob) -> Judgement {
        let missing = StoredObject::default();
        let (is_missing, object) = (object.is_none(), object.unwrap_or(&missing));
        let mut patch = (self.policy).planned_patch(Some(&blob.desired), &object.metadata, false);
        if !patch.changes(&object.metadata) {
            return Judgement::Matches;
        }
        let changed_since_export = blob.as_of.is_some_and(|it| object.was_written_after(it));
        if changed_since_export && self.policy.is_unsafe(&object.metadata) {
            if self.policy.unrecorded() == Some(Unrecorded::Ignore) {
                return Judgement::Ignored;
            }
            patch = self.policy.guard(&object.metadata);
        }
        let mut finding = Finding {
            changed_since_export,
            ..self.finding(object, &patch, blob.as_of.unwrap_or(self.now))
        };
        if !changed_since_export {
            let row = RawValue::from_string(RowFields::unpack(blob.row).into_json(self.key));
            finding.row = Some(row.expect("it was written as JSON"));
        }
        if is_missing {
            finding.kind = Kind::Missing;
        }
        Judgement::Differs(Box::new(finding))
    }

    fn finding(&self, object: &StoredObject, patch: &Patch, as_of: Timestamp) -> Finding {
        let (old, new) = old_and_new(patch, &object.metadata);
        let is_unsafe = self.policy.is_unsafe(&object.metadata);
        Finding {
            kind: if is_unsafe { Kind::Unsafe } else { Kind::Drift },
            service_name: self.service.name.clone(),
            bucket: self.service.bucket.clone(),
            key: self.key.to_owned(),
            generation: object.version.generation,
            metageneration: object.version.metageneration,
            old,
            new,
            as_of,
            row: None,
            changed_since_export: false,
            is_uploading: object.metadata.declared_type().is_none()
                && object.created > Some(self.now - UPLOAD_TIME),
        }
    }
}
