//! Findings counted by bucket, kind and change, for showing before a bulk write.
//!
//! A [`Summary`] takes the same memory for any number of findings, its counts are exact, and
//! nothing in it depends on the order in which they were added.

mod browser_view;
mod effects;
mod group;
mod phrase;
mod sample;
#[cfg(test)]
mod tests;

pub use browser_view::Media;
pub use effects::{Effects, MediaCounts};
pub use group::Group;
pub use sample::{Sample, SampleField, shorten};

use crate::finding::{Finding, Kind};
use browser_view::BrowserView;
use group::{GroupKey, GroupMembers};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The most groups that name a content type. Uploaders choose types, so there could be any number.
const MAX_TYPED_GROUPS: usize = 1000;
/// How many samples all the groups share.
const SHARED_SAMPLES: usize = 5000;
/// The fewest samples that a group may keep, however many groups there are.
const MIN_GROUP_SAMPLES: usize = 3;
/// The most samples that one group keeps.
const MAX_GROUP_SAMPLES: usize = 500;

/// The counts, groups and samples of the findings that were added.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Findings of each kind, indexed by `Kind as usize`.
    pub findings: [u64; Kind::ALL.len()],
    /// The findings that a plan repairs.
    pub planned: u64,
    /// The findings whose objects were written after the export.
    pub changed_since_export: u64,
    /// The findings that look like direct uploads in flight.
    pub uploading: u64,
    /// What the planned writes change for someone who opens the objects.
    pub effects: Effects,
    /// The groups that name a type. Those that sort first stay, so the order of arrival is
    /// irrelevant.
    typed: BTreeMap<GroupKey, GroupMembers>,
    /// The other groups. There are only so many changes, so these need no cap.
    untyped: BTreeMap<GroupKey, GroupMembers>,
}

/// The findings of one kind in one bucket.
#[derive(Debug)]
pub struct Section<'a> {
    /// Their kind.
    pub kind: Kind,
    /// Their bucket.
    pub bucket: &'a str,
    /// How many there are.
    pub count: u64,
    /// Their groups, the largest first.
    pub groups: Vec<Group<'a>>,
}

impl Summary {
    /// Counts a finding. With `old` and `new` swapped, it counts the write that undoes the repair.
    pub fn add(&mut self, finding: &Finding) {
        let (before, after) = (BrowserView::of(&finding.old), BrowserView::of(&finding.new));
        self.findings[finding.kind as usize] += 1;
        self.changed_since_export += u64::from(finding.changed_since_export);
        self.uploading += u64::from(finding.is_uploading);
        if finding.is_planned() {
            self.planned += 1;
            self.effects.add(&before, &after);
        }

        let share = self.samples_per_group();
        let key = GroupKey::of(finding, before, after);
        let groups = if key.names_a_type() {
            &mut self.typed
        } else {
            &mut self.untyped
        };
        groups.entry(key).or_default().add(finding, share);
        if self.typed.len() > MAX_TYPED_GROUPS
            && let Some((key, members)) = self.typed.pop_last()
        {
            let other = self.untyped.entry(key.with_other_types()).or_default();
            other.merge(members, share);
        }
        let new_share = self.samples_per_group();
        if new_share < share {
            let groups = self.typed.values_mut().chain(self.untyped.values_mut());
            groups.for_each(|members| members.keep_samples(new_share));
        }
    }

    /// How many findings were added.
    pub fn total(&self) -> u64 {
        self.findings.iter().sum()
    }

    /// Every group under its kind and bucket: the most serious kind first, and then the largest.
    pub fn sections(&self) -> Vec<Section<'_>> {
        let mut by_section = BTreeMap::<_, Vec<_>>::new();
        for (key, members) in self.typed.iter().chain(&self.untyped) {
            let section = by_section.entry((key.kind, key.bucket.as_str()));
            section.or_default().push(Group::new(key, members));
        }
        let mut sections = Vec::new();
        for ((kind, bucket), mut groups) in by_section {
            groups.sort_by_key(|group| Reverse(group.count));
            sections.push(Section {
                kind,
                bucket,
                count: groups.iter().map(|group| group.count).sum(),
                groups,
            });
        }
        sections.sort_by_key(|section| (section.kind, Reverse(section.count)));
        sections
    }

    /// Each group's share of the samples. It never rises, so the order of arrival does not matter.
    fn samples_per_group(&self) -> usize {
        let groups = self.typed.len() + self.untyped.len();
        (SHARED_SAMPLES / groups.max(1)).clamp(MIN_GROUP_SAMPLES, MAX_GROUP_SAMPLES)
    }
}
