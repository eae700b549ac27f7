//! The serving policy: which headers an object gets, so that a browser never runs an upload.

mod cache_control;
mod disposition;
mod filename;
mod guard;
mod lists;
mod media_type;
mod rules;
mod stored_disposition;
mod target;

pub use cache_control::CacheControl;
pub use disposition::Disposition;
pub use filename::Filename;
pub use lists::TypeLists;
pub use media_type::MediaType;
pub use rules::{Rules, RulesError, Unrecorded};
pub use stored_disposition::StoredDisposition;
pub use target::{BINARY_TYPE, Desired, Target};

use crate::model::blob::BlobId;
use crate::model::services::{Service, Services};
use rules::RuleSettings;
use serde::{Deserialize, Serialize};

/// How a content type may be served, ordered from the strictest to the most permissive.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Serving {
    /// Downloaded as `application/octet-stream`, since a browser could run it.
    Binary,
    /// Downloaded under its own type.
    Download,
    /// Shown in the browser under its own type, unless the blob's `disposition` says otherwise.
    Inline,
}

impl Serving {
    /// Parses `binary`, `download` or `inline`.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "binary" => Some(Self::Binary),
            "download" => Some(Self::Download),
            "inline" => Some(Self::Inline),
            _ => None,
        }
    }

    /// The stricter of the two.
    #[must_use]
    pub fn stricter(self, other: Self) -> Self {
        self.min(other)
    }
}

/// A deployment's whole policy: the lists that apply everywhere, and the rules that apply in some
/// places. The default has Active Storage's lists, and no rules.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// The binary and the inline types.
    pub lists: TypeLists,
    /// The rules by bucket and prefix.
    pub rules: Rules,
    /// Says which bucket a blob is in, since rules name buckets and blobs name services.
    services: Vec<Service>,
}

impl Policy {
    /// The policy of these services.
    pub fn new(lists: TypeLists, rules: Rules, services: &Services) -> Self {
        let services = services.all().to_vec();
        Self {
            lists,
            rules,
            services,
        }
    }

    /// The policy for the object with this name.
    pub fn for_object(&self, bucket: &str, key: &str) -> ObjectPolicy<'_> {
        ObjectPolicy {
            lists: &self.lists,
            rule: self.rules.settings_for(bucket, key),
        }
    }

    /// The policy for this blob's object.
    pub fn for_blob(&self, blob: &BlobId) -> ObjectPolicy<'_> {
        let service = (self.services.iter()).find(|it| it.name == blob.service_name);
        self.for_object(service.map_or("", |it| &it.bucket), blob.key.as_str())
    }
}

/// The policy as it applies to one object: the lists, and the combined settings of the rules that
/// match it.
#[derive(Debug, Clone, Copy)]
pub struct ObjectPolicy<'a> {
    lists: &'a TypeLists,
    rule: RuleSettings<'a>,
}

impl ObjectPolicy<'_> {
    /// How a blob is served: inline if a rule says so, and otherwise the stricter of the caller's
    /// `serving` and the lists'.
    pub fn serving(&self, desired: &Desired) -> Serving {
        let content_type = desired.content_type.as_deref();
        if self.is_inline_by_rule(content_type) {
            return Serving::Inline;
        }
        let listed = self.lists.serving(content_type);
        desired.serving.map_or(listed, |it| listed.stricter(it))
    }

    /// What a rule says to do about an unsafe object that has no record, if one does.
    pub fn unrecorded(&self) -> Option<Unrecorded> {
        self.rule.unrecorded
    }

    /// The `Cache-Control` that a rule gives, if one does.
    pub fn cache_control(&self) -> Option<&str> {
        self.rule.cache_control.map(CacheControl::as_str)
    }

    fn is_inline_by_rule(&self, content_type: Option<&str>) -> bool {
        (content_type.and_then(MediaType::parse)).is_some_and(|it| it.is_on(self.rule.inline))
    }
}
