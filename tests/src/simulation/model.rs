//! The reference model: the expected state of a blob and its object, given the changes sent.
//!
//! It applies the changes in the order that they were made, and uses no production code.

use super::oracle::History;
use crate::gcs::model::Fields;
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

/// The custom keys that changes name.
pub const KEYS: [&str; 3] = ["a", "b", "c"];

/// A blob after all its changes.
#[derive(Debug, Default)]
pub struct Model {
    /// The current values, under their names in a change. Empty while the blob is deleted.
    fields: Map<String, Value>,
    /// The type that `serving` was given with.
    judged_type: Value,
    /// Headers and custom keys that a change set or nulled, and that must now be off the object.
    removed: BTreeSet<String>,
    /// Headers and custom keys that were set before a delete. The object may or may not have them.
    set_before_delete: BTreeSet<String>,
    /// Whether the latest custom metadata was malformed, in which case the blob must end `failed`.
    pub has_invalid_custom: bool,
}

impl Model {
    /// Applies `changes` in order, to a blob that does not exist yet.
    pub fn of(changes: &[Value]) -> Self {
        let mut model = Self::default();
        for change in changes {
            if change["op"] == "delete" {
                model.delete();
            } else {
                model.put(change);
            }
        }
        model
    }

    fn delete(&mut self) {
        let headers = ["disposition", "cache_control"].map(String::from);
        let headers = headers
            .into_iter()
            .filter(|it| self.fields.contains_key(it));
        self.set_before_delete
            .extend(headers.chain(self.custom().into_iter().map(|(key, _)| key)));
        self.fields.clear();
        self.has_invalid_custom = false;
    }

    fn put(&mut self, change: &Value) {
        for name in ["filename", "content_type", "serving"] {
            if let Some(value) = change.get(name) {
                self.fields.insert(name.into(), value.clone());
            }
        }
        if change.get("serving").is_some() {
            self.judged_type = change["content_type"].clone();
        }
        for name in ["disposition", "cache_control"] {
            if let Some(value) = change.get(name) {
                let old = self.fields.remove(name);
                self.note(name, old.is_some(), !value.is_null());
                self.fields
                    .extend((!value.is_null()).then(|| (name.into(), value.clone())));
            }
        }
        if change["keep_custom"] == true {
            return;
        }
        let custom = &change["metadata"]["custom"];
        self.has_invalid_custom = custom.is_string();
        if self.has_invalid_custom {
            return;
        }
        let (old, mut new) = (self.custom(), Map::new());
        for key in KEYS {
            let is_null = custom.get(key).is_some_and(Value::is_null);
            self.note(
                key,
                old.contains_key(key) || is_null,
                custom[key].is_string(),
            );
            new.extend(
                custom[key]
                    .is_string()
                    .then(|| (key.into(), custom[key].clone())),
            );
        }
        self.fields.insert("custom".into(), new.into());
    }

    fn note(&mut self, name: &str, was_ours: bool, is_set: bool) {
        let was_set_before_delete = self.set_before_delete.remove(name);
        if is_set {
            self.removed.remove(name);
        } else if was_ours || was_set_before_delete {
            self.removed.insert(name.into());
        }
    }

    /// Whether the last change was a delete, or there has been none.
    pub fn is_deleted(&self) -> bool {
        self.fields.is_empty()
    }

    fn field(&self, name: &str) -> &Value {
        self.fields.get(name).unwrap_or(&Value::Null)
    }

    fn custom(&self) -> Map<String, Value> {
        self.field("custom")
            .as_object()
            .cloned()
            .unwrap_or_default()
    }

    /// The members that the blob's status must have.
    pub fn status(&self) -> Value {
        let is_judged = self.judged_type == *self.field("content_type");
        json!({
            "filename": self.field("filename"),
            "content_type": self.field("content_type"),
            "serving": is_judged.then(|| self.field("serving")),
            "disposition": self.field("disposition"),
            "cache_control": self.field("cache_control"),
            "metadata": {"custom": self.custom()},
        })
    }

    /// Names the first field of `object` that is wrong.
    pub fn wrong_field(&self, object: &Fields, history: &History) -> Option<&'static str> {
        let (changes, (upload, since)) = (&history.changes, &history.upload);
        let since = *since;
        let status = self.status();
        if let Some(field) = first_mismatch(&status, object) {
            return Some(field);
        }
        // A field with no current value must be absent, or as the upload or a deleted blob left it.
        // A removal that was synced before the upload is not repeated.
        let allows =
            |name: &str, held: Option<&str>, uploaded: Option<&str>, is_named_again: bool| {
                if self.removed.contains(name) {
                    held.is_none() || (held == uploaded && since > 0 && !is_named_again)
                } else {
                    held == uploaded || self.set_before_delete.contains(name)
                }
            };
        let names_again = |key: &str| {
            changes[since..].iter().any(|change| {
                let value = change["metadata"]["custom"].get(key);
                value.is_some_and(|value| value.is_string() || change["force"] == true)
            })
        };
        let is_key_right = |key: &str| {
            let [held, uploaded] =
                [object, upload].map(|it| it.metadata.get(key).map(String::as_str));
            self.custom().contains_key(key) || allows(key, held, uploaded, names_again(key))
        };
        if !KEYS.into_iter().all(is_key_right) {
            return Some("a custom key");
        }
        let [held, uploaded] = [object, upload].map(|it| it.cache_control.as_deref());
        if status["cache_control"].is_null() && !allows("cache_control", held, uploaded, false) {
            return Some("cacheControl");
        }
        // A download forced by the content type replaces the uploaded header, and is removed once
        // the type no longer forces it.
        let is_chosen = upload
            .content_type
            .as_deref()
            .is_none_or(|it| it == "image/png");
        let uploaded = kind(upload).filter(|kind| is_chosen || *kind == "inline");
        let was_forced = changes
            .iter()
            .any(|it| it["op"] != "delete" && serving(it) != "inline");
        let is_right = serving(&status) != "inline"
            || status["disposition"].is_string()
            || allows("disposition", kind(object), uploaded, false)
            || (was_forced && history.was_forced && kind(object).is_none());
        (!is_right).then_some("kind of contentDisposition")
    }
}

/// Names the first value of a blob's status that `object` does not hold.
pub fn first_mismatch(status: &Value, object: &Fields) -> Option<&'static str> {
    let content_type = match serving(status) {
        "binary" => Some("application/octet-stream"),
        _ => status["content_type"].as_str(),
    };
    let wanted_kind = match serving(status) {
        "inline" => status["disposition"].as_str().or(kind(object)),
        _ => Some("attachment"),
    };
    let name = status["filename"].as_str().unwrap_or_default();
    let cache_control = status["cache_control"].as_str();
    let is_held = |key: &str| {
        let wanted = status["metadata"]["custom"][key].as_str();
        wanted.is_none() || wanted == object.metadata.get(key).map(String::as_str)
    };
    if object.content_type.as_deref() != content_type {
        Some("contentType")
    } else if object.content_disposition != wanted_kind.map(|kind| header(kind, name)) {
        Some("contentDisposition")
    } else if cache_control.is_some() && cache_control != object.cache_control.as_deref() {
        Some("cacheControl")
    } else if !KEYS.into_iter().all(is_held) {
        Some("a custom value")
    } else {
        None
    }
}

/// The `Content-Disposition` that Rails writes for a plain ASCII file name.
pub fn header(kind: &str, name: &str) -> String {
    format!("{kind}; filename=\"{name}\"; filename*=UTF-8''{name}")
}

/// The type of the object's `Content-Disposition`, such as `inline` or `attachment`.
pub fn kind(object: &Fields) -> Option<&str> {
    object.content_disposition.as_deref()?.split(';').next()
}

/// How the blob in a change or a status must be served.
fn serving(blob: &Value) -> &'static str {
    match (blob["content_type"].as_str(), blob["serving"].as_str()) {
        (Some("text/html") | None, _) | (_, Some("binary")) => "binary",
        (Some("application/zip"), _) | (_, Some("download")) => "download",
        _ => "inline",
    }
}
