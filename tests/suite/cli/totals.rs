//! The totals that `audit` prints unless it is asked for every finding.

use super::{BUCKET, EXPORTED, User, numbered, upload};
use blobsync_tests::gcs::{Fields, StandIn};
use std::fmt::Write;

/// A user without a deployment, whose `blobs.csv` describes a bucket with several faults.
pub fn owner_of_a_mixed_bucket(gcs: &StandIn) -> User {
    let mut rows = "key,filename,content_type,changed_at\n".to_owned();
    let mut add = |count, prefix: &str, content_type: &str, header: Option<&str>| {
        for key in numbered(count).map(|it| format!("{prefix}/{it}")) {
            let fields = Fields {
                content_disposition: header.map(str::to_owned),
                ..Fields::of_type(content_type)
            };
            upload(gcs, &key, fields);
            writeln!(rows, "{key},name,{content_type},{EXPORTED}").unwrap();
        }
    };
    add(2, "pages", "text/html", None);
    add(30, "logos", "image/svg+xml", None);
    add(100, "videos", "video/mp4", None);
    add(4, "songs", "audio/mpeg", Some("attachment"));
    add(5, "photos", "image/png", Some("inline; filename=old"));
    add(9, "fine", "image/png", None);
    let mut user = User::at("").listing(gcs);
    user.variables.remove("BLOBSYNC_URL");
    user.save("blobs.csv", format!("{rows}lost,a,image/png,{EXPORTED}\n"));
    user.save("rules.toml", "[[rule]]\ninline = ['audio/mpeg']\n");
    user
}

/// The command that audits that bucket.
pub const AUDIT: &str = "audit --bucket blobsync-dev blobs.csv --rules rules.toml";

#[tokio::test(flavor = "multi_thread")]
async fn an_audit_and_its_plan_show_the_same_groups_and_call_outs() {
    const TOTALS: &str = "\
unsafe in blobsync-dev: 32 objects that a browser could run
   30 × image/svg+xml: shown inline → download
        logos/k00000, logos/k00001, logos/k00002
    2 × text/html: runs as a page → download
        pages/k00000, pages/k00001

drift in blobsync-dev: 109 objects with other differences
  100 × video/mp4: shown inline → download
        videos/k00000, videos/k00001, videos/k00002
    5 × file name corrected
        photos/k00000, photos/k00001, photos/k00002
    4 × audio/mpeg: download → shown inline
        songs/k00000, songs/k00001, songs/k00002

missing in blobsync-dev: 1 row without an object
    1 × missing from the bucket (left alone)
        lost

! 132 objects will stop displaying: 30 images, 100 videos, 2 pages.
  Browsers show these today, and will download them instead.
  A --rules file keeps a type displaying: `rule = [{inline = [\"video/mp4\"]}]`.
  Pages and SVG can then run, so allow those only for trusted uploaders.
+ 4 objects will begin to display: 4 audio files.
  Browsers download these today, and will show them instead.
Of 141 writes, 132 will add a download header and 4 will remove one.

";
    let gcs = StandIn::start(&[BUCKET]);
    let user = owner_of_a_mixed_bucket(&gcs);
    assert_eq!(user.run(AUDIT).await.exits(1).stdout, TOTALS);
    let planned = user.run(&format!("{AUDIT} --plan fix.jsonl")).await;
    assert_eq!(planned.says("a plan of 141 writes").stdout, TOTALS);
    let narrowed = user.run(&format!("{AUDIT} --kind unsafe")).await;
    narrowed.prints("32 objects will stop displaying: 30 images, 2 pages.");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plan_that_is_listed_in_full_has_its_call_outs_on_standard_error() {
    let gcs = StandIn::start(&[BUCKET]);
    let user = owner_of_a_mixed_bucket(&gcs);
    let json = user.run(&format!("{AUDIT} --plan a --json")).await;
    assert_eq!(json.says("132 objects will stop").lines().len(), 142);
    let all = user.run(&format!("{AUDIT} --plan b --all")).await;
    all.says("132 objects will stop").prints("videos/k00099");
}

#[tokio::test(flavor = "multi_thread")]
async fn thousands_of_types_fit_on_a_screen_with_exact_totals() {
    let gcs = StandIn::start(&[BUCKET]);
    let user = owner_of_a_mixed_bucket(&gcs);
    for key in numbered(2500) {
        upload(&gcs, &key, Fields::of_type(&format!("a/{key}+xml")));
    }
    let run = user.run("audit --bucket blobsync-dev").await;
    run.prints("1,502 × other types: runs as a page → download")
        .prints("30 × image/svg+xml")
        .prints("993 in 993 more groups")
        .prints("2,532 objects will stop displaying: 30 images, 2,502 pages.");
    assert!(run.stdout.lines().count() <= 25, "{run:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_suggested_rule_works_and_an_svg_that_begins_to_display_is_a_warning() {
    let gcs = StandIn::start(&[BUCKET]);
    let user = owner_of_a_mixed_bucket(&gcs);
    let advice = user.run(AUDIT).await.stdout;
    let rule = advice.split('`').find(|it| it.starts_with("rule ="));
    user.save("rules.toml", rule.unwrap());
    user.run(&format!("{AUDIT} --prefix videos/"))
        .await
        .exits(0);

    let download = Fields {
        content_disposition: Some("attachment".into()),
        ..Fields::of_type("image/svg+xml")
    };
    upload(&gcs, "logos/k00000", download);
    user.save("rules.toml", "[[rule]]\ninline = ['image/svg+xml']");
    let run = user.run(&format!("{AUDIT} --prefix logos/")).await;
    run.prints("! 1 object will begin to display: 1 image.")
        .prints("an SVG that is shown can run its scripts");
}
