//! Rules, and how an object is judged by its own headers.

use blobsync_core::model::custom_metadata::CustomMetadata;
use blobsync_core::model::edit::Edit;
use blobsync_core::model::object::ObjectMetadata;
use blobsync_core::model::policy::{
    CacheControl, Desired, Filename, Policy, Rules, Serving, TypeLists, Unrecorded,
};
use blobsync_core::model::settings::Settings;
use fastrand::Rng;
use serde_json::json;

fn policy(rules: &str) -> Policy {
    let mut policy = Policy::default();
    policy.rules = rules.parse().unwrap();
    policy
}

fn object(content_type: Option<&str>, disposition: Option<&str>) -> ObjectMetadata {
    ObjectMetadata {
        content_type: content_type.map(Into::into),
        content_disposition: disposition.map(Into::into),
        ..ObjectMetadata::default()
    }
}

fn blob(content_type: &str) -> Desired {
    Desired {
        filename: Filename::new("a"),
        content_type: Some(content_type.into()),
        serving: Some(Serving::Binary),
        disposition: Edit::Keep,
        cache_control: Edit::Keep,
        custom: CustomMetadata::default(),
    }
}

#[test]
fn a_later_rule_overrides_an_earlier_one_setting_by_setting() {
    let policy = policy(
        r#"[[rule]]
           inline = ["Image/SVG+XML"]
           unrecorded = "guard"
           [[rule]]
           bucket = "public"
           prefix = "private/"
           inline = []"#,
    );
    for (bucket, key, serving) in [
        ("public", "logo", Serving::Inline),
        ("public", "private/logo", Serving::Binary),
        ("other", "private/logo", Serving::Inline),
    ] {
        let policy = policy.for_object(bucket, key);
        assert_eq!(policy.serving(&blob("image/svg+xml; a=b")), serving);
        assert_eq!(
            policy.serving(&blob("image/svg+xml, text/html")),
            Serving::Binary
        );
        assert_eq!(policy.unrecorded(), Some(Unrecorded::Guard));
    }
}

#[test]
fn a_faulty_rule_is_refused_with_its_line() {
    for (setting, cause) in [
        (r#"inlined = ["a/b"]"#, "unknown field `inlined`"),
        (r#"inline = ["image/*"]"#, "without wildcards"),
        (r#"inline = "a/b""#, "expected a sequence"),
        (
            r#"cache_control = "public; max-age=60""#,
            "not a Cache-Control directive",
        ),
        (
            r#"cache_control = "Cache-Control: public""#,
            "without the header's name",
        ),
        (r#"unrecorded = "delete""#, "`guard`"),
        (r#"bucket = "gs://uploads""#, "not a bucket name"),
        ("[[rules]]", "unknown field `rules`"),
    ] {
        let text = format!("\u{feff}# Logos\r\n[[rule]]\r\n{setting}\r\n");
        let error = text.parse::<Rules>().unwrap_err().to_string();
        assert!(
            error.starts_with("line 3: ") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_file_of_the_wrong_shape_is_told_how_to_write_a_rule() {
    for text in [
        "inline = [\"video/mp4\"]",
        "[[rules]]\ninline = [\"video/mp4\"]",
        "[rule]\ninline = [\"video/mp4\"]",
        "[[rule]]\ninline = \"video/mp4\"",
        "[[rule]]\nrule = [{inline = [\"video/mp4\"]}]",
    ] {
        let error = text.parse::<Rules>().unwrap_err().to_string();
        assert!(error.contains("with a line `[[rule]]`"), "{text}: {error}");
    }
}

#[test]
fn a_cache_control_value_must_be_a_list_of_directives() {
    for valid in [
        "no-store",
        " public,max-age=0 ",
        r#"private="a, b", Immutable"#,
    ] {
        assert_eq!(
            valid.parse::<CacheControl>().unwrap().as_str(),
            valid.trim()
        );
    }
    let long = "a".repeat(1025);
    for invalid in [
        "",
        "public,",
        "public max-age=1",
        "max-age",
        "max-age=1h",
        "max-age: 1",
        "a=\"b",
        "é",
        "a\r\nb",
        "cache-control=public",
        "CACHE_CONTROL=public",
        &long,
    ] {
        assert!(invalid.parse::<CacheControl>().is_err(), "{invalid}");
    }
}

#[test]
fn a_rule_replaces_an_objects_own_cache_control_only_through_a_plan() {
    let policy = policy("[[rule]]\ncache_control = 'public'");
    let policy = policy.for_object("bucket", "key");
    let set = |value: &str| Edit::Set(value.to_owned());
    for (given, held, synced, planned) in [
        (Edit::Keep, None, set("public"), set("public")),
        (Edit::Keep, Some("private"), Edit::Keep, set("public")),
        (Edit::Clear, Some("no-store"), set("public"), set("public")),
        (set("no-store"), None, set("no-store"), set("no-store")),
    ] {
        let blob = Desired {
            cache_control: given,
            ..blob("image/png")
        };
        let object = ObjectMetadata {
            cache_control: held.map(Into::into),
            ..object(None, None)
        };
        assert_eq!(policy.patch(&blob, &object, false).cache_control, synced);
        assert_eq!(
            policy
                .planned_patch(Some(&blob), &object, false)
                .cache_control,
            planned
        );
    }
}

#[test]
fn only_what_a_browser_could_run_is_unsafe() {
    let policy = policy("[[rule]]\ninline = ['application/rss+xml', 'text/xml']");
    let policy = policy.for_object("bucket", "key");
    let always = [
        "text/html",
        "Image/SVG+XML; a=b",
        "html",
        "image/png, text/html",
    ];
    let unless_downloaded = [
        "",
        "application/atom+XML",
        "text/xsl",
        "multipart/x-mixed-replace",
        "unknown/unknown",
        "application/unknown",
        "*/*",
    ];
    let never = [
        "video/mp4",
        "text/plain",
        "application/octet-stream",
        "application/rss+xml",
        "text/xml",
    ];
    for (types, expected) in [
        (&always[..], [true; 3]),
        (&unless_downloaded, [true, true, false]),
        (&never, [false; 3]),
    ] {
        for content_type in types {
            let headers = [None, Some("attachment; filename=a b"), Some("attachment")];
            let found = headers.map(|it| policy.is_unsafe(&object(Some(content_type), it)));
            assert_eq!(found, expected, "{content_type}");
        }
    }
    assert!(policy.is_unsafe(&object(None, Some("inline"))));
}

#[test]
fn a_page_that_is_taken_off_the_binary_list_is_unsafe_until_it_is_made_inline() {
    for (inline, is_unsafe) in [("image/png", true), ("text/html", false)] {
        let lists = [
            ("BLOBSYNC_BINARY_TYPES", "a/b"),
            ("BLOBSYNC_INLINE_TYPES", inline),
        ];
        let mut policy = Policy::default();
        policy.lists = TypeLists::from_settings(&Settings::from_iter(lists)).unwrap();
        let page = object(Some("text/html"), None);
        assert_eq!(
            policy.for_object("bucket", "key").is_unsafe(&page),
            is_unsafe
        );
    }
}

#[test]
fn a_guard_keeps_any_name_that_the_object_has() {
    let policy = Policy::default();
    let rewritten = "attachment; filename=\"a b.html\"; filename*=UTF-8''a%20b.html";
    for (held, expected) in [
        (None, Some("attachment")),
        (Some("inline"), Some("attachment")),
        (
            Some("Inline; filename=\"5%.html\""),
            Some("attachment; filename=\"5%.html\""),
        ),
        (Some("attachment; filename=a.html"), None),
        (Some("inline; filename=a b.html"), Some(rewritten)),
        (Some("filename=\"a b.html\""), Some(rewritten)),
        (
            Some("inline;; filename=x; filename*=UTF-8''a%20b.html"),
            Some(rewritten),
        ),
    ] {
        let patch = policy
            .for_object("bucket", "key")
            .guard(&object(Some("text/html"), held));
        assert_eq!(json!(patch)["contentType"], "application/octet-stream");
        assert_eq!(
            json!(patch)["contentDisposition"],
            json!(expected),
            "{held:?}"
        );
    }
}

#[test]
fn a_guarded_object_is_a_download_whatever_its_header_was() {
    let (policy, mut random) = (Policy::default(), Rng::with_seed(1));
    let pieces = [
        "inline",
        "attachment",
        "filename",
        "FILENAME*",
        "=",
        ";",
        " ",
        "\"",
        "\\",
        "UTF-8''",
        "%",
        "İ",
        "é",
        "a",
    ];
    for _ in 0..20_000 {
        let header: String = (0..random.usize(..9))
            .map(|_| random.choice(pieces).unwrap())
            .collect();
        let patch = policy
            .for_object("bucket", "key")
            .guard(&object(Some("text/html"), Some(&header)));
        let header = patch.content_disposition.applied_to(Some(&header));
        assert!(
            object(None, header.map(String::as_str)).is_attachment(),
            "{header:?}"
        );
    }
}
