//! A group: the findings of one bucket and kind that have the same change.

use super::browser_view::{Behaviour, BrowserView, SVG_TYPE};
use super::phrase::Phrase;
use super::sample::Sample;
use crate::finding::{Finding, Kind};
use blobsync_core::model::policy::BINARY_TYPE;

/// The types whose groups are the last to be folded, so that made-up types cannot crowd them out.
const COMMON_TYPES: [&str; 16] = [
    BINARY_TYPE,
    SVG_TYPE,
    "application/json",
    "application/pdf",
    "application/xml",
    "audio/mpeg",
    "image/gif",
    "image/jpeg",
    "image/png",
    "image/webp",
    "text/html",
    "text/plain",
    "text/xml",
    "video/mp4",
    "video/quicktime",
    "video/webm",
];

/// A group of findings, as it is shown.
#[derive(Debug)]
pub struct Group<'a> {
    /// How many findings it has.
    pub count: u64,
    /// Their type today, such as `image/svg+xml` or `other types`. `None` where the type has no
    /// bearing on the change.
    pub content_type: Option<&'a str>,
    /// What the write does, such as `shown inline → download`, or why there is none.
    pub change: String,
    /// Whether a plan repairs them.
    pub is_planned: bool,
    /// The first of them by key.
    pub samples: &'a [Sample],
}

impl<'a> Group<'a> {
    /// Words a group for showing.
    pub(super) fn new(key: &'a GroupKey, members: &'a GroupMembers) -> Self {
        let (content_type, new_type) = match &key.types {
            Types::Irrelevant => (None, None),
            Types::Named { old, new, .. } => (Some(old.as_str()), new.as_deref()),
            Types::Other => (Some("other types"), None),
        };
        let words = key.changes.iter().map(|change| match (change, new_type) {
            (Phrase::Type, Some(new)) => format!("{change} to {new}"),
            (Phrase::Behaviour(..), Some(new)) => format!("{change}, {} to {new}", Phrase::Type),
            _ => change.to_string(),
        });
        Self {
            count: members.count,
            content_type,
            change: words.collect::<Vec<_>>().join(", "),
            is_planned: key.is_planned,
            samples: &members.samples,
        }
    }

    /// Its type and its change, such as `image/svg+xml: shown inline → download`.
    pub fn label(&self) -> String {
        match self.content_type {
            Some(content_type) => format!("{content_type}: {}", self.change),
            None => self.change.clone(),
        }
    }
}

/// What a group's findings have in common. The keys that sort last are folded first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct GroupKey {
    types: Types,
    /// Their kind.
    pub kind: Kind,
    /// Their bucket.
    pub bucket: String,
    changes: Vec<Phrase>,
    is_planned: bool,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Types {
    Irrelevant,
    Named {
        /// How many of the two are not among [`COMMON_TYPES`].
        uncommon: usize,
        old: String,
        /// `None` if it is unchanged, or implied by the change to a download.
        new: Option<String>,
    },
    /// The types that there was no room for.
    Other,
}

impl GroupKey {
    /// The group that a finding belongs in, if there is room for it.
    pub fn of(finding: &Finding, before: BrowserView, after: BrowserView) -> Self {
        let changes = Phrase::all(finding, &before, &after);
        let (old, new) = (before.type_name, after.type_name);
        let types = match changes.first() {
            Some(Phrase::Behaviour(_, Behaviour::Download)) if new == BINARY_TYPE => {
                Types::named(old, None)
            }
            Some(Phrase::Behaviour(..) | Phrase::Type) => {
                let new = (new != old).then_some(new);
                Types::named(old, new)
            }
            _ => Types::Irrelevant,
        };
        Self {
            types,
            kind: finding.kind,
            bucket: finding.bucket.clone(),
            changes,
            is_planned: finding.is_planned(),
        }
    }

    /// Whether it holds an uploader's text, and so counts against the cap.
    pub fn names_a_type(&self) -> bool {
        matches!(self.types, Types::Named { .. })
    }

    /// The group that this one is folded into, which keeps its bucket, kind and change.
    pub fn with_other_types(self) -> Self {
        let types = Types::Other;
        Self { types, ..self }
    }
}

impl Types {
    fn named(old: String, new: Option<String>) -> Self {
        let names = new.iter().chain([&old]);
        let uncommon = names.filter(|name| !COMMON_TYPES.contains(&name.as_str()));
        let uncommon = uncommon.count();
        Self::Named { uncommon, old, new }
    }
}

/// How many findings a group has, and the first few in order.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct GroupMembers {
    count: u64,
    samples: Vec<Sample>,
}

impl GroupMembers {
    /// Counts a finding, and keeps it as a sample if it is among the first `limit`.
    pub fn add(&mut self, finding: &Finding, limit: usize) {
        self.count += 1;
        let last = self.samples.get(limit - 1);
        if last.is_none_or(|last| finding.key <= last.key) {
            self.insert(Sample::of(finding), limit);
        }
    }

    /// Takes over another group's findings.
    pub fn merge(&mut self, other: Self, limit: usize) {
        self.count += other.count;
        for sample in other.samples {
            self.insert(sample, limit);
        }
    }

    /// Drops all but the first `limit` samples.
    pub fn keep_samples(&mut self, limit: usize) {
        self.samples.truncate(limit);
    }

    fn insert(&mut self, sample: Sample, limit: usize) {
        let index = self.samples.partition_point(|it| *it < sample);
        self.samples.insert(index, sample);
        self.keep_samples(limit);
    }
}
