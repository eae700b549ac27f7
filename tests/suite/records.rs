//! What a change does to a record.

use crate::changes::{NOW, parse};
use blobsync::change::{CustomFault, Priority};
use blobsync::policy::{Disposition, Policy};
use blobsync::record::Outcome::{Deleted, Queued, Stale, Unchanged};
use blobsync::record::{Accepted, Outcome, Record, State};
use blobsync::settings::Settings;
use serde_json::{Value, json};
use std::time::Duration;

pub struct Blob {
    pub record: Record,
    policy: Policy,
}

impl Blob {
    pub fn new() -> Self {
        let record = Record::unknown("google/k".parse().unwrap(), NOW);
        Self {
            record,
            policy: Policy::default(),
        }
    }

    pub fn accept(&mut self, fields: &Value) -> Accepted {
        let mut change = json!({"key": "k", "filename": "a.png", "content_type": "image/png"});
        change
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        self.record
            .accept(&parse(&change.to_string()).unwrap(), &self.policy, NOW)
    }

    fn send(&mut self, fields: &Value) -> Outcome {
        self.accept(fields).outcome
    }

    pub fn sync(&mut self) {
        let serving = self.record.desired.as_ref().unwrap().serving(&self.policy);
        self.record
            .mark_synced(self.record.attempt(1), serving, NOW);
    }

    fn removals(&self) -> Value {
        json!(self.record.removals)
    }
}

fn at(second: u8) -> String {
    format!("2026-01-01T00:00:{second:02}Z")
}

fn custom(custom: &Value) -> Value {
    json!({"metadata": {"custom": custom}})
}

#[test]
fn a_put_is_unchanged_only_when_the_blob_is_synced() {
    let mut blob = Blob::new();
    assert_eq!(
        [blob.send(&json!({})), blob.send(&json!({}))],
        [Queued, Queued]
    );
    blob.sync();
    assert_eq!(blob.send(&json!({"metadata": {"width": 640}})), Unchanged);
    assert_eq!(blob.send(&json!({"filename": " a.png"})), Unchanged);
    assert_eq!(blob.send(&json!({"force": true})), Queued);
}

#[test]
fn two_types_that_are_served_alike_are_no_change() {
    let mut blob = Blob::new();
    blob.send(&json!({"content_type": "text/html"}));
    blob.sync();
    assert_eq!(blob.send(&json!({"content_type": null})), Unchanged);
    assert_eq!(blob.record.desired.unwrap().content_type, None);
}

#[test]
fn a_changed_list_makes_the_same_put_a_change() {
    let mut blob = Blob::new();
    blob.send(&json!({}));
    blob.sync();
    let settings = Settings::from_iter([("BLOBSYNC_BINARY_TYPES", "text/html, Image/PNG")]);
    blob.policy = Policy::from_settings(&settings).unwrap();
    assert_eq!(blob.send(&json!({})), Queued);
}

#[test]
fn a_new_null_is_a_change_and_a_repeated_one_is_not() {
    let mut blob = Blob::new();
    blob.send(&json!({}));
    blob.sync();
    assert_eq!(blob.send(&custom(&json!({"draft": null}))), Queued);
    blob.sync();
    assert_eq!(blob.send(&custom(&json!({"draft": null}))), Unchanged);
    assert_eq!(blob.removals(), json!([]));
}

#[test]
fn on_a_tie_the_later_arrival_wins_but_a_delete_beats_a_put() {
    let mut blob = Blob::new();
    blob.send(&json!({"changed_at": at(1)}));
    assert_eq!(
        blob.send(&json!({"changed_at": at(1), "filename": "b"})),
        Queued
    );
    assert_eq!(
        blob.send(&json!({"changed_at": at(0), "op": "delete"})),
        Stale
    );
    assert_eq!(
        blob.send(&json!({"changed_at": at(1), "op": "delete"})),
        Deleted
    );
    assert_eq!(
        blob.send(&json!({"changed_at": at(1), "force": true})),
        Stale
    );
    assert_eq!(
        blob.record.expires_at(),
        Some(NOW + Duration::from_hours(720))
    );
    assert_eq!(blob.send(&json!({"changed_at": at(2)})), Queued);
    assert_eq!(blob.record.expires_at(), None);
}

#[test]
fn an_untimed_change_is_never_stale_and_never_lowers_the_time() {
    let (mut blob, ahead) = (Blob::new(), NOW + Duration::from_mins(4));
    blob.send(&json!({"changed_at": ahead, "op": "delete"}));
    assert_eq!(blob.send(&json!({})), Queued);
    assert_eq!(blob.record.changed_at, ahead);
}

#[test]
fn a_forced_stale_put_keeps_the_record_and_adds_its_removals() {
    let mut blob = Blob::new();
    blob.send(&json!({"changed_at": at(2), "metadata": {"custom": {"kept": 1}}}));
    let accepted = blob.accept(&json!({
        "changed_at": at(1), "force": true, "filename": "old",
        "metadata": {"custom": {"kept": null, "dropped": null}},
    }));
    assert_eq!((accepted.outcome, accepted.stale), (Queued, true));
    assert_eq!(blob.removals(), json!(["dropped"]));
    assert_eq!(blob.record.desired.unwrap().filename.as_str(), "a.png");
}

#[test]
fn an_absent_field_is_kept_and_a_null_one_is_cleared() {
    let mut blob = Blob::new();
    blob.send(&json!({"disposition": "attachment", "cache_control": "no-store"}));
    blob.send(&json!({"cache_control": null}));
    let desired = blob.record.desired.unwrap();
    assert_eq!(
        (desired.disposition, desired.cache_control),
        (Some(Disposition::Attachment), None)
    );
}

#[test]
fn removals_gather_until_the_current_revision_is_synced() {
    let mut blob = Blob::new();
    blob.send(&custom(&json!({"a": 1, "b": 1})));
    blob.send(&custom(&json!({"c": 1})));
    let overtaken = blob.record.attempt(1);
    blob.send(&json!({"op": "delete"}));
    blob.send(&custom(&json!({"b": 2})));
    blob.record
        .mark_synced(overtaken, blobsync::policy::Serving::Inline, NOW);
    assert_eq!(
        (blob.record.state, blob.removals()),
        (State::Pending, json!(["a", "c"]))
    );
    blob.sync();
    assert_eq!(
        (blob.record.state, blob.removals()),
        (State::Synced, json!([]))
    );
}

#[test]
fn endless_new_keys_cannot_outgrow_a_record_or_block_it() {
    let mut blob = Blob::new();
    let key = |number: u32| custom(&json!({format!("{number:x<4000}"): 1}));
    let warning = (0..100)
        .map(|number| blob.accept(&key(number)).warning)
        .last();
    assert_eq!(warning, Some(Some(CustomFault::TooManyRemovals)));
    assert!(json!(blob.record).to_string().len() < 50_000);
    blob.sync();
    assert_eq!(blob.accept(&key(100)).warning, None);
}

#[test]
fn a_pending_blob_has_the_highest_priority_of_its_unsynced_changes() {
    let mut blob = Blob::new();
    let bulk = json!({"priority": "bulk", "changed_at": NOW, "force": true});
    blob.send(&json!({}));
    blob.send(&bulk);
    assert_eq!(blob.record.priority(), Priority::Live);
    blob.sync();
    blob.send(&bulk);
    assert_eq!(blob.record.priority(), Priority::Bulk);
}

#[test]
fn keep_custom_leaves_the_keys_the_removals_and_the_fault_as_they_are() {
    let keep = json!({"keep_custom": true, "filename": "b.png"});
    let mut blob = Blob::new();
    blob.send(&custom(&json!({"kept": 1, "dropped": null})));
    assert_eq!(blob.send(&keep), Queued);
    let desired = json!(blob.record.desired);
    assert_eq!(desired["filename"], "b.png");
    assert_eq!(desired["custom"], json!({"kept": "1"}));
    assert_eq!(blob.removals(), json!(["dropped"]));
    blob.sync();
    assert_eq!(blob.send(&keep), Unchanged);

    blob.send(&custom(&json!("text")));
    assert_eq!(blob.accept(&keep).warning, Some(CustomFault::NotAnObject));
}

#[test]
fn keep_custom_after_a_delete_removes_no_key() {
    let mut blob = Blob::new();
    blob.send(&custom(&json!({"tenant": 1})));
    blob.send(&json!({"op": "delete"}));
    assert_eq!(blob.send(&json!({"keep_custom": true})), Queued);
    assert_eq!(blob.removals(), json!([]));
}

#[test]
fn keep_custom_with_metadata_is_refused() {
    let both = r#"{"key":"k","filename":"f","content_type":null,"keep_custom":true,"metadata":{}}"#;
    assert_eq!(parse(both).unwrap_err().field.unwrap(), "keep_custom");
}
