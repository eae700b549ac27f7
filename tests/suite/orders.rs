//! Timed changes leave the same record in every order of arrival, however often they are repeated.

use crate::records::Blob;
use blobsync_core::model::custom_metadata::CustomMetadata;
use blobsync_core::model::object::ObjectMetadata;
use blobsync_core::model::policy::Policy;
use blobsync_core::model::record::Status;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// A member that is left out, or has one of these values.
fn member(
    name: &'static str,
    values: &Value,
) -> impl Strategy<Value = Option<(String, Value)>> + use<> {
    let values = select(values.as_array().unwrap().clone());
    prop::option::of(values.prop_map(move |value| (name.to_owned(), value)))
}

fn change() -> impl Strategy<Value = Value> {
    let keys = ["a", "b", "c"].map(|key| member(key, &json!(["1", "2", null])));
    let custom = prop_oneof![
        4 => keys.prop_map(|keys| json!({"metadata": {"custom": keys.into_iter().flatten().collect::<Value>()}})),
        2 => Just(json!({"keep_custom": true})),
        1 => Just(json!({"metadata": {"custom": "invalid"}})),
        2 => Just(json!({"op": "delete"})),
    ];
    let members = [
        member("filename", &json!(["one", "two"])),
        member(
            "content_type",
            &json!(["application/pdf", "text/html", null]),
        ),
        member("serving", &json!(["binary", "download", "inline"])),
        member("disposition", &json!(["attachment", "inline", null])),
        member("cache_control", &json!(["no-store", "public", null])),
        member("force", &json!([true])),
    ];
    (custom, members).prop_map(|(mut change, members)| {
        change
            .as_object_mut()
            .unwrap()
            .extend(members.into_iter().flatten());
        change
    })
}

fn permutations<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    if items.is_empty() {
        return vec![Vec::new()];
    }
    let starting_with = |first: usize| {
        let rest = [&items[..first], &items[first + 1..]].concat();
        (permutations(&rest).into_iter()).map(move |rest| [&items[first..=first], &rest].concat())
    };
    (0..items.len()).flat_map(starting_with).collect()
}

fn after<'a>(changes: impl IntoIterator<Item = &'a Value>) -> Blob {
    let mut blob = Blob::new();
    for change in changes {
        blob.accept(change);
    }
    blob
}

/// The object after these changes, synced after each one that `syncs` picks and again at the end.
/// It starts with a `Cache-Control` and custom keys of its own.
fn object_after(changes: &[Value], syncs: [bool; 5]) -> ObjectMetadata {
    let own = json!({"cacheControl": "private", "metadata": {"a": "own", "z": "own"}});
    let (mut blob, mut object): (_, ObjectMetadata) =
        (Blob::new(), serde_json::from_value(own).unwrap());
    for (index, change) in changes.iter().enumerate() {
        blob.accept(change);
        if !syncs[index] && index + 1 < changes.len() {
            continue;
        }
        // It began with no disposition, so any download that no change chose was forced.
        let patch = Policy::default().for_object("bucket", "key").patch(
            &blob.record.fields.desired().unwrap(),
            &object,
            true,
        );
        let entries = object
            .metadata
            .entries()
            .into_iter()
            .chain(patch.metadata.entries());
        object = ObjectMetadata {
            content_type: patch.content_type.value().cloned(),
            content_disposition: patch
                .content_disposition
                .applied_to(object.content_disposition.as_ref())
                .cloned(),
            cache_control: patch
                .cache_control
                .applied_to(object.cache_control.as_ref())
                .cloned(),
            metadata: entries.collect::<CustomMetadata>().without_nulls(),
        };
        blob.sync();
    }
    object
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_order_leaves_the_record_of_the_time_order(
        mut changes in prop::collection::vec(change(), 2..=5), repeated: prop::sample::Index,
    ) {
        for (second, change) in changes.iter_mut().enumerate() {
            change["changed_at"] = json!(format!("2026-01-01T00:00:0{second}Z"));
        }
        let in_time_order = after(&changes).record;
        for order in permutations(&changes.iter().collect::<Vec<_>>()) {
            let repeat = *repeated.get(&order);
            let record = after(order.iter().copied().chain([repeat])).record;
            prop_assert_eq!(&record.fields, &in_time_order.fields, "{:?}", order);
            prop_assert_eq!(record.state, in_time_order.state);
        }
    }

    #[test]
    fn every_order_leaves_the_object_of_the_time_order_whenever_it_is_synced(
        mut changes in prop::collection::vec(change(), 2..=5), syncs: [bool; 5],
    ) {
        // A delete leaves its object as it finds it, so what stays on it does depend on the syncs.
        for (second, change) in changes.iter_mut().enumerate() {
            change["op"] = json!("put");
            change["changed_at"] = json!(format!("2026-01-01T00:00:0{second}Z"));
        }
        let in_time_order = object_after(&changes, [false; 5]);
        for order in permutations(&changes) {
            prop_assert_eq!(&object_after(&order, syncs), &in_time_order, "{:?}", order);
        }
    }

    #[test]
    fn a_status_gives_the_command_the_desired_state_that_the_worker_uses(
        changes in prop::collection::vec((change(), any::<bool>()), 1..=6),
    ) {
        let mut blob = Blob::new();
        for (change, is_synced) in changes {
            blob.accept(&change);
            if is_synced && blob.record.fields.has_blob() {
                blob.sync();
            }
            let status: Status = serde_json::from_value(blob.status()).unwrap();
            prop_assert_eq!(status.desired(), blob.record.fields.desired());
        }
    }

    #[test]
    fn two_records_of_one_object_merge_into_the_record_of_all_their_changes(
        mut changes in prop::collection::vec((change(), any::<bool>()), 2..=6),
    ) {
        for (second, (change, _)) in changes.iter_mut().enumerate() {
            change["changed_at"] = json!(format!("2026-01-01T00:00:0{second}Z"));
        }
        let share = |side| after(changes.iter().filter(|it| it.1 == side).map(|it| &it.0)).record;
        let mut merged = share(true);
        merged.merge_record(&share(false), crate::changes::NOW);
        let whole = after(changes.iter().map(|it| &it.0)).record;
        prop_assert_eq!((merged.fields, merged.state), (whole.fields, whole.state));
    }
}
