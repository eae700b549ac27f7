//! The change document: what it takes, and what it refuses.

use blobsync_core::model::change::{Change, CustomFault, Op, Put, Refusal, Request, RequestError};
use blobsync_core::model::custom_metadata::CustomMetadata;
use blobsync_core::model::services::Services;
use blobsync_core::model::settings::Settings;
use jiff::Timestamp;
use serde_json::json;
use serde_json::value::RawValue;

/// The fixed time at which these tests parse and accept changes.
pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// Parses a change for a deployment with the services `google`, `other` and `alias`.
pub fn parse(json: &str) -> Result<Change, Refusal> {
    let settings =
        Settings::from_iter([("BLOBSYNC_SERVICES", "google=one, other = two, alias=two")]);
    let json: &RawValue = serde_json::from_str(json).unwrap();
    Change::parse(json, &Services::from_settings(&settings).unwrap(), NOW)
}

/// Parses a minimal put with these extra JSON members.
pub fn with(members: &str) -> Result<Change, Refusal> {
    parse(&format!(
        r#"{{"key":"k","filename":"f","content_type":null,{members}}}"#
    ))
}

/// Unwraps a parsed put. Panics on an error or any other operation.
pub fn put(change: Result<Change, Refusal>) -> Put {
    match change.unwrap().op {
        Op::Put(put) => put,
        Op::Delete | Op::Check => panic!("not a put"),
    }
}

fn custom_value(json: &str) -> Result<String, CustomFault> {
    let custom = put(with(&format!(r#""metadata":{{"custom":{{"a":{json}}}}}"#))).custom;
    custom.unwrap().map(|custom| custom.values()["a"].clone())
}

#[test]
fn custom_values_keep_their_digits_and_their_order() {
    let digits = "123456789012345678901234567890.10";
    assert_eq!(custom_value(digits).unwrap(), digits);
    assert_eq!(custom_value("1e999").unwrap(), "1e999");
    let spaced = r#"{ "z" : [ 1, "a  b\u003c\"" ] , "a": null }"#;
    assert_eq!(
        custom_value(spaced).unwrap(),
        r#"{"z":[1,"a  b<\""],"a":null}"#
    );
}

#[test]
fn custom_metadata_may_total_exactly_8_kib() {
    assert!(custom_value(&format!("\"{}\"", "x".repeat(8191))).is_ok());
    assert_eq!(
        custom_value(&format!("\"{}\"", "é".repeat(4096))),
        Err(CustomFault::TooLarge)
    );
}

#[test]
fn nothing_in_custom_metadata_refuses_the_change() {
    let deep = format!("{}{}", "[".repeat(1_000_000), "]".repeat(1_000_000));
    assert_eq!(custom_value(&deep), Err(CustomFault::TooLarge));
    assert_eq!(custom_value(r#""\ud800""#), Err(CustomFault::NotText));
    assert_eq!(custom_value(r#"["\ud800"]"#), Err(CustomFault::NotText));
    for (metadata, fault) in [
        (r#"{"custom":{"":1}}"#, CustomFault::BadKey),
        (r#"{"custom":{"a\nb":1}}"#, CustomFault::BadKey),
        (r#"{"custom":{"\ud800":1}}"#, CustomFault::NotText),
        (r#"{"\ud800":1}"#, CustomFault::NotText),
        (r#""{\"custom\":{\"a\":\"\ud800\"}}""#, CustomFault::NotText),
        (r#"{"custom":"text"}"#, CustomFault::NotAnObject),
    ] {
        assert_eq!(
            put(with(&format!(r#""metadata":{metadata}"#))).custom,
            Some(Err(fault))
        );
    }
}

#[test]
fn a_lone_surrogate_in_a_name_or_a_type_is_replaced() {
    let change = r#"{"key":"k","filename":"a\ud800\ud83e\udd80\udc00.html","content_type":"image/png\udfff"}"#;
    let put = put(parse(change));
    assert_eq!(put.filename.as_str(), "a\u{FFFD}🦀\u{FFFD}.html");
    assert_eq!(put.content_type.unwrap(), "image/png\u{FFFD}");
    let refusal = parse(r#"{"key":"k","filename":[97],"content_type":null}"#).unwrap_err();
    assert_eq!(refusal.message, "`filename` must be a string");
}

#[test]
fn a_bad_key_can_be_dropped() {
    let custom = put(with(r#""metadata":{"custom":{"":null,"a\nb":null}}"#)).custom;
    assert_eq!(custom, Some(Ok(CustomMetadata::default())));
}

#[test]
fn a_refusal_names_its_field() {
    for (members, field) in [
        (r#""key":"again""#, "key"),
        (r#""force":"yes""#, "force"),
        (r#""serving":"attachment""#, "serving"),
        (r#""priority":"high""#, "priority"),
        (r#""metadata":[]"#, "metadata"),
        (r#""metadata":"3""#, "metadata"),
        (r#""service_name":"\ud800""#, "service_name"),
        (r#""cache_control":"""#, "cache_control"),
        (r#""changed_at":1e999"#, "changed_at"),
        (r#""changed_at":"2026-05-01T10:00:00""#, "changed_at"),
        (
            r#""changed_at":"2027-01-15T08:05:00.000001Z""#,
            "changed_at",
        ),
    ] {
        assert_eq!(
            with(members).unwrap_err().field.as_deref(),
            Some(field),
            "{members}"
        );
    }
    assert!(with(r#""changed_at":"2027-01-15T08:05:00Z""#).is_ok());
}

#[test]
fn no_service_means_the_first_one_and_a_bucket_goes_by_its_first_name() {
    let service = |members| with(members).unwrap().blob.service_name.to_string();
    assert_eq!(service(r#""service_name":null"#), "google");
    assert_eq!(service(r#""service_name":"other""#), "other");
    assert_eq!(service(r#""service_name":"alias""#), "other");
}

#[test]
fn an_overlong_type_is_no_type() {
    let padded = format!("image/png{}x", " ".repeat(300));
    let change = json!({"key": "k", "filename": "f", "content_type": padded});
    assert_eq!(put(parse(&change.to_string())).content_type, None);
}

#[test]
fn a_request_may_reach_its_limits_and_not_pass_them() {
    let array = |length| serde_json::to_vec(&vec![1; length]).unwrap();
    assert!(matches!(Request::parse(&array(500)), Ok(Request::Many(all)) if all.len() == 500));
    assert!(matches!(
        Request::parse(&array(501)),
        Err(RequestError::TooManyChanges)
    ));
    let mut body = b"{}".to_vec();
    body.resize(4 * 1024 * 1024, b' ');
    assert!(Request::parse(&body).is_ok());
    body.push(b' ');
    assert!(matches!(Request::parse(&body), Err(RequestError::TooLarge)));
    assert!(matches!(
        Request::parse(b"\"\xFF\""),
        Err(RequestError::NotJson(_))
    ));
}
