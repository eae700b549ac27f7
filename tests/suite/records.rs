//! What a change does to a record.

use crate::changes::{NOW, parse};
use blobsync_core::model::change::{CustomFault, Priority};
use blobsync_core::model::policy::{Policy, TypeLists};
use blobsync_core::model::record::ChangeOutcome::{Deleted, Queued, Stale, Unchanged};
use blobsync_core::model::record::{Accepted, ChangeOutcome, Record, ServingState, State, Status};
use blobsync_core::model::settings::Settings;
use serde_json::{Value, json};
use std::time::Duration;

/// One blob's record, to which a test applies changes directly, with no table or worker.
pub struct Blob {
    /// The record as the changes so far have left it.
    pub record: Record,
    policy: Policy,
}

impl Blob {
    /// The blob `google/k`, before its first change.
    pub fn new() -> Self {
        let record = Record::unknown("google/k".parse().unwrap(), NOW);
        Self {
            record,
            policy: Policy::default(),
        }
    }

    /// Applies a put of the PNG `a.png`, with `fields` added to it or overriding it.
    pub fn accept(&mut self, fields: &Value) -> Accepted {
        let mut change = json!({"key": "k", "filename": "a.png", "content_type": "image/png"});
        change
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        self.record
            .accept(&parse(&change.to_string()).unwrap(), &self.policy, NOW)
    }

    fn send(&mut self, fields: &Value) -> ChangeOutcome {
        self.accept(fields).outcome
    }

    /// Marks the record synced, as a worker does after a successful write.
    pub fn sync(&mut self) {
        self.record
            .mark_synced(self.record.attempt(1), Some(self.served()), NOW);
    }

    fn served(&self) -> ServingState {
        ServingState {
            serving: (self.policy.for_blob(&self.record.blob))
                .serving(&self.record.fields.desired().unwrap()),
            forced_download: None,
        }
    }

    /// The blob's status, as the API's JSON.
    pub fn status(&self) -> Value {
        json!(Status::from(&self.record))
    }

    fn removals(&self) -> Value {
        self.status()["keys_to_remove"].take()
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
    assert_eq!(blob.status()["content_type"], Value::Null);
}

#[test]
fn a_changed_list_makes_the_same_put_a_change() {
    let mut blob = Blob::new();
    blob.send(&json!({}));
    blob.sync();
    let settings = Settings::from_iter([("BLOBSYNC_BINARY_TYPES", "text/html, Image/PNG")]);
    blob.policy.lists = TypeLists::from_settings(&settings).unwrap();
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

    // The object may have been uploaded again, with that key.
    let forced = json!({"force": true, "metadata": {"custom": {"draft": null}}});
    assert_eq!(blob.send(&forced), Queued);
    assert_eq!(blob.removals(), json!(["draft"]));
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
    assert_eq!(blob.record.fields.changed_at(), ahead);
}

#[test]
fn a_late_put_removes_the_keys_that_it_named_and_the_newer_one_lacks() {
    let mut blob = Blob::new();
    blob.send(&json!({"changed_at": at(2), "metadata": {"custom": {"kept": 1}}}));
    let accepted = blob.accept(&json!({
        "changed_at": at(1), "filename": "old",
        "metadata": {"custom": {"kept": null, "dropped": null, "set": 1}},
    }));
    assert_eq!((accepted.outcome, accepted.stale), (Queued, false));
    assert_eq!(blob.removals(), json!(["dropped", "set"]));
    assert_eq!(blob.status()["filename"], "a.png");
}

#[test]
fn a_change_of_unknown_time_that_loses_removes_no_key() {
    let mut blob = Blob::new();
    blob.send(&json!({}));
    let row = json!({"changed_at": "1970-01-01T00:00:00Z", "metadata": {"custom": {"tenant": 1}}});
    assert_eq!(blob.send(&row), Stale);
    assert_eq!(blob.removals(), json!([]));
}

#[test]
fn a_late_change_is_stale_only_when_it_adds_nothing() {
    let mut blob = Blob::new();
    blob.send(&json!({"changed_at": at(5), "disposition": "inline"}));
    blob.sync();
    let late =
        json!({"changed_at": at(2), "disposition": "attachment", "cache_control": "no-store"});
    assert_eq!(blob.send(&late), Queued);
    assert_eq!(blob.status()["disposition"], "inline");
    assert_eq!(blob.status()["cache_control"], "no-store");
    blob.sync();
    assert_eq!(blob.send(&late), Stale);
    let forced = blob.accept(&json!({"changed_at": at(2), "force": true}));
    assert_eq!((forced.outcome, forced.stale), (Queued, true));

    assert_eq!(
        blob.send(&json!({"changed_at": at(3), "op": "delete"})),
        Queued
    );
    assert_eq!(blob.status()["cache_control"], Value::Null);
    assert_eq!(blob.send(&late), Stale);
    assert_eq!(blob.status()["changed_at"], at(5));
}

#[test]
fn a_null_takes_a_header_off_once_and_only_if_a_change_set_it() {
    let set =
        json!({"changed_at": at(1), "disposition": "attachment", "cache_control": "no-store"});
    let null = json!({"changed_at": at(2), "cache_control": null});
    let mut blob = Blob::new();
    blob.send(&null);
    assert_eq!(blob.status()["headers_to_remove"], json!([]));
    blob.sync();
    assert_eq!(blob.send(&set), Queued);
    assert_eq!(blob.status()["headers_to_remove"], json!(["cache_control"]));
    assert_eq!(blob.status()["disposition"], "attachment");
    blob.sync();
    assert_eq!([blob.send(&set), blob.send(&null)], [Stale, Unchanged]);
    assert_eq!(blob.status()["headers_to_remove"], json!([]));
}

#[test]
fn the_caller_s_verdict_stands_while_the_blob_has_its_type() {
    let mut blob = Blob::new();
    blob.send(&json!({"serving": "download"}));
    blob.sync();
    assert_eq!(blob.send(&json!({})), Unchanged);
    blob.send(&json!({"content_type": "Image/PNG; a=b"}));
    assert_eq!(blob.status()["serving"], "download");
    blob.send(&json!({"content_type": "image/gif"}));
    assert_eq!(blob.status()["serving"], Value::Null);
}

#[test]
fn removals_gather_until_the_current_revision_is_synced() {
    let mut blob = Blob::new();
    blob.send(&custom(&json!({"a": 1, "b": 1})));
    blob.send(&custom(&json!({"c": 1})));
    let overtaken = blob.record.attempt(1);
    blob.send(&json!({"op": "delete"}));
    blob.send(&custom(&json!({"b": 2})));
    blob.record.mark_synced(overtaken, Some(blob.served()), NOW);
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
    assert_eq!(blob.status()["filename"], "b.png");
    assert_eq!(blob.status()["metadata"]["custom"], json!({"kept": "1"}));
    assert_eq!(blob.removals(), json!(["dropped"]));
    blob.sync();
    assert_eq!(blob.send(&keep), Unchanged);

    blob.send(&custom(&json!("text")));
    assert_eq!(blob.accept(&keep).warning, Some(CustomFault::NotAnObject));
}

#[test]
fn after_a_delete_the_old_keys_stay_until_valid_custom_metadata_lacks_them() {
    for says_nothing in [json!({"keep_custom": true}), custom(&json!("invalid"))] {
        let mut blob = Blob::new();
        blob.send(&custom(&json!({"tenant": 1, "dropped": 1})));
        blob.send(&custom(&json!({"tenant": 1})));
        blob.send(&json!({"op": "delete"}));
        assert_eq!(blob.send(&says_nothing), Queued);
        assert_eq!(blob.status()["metadata"]["custom"], json!({}));
        assert_eq!(blob.removals(), json!(["dropped"]));
        blob.sync();
        assert_eq!(blob.send(&custom(&json!({}))), Queued);
        assert_eq!(blob.removals(), json!(["tenant"]));
    }
}

#[test]
fn keep_custom_with_metadata_is_refused() {
    let both = r#"{"key":"k","filename":"f","content_type":null,"keep_custom":true,"metadata":{}}"#;
    assert_eq!(parse(both).unwrap_err().field.unwrap(), "keep_custom");
}
