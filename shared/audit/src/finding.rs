//! Findings: how an object differs from what the policy says it should hold.

use crate::fields::{self, FieldValues, SAFETY_HEADERS};
use blobsync_core::model::blob::ServiceName;
use blobsync_core::model::change::Origin;
use blobsync_core::model::object::ObjectMetadata;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use std::ops::Not;

/// The kind of a finding, the most serious first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A browser could run the object.
    Unsafe,
    /// The object is safe, but a managed field differs from its row or from a rule.
    Drift,
    /// The row has no object.
    Missing,
}

impl Kind {
    /// Every kind, in order.
    pub const ALL: [Self; 3] = [Self::Unsafe, Self::Drift, Self::Missing];
}

/// One object that is not as it should be, and the write that would repair it. As JSON it is a line
/// of a plan, so its members are a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    /// How serious it is.
    pub kind: Kind,
    /// The service whose bucket holds the object.
    pub service_name: ServiceName,
    /// That bucket.
    pub bucket: String,
    /// The object's name.
    pub key: String,
    /// The generation that was listed. 0 for a missing object.
    pub generation: u64,
    /// The metageneration that was listed.
    pub metageneration: u64,
    /// What the object holds: its type, its disposition, and each other field that differs.
    pub old: FieldValues,
    /// What it should hold in the same fields.
    pub new: FieldValues,
    /// When `new` was known to be right. An object that is written later is not set to it.
    pub as_of: Timestamp,
    /// The row that `new` comes from, as a change without a service. `None` for a guard or a rule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row: Option<Box<RawValue>>,
    /// Whether the object was written after its row was exported, which makes the row unusable.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub changed_since_export: bool,
    /// Whether it looks like a direct upload that the application has yet to attach.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_uploading: bool,
}

/// A line of `blobsync audit --json`, which names only the fields that differ.
#[derive(Debug, Serialize)]
pub struct Difference<'a> {
    kind: Kind,
    service_name: &'a ServiceName,
    key: &'a str,
    /// The values that the object should have.
    pub expected: FieldValues,
    /// The object's values. `None` for a missing object.
    pub actual: Option<FieldValues>,
    #[serde(skip_serializing_if = "Not::not")]
    changed_since_export: bool,
}

impl Finding {
    /// Whether a plan repairs it.
    pub fn is_planned(&self) -> bool {
        match self.kind {
            Kind::Unsafe => !self.is_uploading,
            Kind::Drift => !self.is_uploading && !self.changed_since_export,
            Kind::Missing => false,
        }
    }

    /// Whether this field's new value is not its old one.
    pub(crate) fn differs(&self, field: &str) -> bool {
        self.old.get(field) != self.new.get(field)
    }

    /// What `object` holds in this finding's fields.
    pub(crate) fn held_by(&self, object: &ObjectMetadata) -> FieldValues {
        fields::read(object, self.old.keys())
    }

    /// What the object holds if only the type and the disposition were written.
    pub(crate) fn with_safety_headers(&self) -> FieldValues {
        let mut values = self.new.clone();
        values.retain(|name, _| SAFETY_HEADERS.contains(&name.as_str()));
        self.old.clone().into_iter().chain(values).collect()
    }

    /// The finding reduced to the fields that differ.
    pub fn difference(&self) -> Difference<'_> {
        let differing = |values: &FieldValues| {
            let mut values = values.clone();
            values.retain(|name, _| self.differs(name));
            values
        };
        Difference {
            kind: self.kind,
            service_name: &self.service_name,
            key: &self.key,
            expected: differing(&self.new),
            actual: (self.kind != Kind::Missing).then(|| differing(&self.old)),
            changed_since_export: self.changed_since_export,
        }
    }

    /// The change that tells a deployment of this repair. `service` is its name for the bucket.
    pub fn change(&self, service: &ServiceName, origin: Origin) -> String {
        let Some(row) = &self.row else {
            let check = json!({"op": "check", "key": self.key, "changed_at": self.as_of});
            return bulk_change(&check.to_string(), service, origin);
        };
        bulk_change(row.get(), service, origin)
    }
}

/// Makes a bulk change from a row's JSON object. It adds to the text, so that nothing in the row's
/// `metadata` is parsed and written again.
pub fn bulk_change(row: &str, service: &ServiceName, origin: Origin) -> String {
    let members = row.strip_prefix('{').unwrap_or(row);
    let origin = json!(origin);
    format!(r#"{{"service_name":"{service}","priority":"bulk","origin":{origin},{members}"#)
}
