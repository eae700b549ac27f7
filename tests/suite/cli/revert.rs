use super::planned::{FAST, Planned, metadata, page_with_tenant};
use super::{BUCKET, numbered};
use blobsync_tests::gcs::{Fault, Fields, Method};
use fastrand::Rng;
use serde_json::{Map, Value, json};

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_restores_every_field_and_can_be_run_before_and_again() {
    let planned = Planned::rows(numbered(20).map(|key| page_with_tenant(&key))).await;
    let early = planned.run("revert").await;
    early
        .exits(0)
        .says("0 written now, 20 with the old values already");
    assert_eq!(planned.calls(Method::Patch), 0);

    planned.run("apply").await.exits(0);
    planned.assert_safe().await;
    let run = planned.run("revert").await;
    run.exits(0)
        .says("lets a browser run")
        .says("20 written now");
    planned.assert_as_before();
    planned.run("revert").await.exits(0).says("0 written now");
    assert_eq!(planned.gcs.counts().of(Method::Patch, 200), 40);

    // The objects' versions have changed, so the plan's preconditions no longer hold.
    planned.run("apply").await.exits(1).says("Audit again");
    planned.assert_as_before();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_object_that_someone_changed_is_left_wholly_alone_but_other_fields_do_not_count() {
    let keys = ["renamed", "retagged", "replaced", "annotated"];
    let planned = Planned::rows(keys.map(page_with_tenant)).await;
    planned.run("apply").await.exits(0);
    planned.edit("renamed", &json!({"contentDisposition": "inline"}));
    planned.edit("retagged", &json!({"metadata": {"tenant": "other"}}));
    planned
        .gcs
        .put(BUCKET, "replaced", planned.fields("replaced"));
    let note = json!({"cacheControl": "no-store", "metadata": {"note": "x"}});
    planned.edit("annotated", &note);
    let changed = || keys[..3].iter().map(|key| planned.gcs.object(BUCKET, key));
    let before: Vec<_> = changed().collect();

    let run = planned.run("revert --json").await;
    assert_eq!(
        run.exits(1).outcomes(),
        json!({"renamed": "changed", "retagged": "changed", "replaced": "changed"})
    );
    assert!(changed().eq(before));
    let annotated = Fields {
        cache_control: Some("no-store".into()),
        metadata: [("note".into(), "x".into())].into(),
        ..Fields::of_type("text/html")
    };
    assert_eq!(planned.fields("annotated"), annotated);
}

#[tokio::test(flavor = "multi_thread")]
async fn old_values_that_are_refused_are_not_put_back_in_part() {
    let planned = Planned::rows([page_with_tenant("page")]).await;
    planned.run("apply").await.exits(0);
    let applied = metadata(&planned.gcs);
    planned.gcs.inject(Fault {
        method: Some(Method::Patch),
        times: Some(1),
        ..Fault::status(400)
    });
    planned.run("revert").await.exits(2).says("1 object failed");
    assert_eq!(metadata(&planned.gcs), applied);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_names_the_plan_that_a_later_audit_moved_aside() {
    let planned = Planned::pages(1).await;
    planned.run("apply").await.exits(0);
    let audit = format!("audit --bucket {BUCKET} --plan fix.jsonl");
    planned.user.run(&audit).await.exits(0);
    planned.run("revert").await.says("kept as fix.jsonl.1.");
    planned.user.run("revert fix.jsonl.1").await.exits(0);
    planned.assert_as_before();
}

fn text(random: &mut Rng) -> String {
    const LETTERS: [char; 16] = [
        'a', 'B', '0', ' ', '.', '/', '"', '\\', '%', ';', '=', 'é', '請', '😀', '\u{202e}', '\t',
    ];
    let length = random.usize(..6);
    (0..length)
        .map(|_| random.choice(LETTERS).unwrap())
        .collect()
}

/// One of `usual`, any text, or nothing.
fn header(random: &mut Rng, usual: &[&str]) -> Option<String> {
    match random.u8(..6) {
        0 => None,
        1 => Some(text(random)),
        _ => random.choice(usual).map(|it| (*it).to_owned()),
    }
}

fn custom(random: &mut Rng) -> Vec<(String, String)> {
    let keys = ["a", "A", "content_type", "metadata.a", "b-c"].into_iter();
    let entry = |key: &str| random.bool().then(|| (key.to_owned(), text(random)));
    keys.filter_map(entry).collect()
}

fn random_object(random: &mut Rng, number: usize) -> (Fields, Value) {
    const TYPES: [&str; 5] = [
        "text/html",
        "image/png",
        "image/svg+xml",
        "video/mp4",
        "application/pdf",
    ];
    let fields = Fields {
        content_type: header(random, &TYPES),
        content_disposition: header(random, &["inline", "attachment", "attachment; filename=b"]),
        cache_control: header(random, &["no-store", "public, max-age=60"]),
        metadata: custom(random).into_iter().collect(),
    };
    let custom = custom(random).into_iter();
    let custom: Map<_, _> = custom
        .map(|(key, value)| (key, json!((random.u8(..4) > 0).then_some(value))))
        .collect();
    let row = json!({
        "key": format!("{number}-{}", text(random)),
        "filename": format!("f{}", text(random)),
        "content_type": random.choice(TYPES),
        "disposition": random.choice(["", "inline", "attachment"]),
        "cache_control": random.choice(["", "private"]),
        "metadata": {"custom": custom},
    });
    (fields, row)
}

#[tokio::test(flavor = "multi_thread")]
async fn apply_gives_a_clean_audit_and_revert_the_same_bytes_for_random_metadata() {
    for seed in 0..4 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let planned = Planned::rows((0..250).map(|it| random_object(&mut random, it))).await;
        let run = planned.run(&format!("apply --json {FAST}")).await;
        assert!(run.exits(0).summary()["written"].as_u64().unwrap() > 200);
        let audit = format!("audit --bucket {BUCKET} blobs.jsonl");
        planned.user.run(&audit).await.exits(0);
        planned.run(&format!("revert {FAST}")).await.exits(0);
        planned.assert_as_before();
    }
}
