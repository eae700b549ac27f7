//! Merges two records of one object, which can exist when service names share a bucket.

use super::{Record, Revision, State};
use crate::model::fields::BlobFields;
use jiff::Timestamp;

impl Record {
    /// Merges in another record of the same object. It may leave this one pending without a
    /// message, which the sweeper then sends.
    pub fn merge_record(&mut self, other: &Self, now: Timestamp) {
        if self.revision == Revision::default() {
            let blob = self.blob.clone();
            *self = Self {
                blob,
                ..other.clone()
            };
            return;
        }
        // Each record's provisional change is dropped, since only one could be undone later.
        let mut other = other.clone();
        other.fall_back();
        self.fall_back();
        (self.keeps_harmless_edits, self.made_by_plan) = (false, None);
        let ours = std::mem::replace(&mut self.fields, other.fields.clone());
        self.fields.merge(ours);
        self.check_request = self.check_request.or(other.check_request);
        self.forced_download = self.forced_download.max(other.forced_download);
        // The other record's write may still land, and a write already under way for this record
        // cannot rule that out. So its lease is dropped, to force a new write.
        if other.unsettled {
            (self.unsettled, self.lease) = (true, None);
        }
        self.revision = self.revision.max(other.revision);
        if self.fields.has_blob() || self.check_request.is_some() {
            self.queue(other.priority(), now);
        } else {
            self.delete(other.priority(), now);
        }
    }

    /// Turns this record into an empty tombstone, once it has been merged into another.
    pub(crate) fn clear(&mut self, now: Timestamp) {
        self.fields = BlobFields::default();
        self.delete(self.priority(), now);
    }

    /// Whether the record says nothing: it is new, or what it held was dropped, withdrawn or moved.
    pub fn is_empty(&self) -> bool {
        self.state == State::Deleted && self.fields == BlobFields::default()
    }
}
