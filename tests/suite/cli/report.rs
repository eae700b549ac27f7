//! The file that `audit --report` saves. `scripts/test-report` tests the page in a browser.

use super::totals::{AUDIT, owner_of_a_mixed_bucket};
use super::{BUCKET, User};
use blobsync_tests::gcs::StandIn;

fn read(user: &User, name: &str) -> String {
    std::fs::read_to_string(user.home.path().join(name)).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_report_says_what_was_audited_and_replaces_an_earlier_one() {
    let gcs = StandIn::start(&[BUCKET]);
    let user = owner_of_a_mixed_bucket(&gcs);
    let run = user.run(&format!("{AUDIT} --report page")).await;
    run.exits(1).says("Saved a report to page.");
    assert_eq!(run.stdout, user.run(AUDIT).await.stdout);
    let page = read(&user, "page");
    for words in [
        BUCKET,
        "blobs.csv, 151 rows",
        "rules.toml",
        "32 objects could run",
    ] {
        assert!(page.contains(words), "no {words:?} in {page}");
    }

    let narrowed = format!("{AUDIT} --report page --prefix logos/ --kind drift --json");
    user.run(&narrowed).await.exits(0);
    let page = read(&user, "page");
    for words in ["logos/", "Nothing of the chosen kinds", "not checked"] {
        assert!(page.contains(words), "no {words:?} in {page}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_destination_is_refused_before_the_listing_and_nothing_is_overwritten() {
    let gcs = StandIn::start(&[BUCKET]);
    let user = owner_of_a_mixed_bucket(&gcs);
    user.save("old/plan.jsonl", "{}");
    std::os::unix::fs::symlink("blobs.csv", user.home.path().join("link.html")).unwrap();
    let files = || ["blobs.csv", "rules.toml", "old/plan.jsonl"].map(|name| read(&user, name));
    let before = files();
    for (path, cause) in [
        ("./blobs.csv", "that is the export"),
        ("link.html", "that is the export"),
        ("rules.toml", "that is the file of rules"),
        ("old/../fix.html", "that is the plan"),
        (
            "old/plan.jsonl",
            "that file exists, and is not an HTML page",
        ),
        ("old", "that is not a regular file"),
        ("new/", "that is not a regular file"),
        ("-", "that is not a regular file"),
        ("new/page.html", "No such file or directory"),
    ] {
        let words = format!("{AUDIT} --plan fix.html --report {path}");
        let message = format!("the report cannot be saved as {path}: {cause}");
        user.run(&words).await.exits(2).says(&message);
    }
    for (path, cause) in [
        ("./blobs.csv", "that is the export"),
        ("rules.toml", "that is the file of rules"),
        ("old", "that is not a regular file"),
        ("new/", "that is not a regular file"),
        ("-", "that is not a regular file"),
        ("new/fix.jsonl", "No such file or directory"),
        ("blobs.csv/fix.jsonl", "not a directory. Choose another"),
    ] {
        let run = user.run(&format!("{AUDIT} --plan {path}")).await;
        run.exits(2)
            .says(&format!("the plan cannot be saved as {path}: {cause}"));
    }
    assert_eq!(files(), before);
    assert!(gcs.calls().is_empty());
}
