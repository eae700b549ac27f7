//! Seeded properties of the parser, the media-type rule, the header and the message.

use crate::changes::{NOW, parse, put, with};
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::change::{Request, RequestError};
use blobsync_core::model::custom_metadata::CustomMetadata;
use blobsync_core::model::edit::Edit;
use blobsync_core::model::message::Revision;
use blobsync_core::model::message::SyncMetadata;
use blobsync_core::model::object::ObjectMetadata;
use blobsync_core::model::policy::{Desired, Disposition, Filename, Policy, StoredDisposition};
use jiff::{SignedDuration, Timestamp};
use percent_encoding::percent_decode_str;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use std::collections::BTreeMap;

fn text(longest: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(any::<char>(), 0..longest).prop_map(String::from_iter)
}

fn json_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text(12).prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(6), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn content_type() -> impl Strategy<Value = String> {
    let pieces = [
        "text/html",
        "TEXT/Html",
        "image/svg+xml",
        "image/png",
        "image/png",
        "video/webm",
        "*/*",
        ";",
        ";a=",
        ";a=b",
        ",",
        ",",
        " ",
        "\t",
        "\"",
        "\\",
        "/",
        "\r\n",
        "\0",
        "é",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..6).prop_map(|it| it.concat())
}

fn stored_header() -> impl Strategy<Value = String> {
    let pieces = [
        "attachment",
        "inline",
        "; filename=",
        "; filename*=",
        "UTF-8''",
        "\"",
        "\\",
        "a.zip",
        " ",
        "%",
        "é",
        ";",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..6).prop_map(|it| it.concat())
}

/// Custom metadata from so few keys and values that two maps are often equal, or empty.
fn few_keys() -> impl Strategy<Value = BTreeMap<String, String>> {
    prop::collection::btree_map("[ab\"]", "[12]", 0..3)
}

fn desired(content_type: &str, filename: &str) -> Desired {
    Desired {
        filename: Filename::new(filename),
        content_type: Some(content_type.into()),
        serving: None,
        disposition: Edit::Keep,
        cache_control: Edit::Keep,
        custom: CustomMetadata::default(),
    }
}

fn is_printable(header: &str) -> bool {
    header.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// Any byte, but mostly those that leave a request valid JSON, so that its fields get checked.
fn replacement_byte() -> impl Strategy<Value = u8> {
    prop_oneof![any::<u8>(), b' '..=b'~', b'0'..=b'9', Just(b'.')]
}

/// The fields for which a damaged change must be refused, by the rules in `docs/api.md`.
fn invalid_fields(change: &Value) -> Vec<&str> {
    let is_valid = |name: &str, value: &Value| match (name, value) {
        ("key", Value::String(key)) => key != ".",
        ("filename" | "content_type", Value::String(_)) | ("force", Value::Bool(_)) => true,
        ("metadata", Value::String(json)) => {
            serde_json::from_str(json).is_ok_and(|metadata: Value| metadata.is_object())
        }
        ("changed_at", Value::String(time)) => {
            (time.parse::<Timestamp>()).is_ok_and(|time| time <= NOW + SignedDuration::from_mins(5))
        }
        _ => false,
    };
    let fields = change.as_object().unwrap().iter();
    let invalid = fields.filter(|(name, value)| !is_valid(name, value));
    invalid.map(|(name, _)| name.as_str()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_write_names_exactly_the_custom_keys_that_must_change(
        wanted in few_keys(), held in few_keys(), removals in few_keys(),
    ) {
        let nulls = removals.keys().map(|key| (key.clone(), None));
        let values = wanted.iter().map(|(key, value)| (key.clone(), Some(value.clone())));
        let desired = Desired { custom: nulls.chain(values).collect(), ..desired("image/png", "f") };
        let object = ObjectMetadata { metadata: held.clone().into_iter().collect(), ..ObjectMetadata::default() };
        let patch = Policy::default().for_object("bucket", "key").patch(&desired, &object, false);

        let ours = wanted.keys().chain(removals.keys());
        let differing = ours.filter(|key| wanted.get(*key) != held.get(*key));
        let edits = differing.map(|key| (key.clone(), wanted.get(key).cloned()));
        prop_assert_eq!(patch.metadata, edits.collect());
    }

    #[test]
    fn a_damaged_request_is_refused_exactly_when_it_breaks_a_rule(
        damage in prop::collection::vec((any::<prop::sample::Index>(), replacement_byte()), 0..4),
    ) {
        let mut body = br#"{"key":"k","filename":"f","content_type":"a/b","force":true,
            "metadata":"{\"custom\":{\"a\":[1,\"\\u00e9\"]}}","changed_at":"2026-01-01T00:00:00Z"}"#
            .to_vec();
        for (index, byte) in damage {
            *index.get_mut(&mut body) = byte;
        }
        let is_readable = |reason: &str| reason.len() > 10 && !reason.contains(char::is_control);
        match (serde_json::from_slice::<Value>(&body), Request::parse(&body)) {
            (Err(_), Err(error @ RequestError::NotJson(_))) => {
                prop_assert!(is_readable(&error.to_string()));
            }
            (Ok(change), Ok(Request::One(json))) => {
                let (invalid, refusal) = (invalid_fields(&change), parse(json.get()).err());
                prop_assert_eq!(refusal.is_some(), !invalid.is_empty(), "{}", change);
                if let Some(refusal) = refusal {
                    prop_assert!(invalid.contains(&refusal.field.as_deref().unwrap()), "{:?}", refusal);
                    prop_assert!(is_readable(&refusal.message));
                }
            }
            (expected, parsed) => prop_assert!(false, "{:?} was read as {:?}", expected, parsed),
        }
    }

    #[test]
    fn what_an_uploader_chooses_never_refuses_a_change(
        filename in text(400), content_type in text(300), custom in json_value(),
    ) {
        let change = json!({
            "key": "k", "filename": filename, "content_type": content_type,
            "metadata": {"custom": custom},
        });
        prop_assert!(parse(&change.to_string()).is_ok());
    }

    #[test]
    fn a_custom_value_is_its_text_or_its_compact_json(value in json_value()) {
        let metadata = json!({"custom": {"a": value}});
        let custom = put(with(&format!(r#""metadata":{metadata:#}"#))).custom.unwrap().unwrap();
        let as_text = put(with(&format!(r#""metadata":{}"#, json!(metadata.to_string())))).custom;
        let expected = match value {
            Value::Null => None,
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        };
        prop_assert_eq!(custom.values().remove("a"), expected);
        prop_assert_eq!(as_text, Some(Ok(custom)));
    }

    #[test]
    fn no_reading_of_a_served_type_runs_as_a_page(given in content_type()) {
        let object = ObjectMetadata::default();
        let patch = Policy::default().for_object("bucket", "key").patch(&desired(&given, "f"), &object, false);
        prop_assert!(is_printable(patch.content_type.value().unwrap()));
        // A client may obey any of the values between commas.
        for value in patch.content_type.value().unwrap().to_lowercase().split(',') {
            let essence = value.split(';').next().unwrap().trim();
            prop_assert!(!["text/html", "image/svg+xml"].contains(&essence));
            let is_forced = patch.content_disposition.value().is_some_and(|it| it.starts_with("attachment;"));
            prop_assert!(is_forced || essence == "image/png" || !essence.contains('/'));
        }
    }

    #[test]
    fn an_object_matches_once_it_has_been_written(
        given in content_type(), old in content_type(), name in text(20),
        had in prop::option::of(stored_header()),
    ) {
        let (policy, desired) = (Policy::default(), desired(&given, &name));
        let mut object = ObjectMetadata {
            content_type: Some(old),
            content_disposition: had,
            ..ObjectMetadata::default()
        };
        let patch = policy.for_object("bucket", "key").patch(&desired, &object, false);
        object.content_type = patch.content_type.value().cloned();
        object.content_disposition = patch.content_disposition.applied_to(object.content_disposition.as_ref()).cloned();
        prop_assert!(!policy.for_object("bucket", "key").patch(&desired, &object, false).changes(&object));
    }

    #[test]
    fn no_file_name_breaks_out_of_its_header(name in text(400)) {
        let header = Disposition::Inline.header(&Filename::new(&name));
        prop_assert!(is_printable(&header) && !header.contains('\\'));
        prop_assert_eq!((header.matches('"').count(), header.matches(';').count()), (2, 2));
        let stored = StoredDisposition::parse(Some(&header)).unwrap();
        prop_assert!(stored.is(Disposition::Inline) && stored.names(&Filename::new(&name)));
        let saved_as = percent_decode_str(header.split_once("UTF-8''").unwrap().1).decode_utf8().unwrap();
        prop_assert!(saved_as.chars().count() <= 255);
        let is_unsafe = saved_as.contains(['/', '\\', '\0', '\r', '\n', '\u{202E}']);
        prop_assert!(!is_unsafe);
    }

    #[test]
    fn a_long_name_is_cut_and_keeps_its_extension(stem in "[aé.]{255,400}", extension in "[a-z]{1,8}") {
        let cut = Filename::new(&format!("{stem}.{extension}"));
        prop_assert_eq!(cut.as_str().chars().count(), 255);
        let (kept, ending) = cut.as_str().rsplit_once('.').unwrap();
        prop_assert!(stem.starts_with(kept) && ending == extension);
    }

    #[test]
    fn any_key_travels_in_a_body_that_sqs_takes(key in text(40), odd in "[\u{FFFE}\u{FFFF}\u{1}a]", revision: u64) {
        let blob = |key: &str| format!("google/{key}{odd}").parse::<BlobId>();
        prop_assert_eq!(blob(&key).is_err(), key.contains(['\r', '\n']));
        let blob = blob(&key.replace(['\r', '\n'], "")).unwrap();
        let message = SyncMetadata { blob, revision: Revision(revision) };
        let body = message.encode();
        let is_allowed = |letter| matches!(letter, ' '..='\u{FFFD}' | '\u{10000}'..);
        prop_assert!(body.chars().all(is_allowed));
        prop_assert_eq!(SyncMetadata::decode(&body), Ok(message));
    }
}
