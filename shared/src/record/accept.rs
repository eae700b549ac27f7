//! What a change does to a record. Nothing here touches the lease, `unsettled` or
//! `synced_revision`: those belong to the worker.

use super::{Progress, Record, Revision, State};
use crate::blob::BlobId;
use crate::change::{Change, Custom, CustomFault, Op, Priority, Put};
use crate::packed::{PackedKeys, PackedValues};
use crate::policy::{Desired, Policy};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::cell::LazyCell;
use std::collections::BTreeSet;

/// Keeps a record far below the table's 400 KB, however many keys come and go during an outage.
const MAX_REMOVAL_BYTES: usize = 32 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Queued,
    Unchanged,
    Stale,
    Deleted,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Unchanged => "unchanged",
            Self::Stale => "stale",
            Self::Deleted => "deleted",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Accepted {
    pub outcome: Outcome,
    pub warning: Option<CustomFault>,
    /// The record was newer. With `force`, the outcome does not show that.
    pub stale: bool,
}

impl Record {
    /// What an unknown blob is taken to be: deleted, before any change.
    pub fn unknown(blob: BlobId, now: Timestamp) -> Self {
        Self {
            blob,
            state: State::Deleted,
            since: now,
            changed_at: Timestamp::MIN,
            revision: Revision::default(),
            live_revision: Revision::default(),
            synced_revision: Revision::default(),
            desired: None,
            removals: PackedKeys::default(),
            nulls: PackedKeys::default(),
            custom_fault: None,
            last_sync: None,
            progress: Progress::new(now),
            lease: None,
            not_before: None,
            unsettled: false,
        }
    }

    pub fn accept(&mut self, change: &Change, policy: &Policy, now: Timestamp) -> Accepted {
        let mut warning = match &change.op {
            Op::Put(put) => put.custom.as_ref().err().copied(),
            Op::Delete => None,
        };
        if self.is_newer_than(change) {
            let outcome = self.accept_stale(change, now);
            return Accepted {
                outcome,
                warning,
                stale: true,
            };
        }
        self.changed_at = change.changed_at.unwrap_or(now.max(self.changed_at));
        let outcome = match &change.op {
            Op::Delete => self.delete(change.priority, now),
            Op::Put(put) => {
                let needs_nothing = self.put(put, policy);
                warning = self.custom_fault;
                if needs_nothing && !change.force {
                    Outcome::Unchanged
                } else {
                    self.queue(change.priority, now)
                }
            }
        };
        Accepted {
            outcome,
            warning,
            stale: false,
        }
    }

    /// Starts a new revision with fresh attempts. The record must not be a tombstone.
    pub fn queue(&mut self, priority: Priority, now: Timestamp) -> Outcome {
        if self.state != State::Pending {
            self.enter(State::Pending, now);
            self.live_revision = Revision::default();
        }
        self.raise_revision(priority, now);
        Outcome::Queued
    }

    fn raise_revision(&mut self, priority: Priority, now: Timestamp) {
        self.revision.0 += 1;
        if priority == Priority::Live {
            self.live_revision = self.revision;
        }
        self.progress = Progress::new(now);
    }

    fn is_newer_than(&self, change: &Change) -> bool {
        let wins_a_tie = self.state == State::Deleted && change.op != Op::Delete;
        (change.changed_at)
            .is_some_and(|time| time < self.changed_at || (time == self.changed_at && wins_a_tie))
    }

    fn accept_stale(&mut self, change: &Change, now: Timestamp) -> Outcome {
        let Some(desired) = self.desired.as_ref().filter(|_| change.force) else {
            return Outcome::Stale;
        };
        // Had it come in order, this change would have removed these keys for good.
        if let Op::Put(Put {
            custom: Ok(custom), ..
        }) = &change.op
        {
            let named = self.removals.open().into_iter().chain(custom.nulls.open());
            if let Ok(removals) = not_kept(named, &desired.custom) {
                self.removals = removals;
            }
        }
        self.queue(change.priority, now)
    }

    fn delete(&mut self, priority: Priority, now: Timestamp) -> Outcome {
        // The object is left alone, so if the blob comes back its old keys are still ours to remove.
        if let Some(desired) = self.desired.take() {
            let keys = desired.custom.open().into_keys();
            self.removals = keys.chain(self.removals.open()).collect();
        }
        self.nulls = PackedKeys::default();
        self.custom_fault = None;
        self.raise_revision(priority, now);
        self.enter(State::Deleted, now);
        Outcome::Deleted
    }

    /// Records the put's fields, and tells whether the object is known to hold them already.
    fn put(&mut self, put: &Put, policy: &Policy) -> bool {
        let old = self.desired.take();
        let old = old.as_ref();
        let mut new = Desired {
            filename: put.filename.clone(),
            content_type: put.content_type.clone(),
            disposition: (put.disposition).applied_to(old.and_then(|it| it.disposition.as_ref())),
            cache_control: (put.cache_control)
                .applied_to(old.and_then(|it| it.cache_control.as_ref())),
            custom: old.map(|it| it.custom.clone()).unwrap_or_default(),
        };
        let nothing_new_to_remove = (put.custom.as_ref())
            .is_ok_and(|custom| custom.nulls.open().is_subset(&self.nulls.open()));
        match &put.custom {
            // A tombstone lists its blob's keys for removal, and no longer has their values to keep.
            _ if put.keeps_custom && old.is_none() => self.removals = PackedKeys::default(),
            _ if put.keeps_custom => {}
            Ok(custom) => self.custom_fault = self.replace_custom(&mut new, custom).err(),
            Err(fault) => self.custom_fault = Some(*fault),
        }

        let serving = new.serving(policy);
        let mut needs_nothing = false;
        if let (State::Synced, Some(old), Some(last_sync)) = (self.state, old, &mut self.last_sync)
            && old.target(last_sync.serving) == new.target(serving)
        {
            last_sync.serving = serving;
            needs_nothing = nothing_new_to_remove && self.custom_fault.is_none();
        }
        self.desired = Some(new);
        if needs_nothing {
            self.removals = PackedKeys::default();
        }
        needs_nothing
    }

    fn replace_custom(&mut self, desired: &mut Desired, new: &Custom) -> Result<(), CustomFault> {
        let replaced = (desired.custom != new.values).then(|| desired.custom.open().into_keys());
        let named = (self.removals.open().into_iter())
            .chain(replaced.into_iter().flatten())
            .chain(new.nulls.open());
        self.removals = not_kept(named, &new.values)?;
        self.nulls.clone_from(&new.nulls);
        desired.custom.clone_from(&new.values);
        Ok(())
    }
}

fn not_kept(
    named: impl Iterator<Item = String>,
    kept: &PackedValues,
) -> Result<PackedKeys, CustomFault> {
    let kept = LazyCell::new(|| kept.open());
    let keys: BTreeSet<String> = named.filter(|key| !kept.contains_key(key)).collect();
    if keys.iter().map(String::len).sum::<usize>() > MAX_REMOVAL_BYTES {
        return Err(CustomFault::TooManyRemovals);
    }
    Ok(PackedKeys::new(&keys))
}
