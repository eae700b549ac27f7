//! Parses one change from JSON, and validates each of its fields.

use super::{
    Change, CustomFault, LossyText, Op, Origin, Priority, Put, RawPut, Refusal, check_changed_at,
};
use crate::model::blob::BlobId;
use crate::model::custom_metadata::CustomMetadata;
use crate::model::edit::Edit;
use crate::model::json_members::{WalkError, for_each_member, is_null};
use crate::model::services::Services;
use jiff::Timestamp;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// The fields of a change, which `docs/api.md` describes.
const FIELDS: [&str; 14] = [
    "op",
    "service_name",
    "key",
    "filename",
    "content_type",
    "serving",
    "metadata",
    "keep_custom",
    "disposition",
    "cache_control",
    "changed_at",
    "force",
    "priority",
    "origin",
];
/// The other fields of Rails's `blob.as_json`, which are dropped unread. The last two are
/// credentials.
const IGNORED_FIELDS: [&str; 6] = [
    "id",
    "byte_size",
    "checksum",
    "created_at",
    "signed_id",
    "attachable_sgid",
];

impl Change {
    /// Parses and validates one change. `now` is used to refuse a `changed_at` in the future.
    pub fn parse(json: &RawValue, services: &Services, now: Timestamp) -> Result<Self, Refusal> {
        let members = RawChange::of(json)?;
        let blob = BlobId::resolve(
            members.text("service_name")?.as_deref(),
            members.text("key")?,
            services,
        )?;
        let origin = members.origin()?;
        let is_planned = origin.is_planned();
        let op = match members.text("op")?.as_deref() {
            None | Some("put") => Op::Put(members.put()?),
            Some("delete") if origin == Origin::Application => Op::Delete,
            Some("delete") => return Err(Refusal::of("origin", "cannot be given in a delete")),
            Some("check") if is_planned => Op::Check,
            Some(_) => return Err(Refusal::of("op", "must be `put` or `delete`")),
        };
        let changed_at = members.changed_at(now)?;
        if changed_at.is_none() && origin != Origin::Application {
            return Err(Refusal::of("changed_at", "is required with `origin`"));
        }
        let priority = match members.text("priority")?.as_deref() {
            None | Some("live") => Priority::Live,
            Some("bulk") if changed_at.is_some() => Priority::Bulk,
            Some("bulk") => return Err(Refusal::of("changed_at", "is required in a bulk change")),
            Some(_) => return Err(Refusal::of("priority", "must be `live` or `bulk`")),
        };
        Ok(Self {
            blob,
            op,
            changed_at,
            force: members.flag("force")? || is_planned,
            priority,
            origin,
        })
    }
}

impl BlobId {
    /// Validates a caller's `service_name` and `key`, and gives the id that the blob's record is
    /// stored under. No `service_name` means the default service.
    pub fn resolve(
        service_name: Option<&str>,
        key: Option<String>,
        services: &Services,
    ) -> Result<Self, Refusal> {
        let key = key.ok_or_else(|| Refusal::of("key", "is required"))?;
        let key = key
            .try_into()
            .map_err(|problem| Refusal::of("key", problem))?;
        let service = services.find(service_name).ok_or_else(|| {
            let names: Vec<_> = services.all().iter().map(|it| it.name.as_str()).collect();
            let problem = format!("must be a configured service: {}", names.join(", "));
            Refusal::of("service_name", problem)
        })?;
        let service_name = services.record_name(service).clone();
        Ok(Self { service_name, key })
    }
}

/// The members of a change's JSON object, by name and not yet parsed.
struct RawChange<'a>(BTreeMap<&'static str, &'a RawValue>);

impl<'a> RawChange<'a> {
    fn of(json: &'a RawValue) -> Result<Self, Refusal> {
        let mut members = BTreeMap::new();
        let walked = for_each_member(json.get(), |name, value| {
            match FIELDS.into_iter().find(|field| *field == name) {
                Some(field) if members.insert(field, value).is_none() => Ok(()),
                Some(field) => Err(Refusal::of(field, "is given twice")),
                None if IGNORED_FIELDS.contains(&&*name) => Ok(()),
                None => Err(Refusal::of(&name, "is not a field of a change")),
            }
        });
        let message = match walked {
            Ok(()) => return Ok(Self(members)),
            Err(WalkError::Stopped(refusal)) => return Err(refusal),
            Err(WalkError::NotAnObject) => "a change must be a JSON object",
            Err(WalkError::Malformed(_)) => "a field's name holds a lone surrogate",
        };
        Err(Refusal {
            field: None,
            message: message.into(),
        })
    }

    /// The member's value, unless it is absent or null.
    fn non_null(&self, name: &str) -> Option<&'a RawValue> {
        self.0.get(name).copied().filter(|value| !is_null(value))
    }

    fn text(&self, name: &str) -> Result<Option<String>, Refusal> {
        let read = |value: &RawValue| {
            if !value.get().starts_with('"') {
                return Err(Refusal::of(name, "must be a string"));
            }
            serde_json::from_str(value.get()).map_err(|_| {
                Refusal::of(name, "holds a lone surrogate, which is not valid Unicode")
            })
        };
        self.non_null(name).map(read).transpose()
    }

    /// Like `text`, but replaces lone surrogates. For fields that an uploader chooses, who must not
    /// be able to get the change refused.
    fn lossy_text(&self, name: &str) -> Result<Option<String>, Refusal> {
        let read = |value: &RawValue| match serde_json::from_str(value.get()) {
            Ok(LossyText(text)) => Ok(text),
            Err(_) => Err(Refusal::of(name, "must be a string")),
        };
        self.non_null(name).map(read).transpose()
    }

    fn flag(&self, name: &str) -> Result<bool, Refusal> {
        match self.non_null(name).map(RawValue::get) {
            None | Some("false") => Ok(false),
            Some("true") => Ok(true),
            Some(_) => Err(Refusal::of(name, "must be true or false")),
        }
    }

    /// The edit that a field's `text` makes: absent keeps, null clears and a string sets.
    fn edit<'b>(&self, name: &str, text: Option<&'b str>) -> Edit<&'b str> {
        match text {
            Some(text) => Edit::Set(text),
            None if self.0.contains_key(name) => Edit::Clear,
            None => Edit::Keep,
        }
    }

    fn origin(&self) -> Result<Origin, Refusal> {
        let rule = "must be `application`, `export`, `plan` or `applied_plan`";
        (self.non_null("origin")).map_or(Ok(Origin::Application), |value| {
            serde_json::from_str(value.get()).map_err(|_| Refusal::of("origin", rule))
        })
    }

    fn put(&self) -> Result<Put, Refusal> {
        let filename = self.lossy_text("filename")?;
        let filename = filename.ok_or_else(|| Refusal::of("filename", "is required"))?;
        if !self.0.contains_key("content_type") {
            return Err(Refusal::of(
                "content_type",
                "is required, though it may be null",
            ));
        }
        let content_type = self.lossy_text("content_type")?;
        let keeps_custom = self.flag("keep_custom")?;
        if keeps_custom && self.non_null("metadata").is_some() {
            return Err(Refusal::of(
                "keep_custom",
                "cannot be combined with `metadata`; send only one of them",
            ));
        }
        Put::try_from(RawPut {
            filename: &filename,
            content_type: content_type.as_deref(),
            serving: self.text("serving")?.as_deref(),
            custom: (!keeps_custom).then(|| self.custom()).transpose()?,
            disposition: self.edit("disposition", self.text("disposition")?.as_deref()),
            cache_control: self.edit("cache_control", self.text("cache_control")?.as_deref()),
        })
    }

    /// Reads `metadata.custom`. The outer error refuses the change; the inner one is only a
    /// warning.
    fn custom(&self) -> Result<Result<CustomMetadata, CustomFault>, Refusal> {
        let refusal = || Refusal::of("metadata", "must be an object, JSON text of one, or null");
        let text;
        let metadata = match self.non_null("metadata") {
            Some(quoted) if quoted.get().starts_with('"') => {
                let Ok(unquoted) = serde_json::from_str::<String>(quoted.get()) else {
                    return Ok(Err(CustomFault::NotText));
                };
                text = unquoted;
                serde_json::from_str(&text).map_err(|_| refusal())?
            }
            other => other,
        };
        let mut custom = Ok(CustomMetadata::default());
        let Some(metadata) = metadata else {
            return Ok(custom);
        };
        let walked = for_each_member::<()>(metadata.get(), |name, value| {
            if name == "custom" {
                custom = CustomMetadata::parse(value);
            }
            Ok(())
        });
        match walked {
            Ok(()) => Ok(custom),
            Err(WalkError::Malformed(_)) => Ok(Err(CustomFault::NotText)),
            Err(_) => Err(refusal()),
        }
    }

    fn changed_at(&self, now: Timestamp) -> Result<Option<Timestamp>, Refusal> {
        let rule = "must be an RFC 3339 time, such as 2027-01-01T09:30:00Z";
        let parse = |text: String| {
            let time = text.parse().map_err(|_| Refusal::of("changed_at", rule))?;
            check_changed_at(time, now)
        };
        self.text("changed_at")?.map(parse).transpose()
    }
}
