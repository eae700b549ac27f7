//! Names what a finding's write does, or why it has none.

use super::browser_view::{Behaviour, BrowserView};
use crate::fields::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE, CUSTOM_PREFIX, value};
use crate::finding::{Finding, Kind};
use std::fmt;

/// One part of a group's label. It holds no uploader's text, so there are only so many.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phrase {
    /// A browser does the first today, and would do the second.
    Behaviour(Behaviour, Behaviour),
    Type,
    /// An `attachment` is added to an object that browsers download anyway.
    AttachmentAdded,
    /// One is removed from such an object.
    AttachmentRemoved,
    FileName,
    DispositionSet,
    DispositionRemoved,
    CacheControlSet,
    CacheControlReplaced,
    CacheControlRemoved,
    CustomKeys,
    ChangedSinceExport,
    Uploading,
    Missing,
}

impl Phrase {
    /// Every part of a finding's label, the most noticeable first.
    pub fn all(finding: &Finding, before: &BrowserView, after: &BrowserView) -> Vec<Self> {
        if !finding.is_planned() {
            return vec![match finding.kind {
                Kind::Missing => Self::Missing,
                Kind::Unsafe | Kind::Drift if finding.is_uploading => Self::Uploading,
                Kind::Unsafe | Kind::Drift => Self::ChangedSinceExport,
            }];
        }
        let values = |field: &str| (value(&finding.old, field), value(&finding.new, field));
        let mut changes = Vec::new();
        if before.behaviour() == after.behaviour() {
            changes.extend(finding.differs(CONTENT_TYPE).then_some(Self::Type));
            changes.extend(match values(CONTENT_DISPOSITION) {
                (old, new) if old == new => None,
                _ if after.is_attachment && !before.is_attachment => Some(Self::AttachmentAdded),
                _ if before.is_attachment && !after.is_attachment => Some(Self::AttachmentRemoved),
                (None, _) => Some(Self::DispositionSet),
                (_, None) => Some(Self::DispositionRemoved),
                _ => Some(Self::FileName),
            });
        } else {
            changes.push(Self::Behaviour(before.behaviour(), after.behaviour()));
        }
        changes.extend(match values(CACHE_CONTROL) {
            (old, new) if old == new => None,
            (None, _) => Some(Self::CacheControlSet),
            (_, None) => Some(Self::CacheControlRemoved),
            _ => Some(Self::CacheControlReplaced),
        });
        if (finding.new.keys())
            .any(|field| field.starts_with(CUSTOM_PREFIX) && finding.differs(field))
        {
            changes.push(Self::CustomKeys);
        }
        if finding.changed_since_export {
            changes.push(Self::ChangedSinceExport);
        }
        changes
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Behaviour(before, after) => {
                return write!(formatter, "{} → {}", before.words(), after.words());
            }
            Self::Type => "type changed",
            Self::AttachmentAdded => "download header added",
            Self::AttachmentRemoved => "download header removed",
            Self::FileName => "file name corrected",
            Self::DispositionSet => "Content-Disposition set",
            Self::DispositionRemoved => "Content-Disposition removed",
            Self::CacheControlSet => "Cache-Control set",
            Self::CacheControlReplaced => "Cache-Control replaced",
            Self::CacheControlRemoved => "Cache-Control removed",
            Self::CustomKeys => "custom keys differ",
            Self::ChangedSinceExport => "changed since the export",
            Self::Uploading => "upload in flight",
            Self::Missing => "missing from the bucket",
        })
    }
}
