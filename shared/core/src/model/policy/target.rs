//! Applies the policy to a blob's desired state, which gives the patch for its object.

use super::lists::DEFAULT_INLINE_TYPES;
use super::{Disposition, Filename, MediaType, ObjectPolicy, Serving, StoredDisposition};
use crate::model::custom_metadata::CustomMetadata;
use crate::model::edit::Edit;
use crate::model::object::{ObjectMetadata, Patch};
use std::borrow::Cow;

/// The content type of opaque bytes, which no browser runs.
pub const BINARY_TYPE: &str = "application/octet-stream";

/// A blob's desired state: what its changes ask for, before the policy is applied.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Desired {
    /// The name that a download is saved under.
    pub filename: Filename,
    /// The declared type, which the policy may replace with [`BINARY_TYPE`].
    pub content_type: Option<String>,
    /// The caller's own limit on how this type is served.
    pub serving: Option<Serving>,
    /// The kind of `Content-Disposition` asked for. `Clear` while its removal is pending.
    pub disposition: Edit<Disposition>,
    /// The `Cache-Control` asked for. `Clear` while its removal is pending.
    pub cache_control: Edit<String>,
    /// The custom keys to set, and as nulls those whose removal is pending.
    pub custom: CustomMetadata,
}

/// A desired state after the policy is applied. If a change leaves it equal, no sync is needed.
#[derive(Debug, PartialEq, Eq)]
pub struct Target<'a> {
    content_type: &'a str,
    /// `None` if the kind depends on the header that the object already has.
    disposition: Option<Disposition>,
    sanitized_name: Cow<'a, str>,
    cache_control: Option<&'a String>,
    custom: CustomMetadata,
}

impl Desired {
    /// Whether a header or a custom key is still to be removed from the object.
    pub(crate) fn has_removals(&self) -> bool {
        self.disposition == Edit::Clear
            || self.cache_control == Edit::Clear
            || self.custom.has_nulls()
    }

    /// What the object must hold when the blob is served that way.
    pub fn target(&self, serving: Serving) -> Target<'_> {
        Target {
            content_type: match &self.content_type {
                Some(text) if serving != Serving::Binary => text.trim_ascii(),
                _ => BINARY_TYPE,
            },
            disposition: match serving {
                Serving::Inline => self.disposition.value().copied(),
                Serving::Binary | Serving::Download => Some(Disposition::Attachment),
            },
            sanitized_name: self.filename.sanitized(),
            cache_control: self.cache_control.value(),
            custom: self.custom.without_nulls(),
        }
    }

    /// Whether the object has an `attachment` that somebody chose, which stays even for an inline
    /// type. One that blobsync (`was_forced`) or Rails added only for safety does not count.
    pub(crate) fn keeps_download(&self, object: &ObjectMetadata, was_forced: bool) -> bool {
        let header = StoredDisposition::parse(object.content_disposition.as_deref());
        header.is_some_and(|header| header.kind() == Disposition::Attachment)
            && self.disposition != Edit::Clear
            && !was_forced
            && !rails_forces_download(object)
    }
}

impl ObjectPolicy<'_> {
    /// The write that brings `object` to the desired state. It keeps a disposition that already
    /// means the right thing, and names only the custom keys that differ.
    ///
    /// `was_forced` says that blobsync added the object's `attachment` only because of its type, so
    /// it is removed if the type may now be shown inline.
    pub fn patch(&self, desired: &Desired, object: &ObjectMetadata, was_forced: bool) -> Patch {
        let target = desired.target(self.serving(desired));
        let write =
            |kind: Disposition| Edit::Set(kind.header_for_sanitized(&target.sanitized_name));
        let stored = StoredDisposition::parse(object.content_disposition.as_deref());
        let content_disposition = match (target.disposition, stored) {
            (Some(kind), Some(it)) if it.is(kind) && it.names(&desired.filename) => Edit::Keep,
            (Some(kind), _) => write(kind),
            (None, None) => Edit::Keep,
            (None, Some(stored)) => {
                let stays = match stored.kind() {
                    Disposition::Attachment => desired.keeps_download(object, was_forced),
                    Disposition::Inline => desired.disposition != Edit::Clear,
                };
                if !stays {
                    Edit::Clear
                } else if stored.names_a_file() && !stored.names(&desired.filename) {
                    write(stored.kind())
                } else {
                    Edit::Keep
                }
            }
        };
        let own = desired
            .cache_control
            .applied_to(object.cache_control.as_ref());
        let cache_control = match self.cache_control() {
            Some(by_rule) if own.is_none() => Edit::Set(by_rule.to_owned()),
            _ => desired.cache_control.clone(),
        };
        Patch {
            content_type: Edit::Set(target.content_type.to_owned()),
            content_disposition,
            cache_control,
            metadata: desired.custom.changes_to(&object.metadata),
        }
    }

    /// The write that a plan makes, where rules may replace what the object has. An object without
    /// a blob is guarded, and loses a forced download if a rule now shows its type inline.
    pub fn planned_patch(
        &self,
        desired: Option<&Desired>,
        object: &ObjectMetadata,
        was_forced: bool,
    ) -> Patch {
        let mut patch = match desired {
            Some(desired) => self.patch(desired, object, was_forced),
            None => self.guard(object),
        };
        if desired.is_none()
            && self.is_inline_by_rule(object.declared_type())
            && object.is_attachment()
            && rails_forces_download(object)
        {
            patch.content_disposition = Edit::Clear;
        }
        if let Some(by_rule) = self.cache_control()
            && patch.cache_control.is_keep()
        {
            patch.cache_control = Edit::Set(by_rule.to_owned());
        }
        patch
    }
}

/// Whether Rails, with its default lists, would have made a download of this object's type.
fn rails_forces_download(object: &ObjectMetadata) -> bool {
    let is_inline = |it: MediaType| it.is_on(&DEFAULT_INLINE_TYPES);
    let own_type = object.content_type.as_deref();
    own_type.is_some_and(|own_type| !MediaType::parse(own_type).is_some_and(is_inline))
}
