use super::*;
use crate::fields::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE, FieldValues};
use fastrand::Rng;
use jiff::Timestamp;

const BINARY: &str = "application/octet-stream|attachment";

/// Fields from `type|disposition|cache control|custom value`, where an empty part is absent.
fn values(text: &str) -> FieldValues {
    let names = [
        CONTENT_TYPE,
        CONTENT_DISPOSITION,
        CACHE_CONTROL,
        "metadata.owner",
    ];
    let parts = text.split('|').chain(std::iter::repeat(""));
    let parts = parts.map(|part| (!part.is_empty()).then(|| part.to_owned()));
    names.map(String::from).into_iter().zip(parts).collect()
}

fn finding(old: &str, new: &str) -> Finding {
    Finding {
        kind: Kind::Drift,
        service_name: "google".parse().unwrap(),
        bucket: "uploads".into(),
        key: "key".into(),
        generation: 1,
        metageneration: 1,
        old: values(old),
        new: values(new),
        as_of: Timestamp::UNIX_EPOCH,
        row: None,
        changed_since_export: false,
        is_uploading: false,
    }
}

fn summary_of(findings: &[Finding]) -> Summary {
    let mut summary = Summary::default();
    for finding in findings {
        summary.add(finding);
    }
    summary
}

fn label(finding: Finding) -> String {
    summary_of(&[finding]).sections()[0].groups[0].label()
}

/// Findings of every sort. About a third have one of `made_up_types` video types.
fn random_findings(random: &mut Rng, made_up_types: u32) -> Vec<Finding> {
    let one = |_| {
        let video = format!("video/x-{}", random.u32(..made_up_types));
        let (old, new) = match random.u8(..6) {
            0 | 1 => (video.clone(), video + "|attachment"),
            2 => ("text/html".into(), BINARY.into()),
            3 => (BINARY.into(), "image/png".into()),
            4 => ("a/zip".into(), "a/zip|attachment".into()),
            _ => ("image/png".into(), format!("image/png||no-store|{video}")),
        };
        Finding {
            kind: [Kind::Unsafe, Kind::Drift, Kind::Drift, Kind::Missing][random.usize(..4)],
            bucket: format!("bucket-{}", random.u8(..2)),
            key: random.u32(..20_000).to_string(),
            changed_since_export: random.u8(..10) == 0,
            is_uploading: random.u8(..20) == 0,
            ..finding(&old, &new)
        }
    };
    (0..8000).map(one).collect()
}

/// Runs a check on seeded findings, with few types and with more than there is room for.
fn for_each_seed(check: impl Fn(&mut Rng, Vec<Finding>)) {
    for (seed, made_up_types) in (0..12).zip([3, 200, 100_000].into_iter().cycle()) {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let findings = random_findings(&mut random, made_up_types);
        check(&mut random, findings);
    }
}

#[test]
fn a_label_says_what_the_write_does() {
    #[rustfmt::skip]
    let cases = [
        ("image/svg+xml", BINARY, "image/svg+xml: shown inline → download"),
        ("Text/HTML ; charset=utf-8", BINARY, "text/html: runs as a page → download"),
        ("", BINARY, "no type: could run as a page → download"),
        ("image/png;a=b,text/html", BINARY, "malformed type: could run as a page → download"),
        ("text/html", "image/png", "text/html: runs as a page → shown inline, type changed to image/png"),
        ("video/mp4|attachment", "video/mp4", "video/mp4: download → shown inline"),
        ("video/mp4|attachment; a b", "video/mp4|attachment", "video/mp4: shown inline → download"),
        ("image/gif", "image/png", "image/gif: type changed to image/png"),
        ("a/zip", "a/zip|attachment", "download header added"),
        ("a/zip|attachment", "a/zip", "download header removed"),
        ("a/b|attachment", "a/b|attachment; filename=b", "file name corrected"),
        ("image/png", "image/png|inline", "Content-Disposition set"),
        ("image/png|inline", "image/png", "Content-Disposition removed"),
        ("a/b", "a/b||no-store", "Cache-Control set"),
        ("a/b||private", "a/b", "Cache-Control removed"),
        ("a/b||private|x", "a/b||no-store|y", "Cache-Control replaced, custom keys differ"),
    ];
    for (old, new, expected) in cases {
        assert_eq!(label(finding(old, new)), expected);
    }
}

#[test]
fn a_finding_without_a_write_says_why_and_has_no_effect() {
    let mut findings = [(); 3].map(|()| finding("video/mp4", BINARY));
    findings[0].kind = Kind::Missing;
    findings[1].is_uploading = true;
    findings[2].changed_since_export = true;
    assert_eq!(summary_of(&findings).effects, Effects::default());
    assert_eq!(
        findings.map(label),
        [
            "missing from the bucket",
            "upload in flight",
            "changed since the export"
        ]
    );
}

#[test]
fn an_svg_that_is_already_a_download_stops_displaying_when_it_loses_its_type() {
    let effects = summary_of(&[finding("image/svg+xml|attachment", BINARY)]).effects;
    assert_eq!(effects.stop_displaying, [(Media::Image, 1)].into());
    assert_eq!(effects.attachments_added, 0);
}

#[test]
fn a_sample_has_no_custom_value_and_no_long_text() {
    let long = "é".repeat(50_000);
    let mut finding = finding(&format!("{long}|{long}|{long}|secret"), BINARY);
    let custom = |number| (format!("metadata.{number}{long}"), Some("secret".into()));
    finding.new.extend((0..20).map(custom));
    let summary = summary_of(&[finding]);
    let held = format!("{summary:?}");
    assert!(held.len() < 3000 && !held.contains("secret"), "{held}");
    let sample = &summary.sections()[0].groups[0].samples[0];
    assert_eq!(sample.custom_keys.len() + sample.more_custom_keys, 21);
}

#[test]
fn the_groups_add_up_to_the_findings_and_come_in_order() {
    for_each_seed(|_, findings| {
        let summary = summary_of(&findings);
        let (sections, mut planned) = (summary.sections(), 0);
        for section in &sections {
            let is_in_it = |it: &&Finding| it.kind == section.kind && it.bucket == section.bucket;
            assert_eq!(
                section.count,
                findings.iter().filter(is_in_it).count() as u64
            );
            assert!(section.groups.is_sorted_by_key(|it| Reverse(it.count)));
            let groups = section.groups.iter().filter(|it| it.is_planned);
            planned += groups.map(|it| it.count).sum::<u64>();
        }
        assert!(sections.is_sorted_by_key(|it| (it.kind, Reverse(it.count))));
        assert_eq!(sections.iter().map(|it| it.count).sum::<u64>(), 8000);
        assert_eq!((summary.total(), summary.planned), (8000, planned));
    });
}

#[test]
fn the_effects_are_exact_however_many_groups_are_folded() {
    for_each_seed(|_, findings| {
        let planned = |prefix: &str| {
            let types = findings.iter().filter(|it| it.is_planned());
            let types = types.filter_map(|it| it.old[CONTENT_TYPE].as_ref());
            types.filter(|it| it.starts_with(prefix)).count() as u64
        };
        let [videos, pages, zips, binaries] =
            ["video/", "text/", "a/", "application/"].map(planned);
        let expected = Effects {
            attachments_added: videos + pages + zips,
            attachments_removed: binaries,
            stop_displaying: [(Media::Video, videos), (Media::Page, pages)].into(),
            begin_displaying: [(Media::Image, binaries)].into(),
            begin_running: 0,
        };
        assert_eq!(summary_of(&findings).effects, expected);
    });
}

#[test]
fn swapping_old_and_new_swaps_the_effects() {
    for_each_seed(|_, mut findings| {
        let forward = summary_of(&findings).effects;
        for finding in &mut findings {
            std::mem::swap(&mut finding.old, &mut finding.new);
        }
        let expected = Effects {
            attachments_added: forward.attachments_removed,
            attachments_removed: forward.attachments_added,
            begin_running: forward.stop_displaying[&Media::Page],
            stop_displaying: forward.begin_displaying,
            begin_displaying: forward.stop_displaying,
        };
        assert_eq!(summary_of(&findings).effects, expected);
    });
}

#[test]
fn the_order_of_the_findings_changes_nothing() {
    for_each_seed(|random, mut findings| {
        let first = summary_of(&findings);
        random.shuffle(&mut findings);
        assert!(summary_of(&findings) == first);
        findings.sort_by(|a, b| b.old.cmp(&a.old));
        assert!(summary_of(&findings) == first);
    });
}

#[test]
fn made_up_types_are_folded_and_do_not_crowd_out_a_common_one() {
    let made_up = |number| finding(&format!("audio/{number}"), BINARY);
    let mut findings: Vec<_> = (0..20_000).map(made_up).collect();
    findings.push(finding("video/mp4", BINARY));
    let summary = summary_of(&findings);
    let groups = &summary.sections()[0].groups;
    assert_eq!(groups.len(), MAX_TYPED_GROUPS + 1);
    assert_eq!(groups[0].label(), "other types: shown inline → download");
    assert_eq!(groups[0].count, 19_001);
    assert!(groups.iter().any(|it| it.content_type == Some("video/mp4")));
    assert!(groups.iter().all(|it| it.samples.len() <= 4));
}
