//! `audit` with no deployment, and the options that narrow it.

use super::scripted_api::ScriptedApi;
use super::{BUCKET, CommandOutput, EXPORTED, User, numbered, upload, upload_page};
use blobsync_tests::gcs::{Fields, Method, StandIn};
use serde_json::{Value, json};

fn column(run: &CommandOutput, name: &str) -> Value {
    run.lines().iter().map(|line| line[name].clone()).collect()
}

fn planned_keys(user: &User) -> Vec<String> {
    let plan = std::fs::read_to_string(user.home.path().join("fix.jsonl")).unwrap();
    let key = |line| {
        serde_json::from_str::<Value>(line).unwrap()["key"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let mut keys: Vec<String> = plan.lines().skip(1).map(key).collect();
    keys.sort();
    keys
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bucket_is_audited_with_no_deployment_and_only_what_could_run_is_found() {
    let gcs = StandIn::start(&[BUCKET]);
    let user = User::at("").listing(&gcs);
    upload(&gcs, "video", Fields::of_type("video/mp4"));
    user.run("audit --bucket blobsync-dev").await.exits(0);
    upload_page(&gcs, "page");
    upload(&gcs, "abandoned", Fields::default());
    gcs.put(BUCKET, "uploading", Fields::default());
    let run = user
        .run("audit --bucket gs://blobsync-dev/ --json --plan fix.jsonl")
        .await;
    run.exits(1)
        .says("1 object without a type and under an hour old");
    assert_eq!(
        column(&run, "key"),
        json!(["abandoned", "page", "uploading"])
    );
    assert_eq!(planned_keys(&user), ["abandoned", "page"]);
    assert!(gcs.calls().iter().all(|call| call.method == Method::List));

    let again = user
        .run("audit --bucket blobsync-dev --plan fix.jsonl")
        .await;
    again.says("kept as fix.jsonl.1");
    user.run("audit").await.exits(2).says("--bucket");
    user.run("audit --bucket Uploads")
        .await
        .exits(2)
        .says("not a bucket name");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lone_bucket_takes_the_exports_only_service() {
    let gcs = StandIn::start(&[BUCKET]);
    let user = User::at("").listing(&gcs);
    upload_page(&gcs, "a");
    let rows = "service_name,key,filename,content_type\ngcs,a,a.html,text/html\n";
    user.save("one.csv", rows);
    let run = user.run("audit --bucket blobsync-dev one.csv --json").await;
    assert_eq!(run.exits(1).json()["service_name"], "gcs");

    user.save("two.csv", format!("{rows}local,b,b.png,image/png\n"));
    let run = user.run("audit --bucket blobsync-dev two.csv").await;
    run.exits(2).says("several services: gcs, local");
    let run = user.run("audit --bucket gcs=blobsync-dev two.csv").await;
    run.exits(1).says("1 unsafe, 0 drifted, 0 missing");
    let untimed = user
        .run("audit --bucket blobsync-dev one.csv --plan fix.jsonl")
        .await;
    untimed.exits(2).says("--as-of");
    assert!(!user.home.path().join("fix.jsonl").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_prefix_a_kind_and_a_bucket_narrow_the_listing_and_the_repair() {
    let (api, gcs) = (ScriptedApi::start(), StandIn::start(&[BUCKET]));
    let user = User::at(api.url()).listing(&gcs);
    numbered(3000).for_each(|key| upload_page(&gcs, &key));
    upload_page(&gcs, "logos/page");
    upload(&gcs, "logos/video", Fields::of_type("video/mp4"));
    let rows =
        "key,filename,content_type\nlogos/video,v,video/mp4\nlogos/gone,g,a/b\nk00000,p,a/b\n";
    user.save("blobs.csv", rows);
    let audit =
        format!("audit blobs.csv --as-of {EXPORTED} --bucket {BUCKET} --prefix logos/ --json");
    let run = user.run(&audit).await;
    assert_eq!(column(&run, "kind"), json!(["unsafe", "drift", "missing"]));
    assert_eq!(gcs.calls().len(), 1);
    user.run(&format!("{audit} --kind unsafe --repair"))
        .await
        .exits(1);
    assert_eq!(api.recorded_keys(), ["logos/page"]);

    let many = user.run("audit --prefix k0 --json").await;
    assert_eq!(many.lines().len(), 3000);
    let unchecked = user.run("audit --kind drift").await;
    unchecked
        .exits(0)
        .says("Listed 3,002 objects.\nWithout an export, --kind drift checks nothing.");
    let drifted = user.run(&format!("{audit} --kind drift")).await;
    drifted.says("Listed 2 objects: 1 drifted.");
    let other = user.run("audit --bucket other").await;
    other.exits(2).says("google=blobsync-dev");
}

#[tokio::test(flavor = "multi_thread")]
async fn rules_keep_logos_inline_lift_a_forced_download_and_give_a_standing_header() {
    let gcs = StandIn::start(&[BUCKET]);
    let user = User::at("").listing(&gcs);
    let download = |content_type| Fields {
        content_disposition: Some("attachment".into()),
        ..Fields::of_type(content_type)
    };
    upload(&gcs, "logos/a", Fields::of_type("image/svg+xml"));
    upload(&gcs, "logos/b", download("application/octet-stream"));
    upload(&gcs, "logos/c", download("video/mp4"));
    upload_page(&gcs, "site/index.html");
    upload(&gcs, "variants/a", Fields::of_type("image/png"));
    user.save(
        "blobs.csv",
        "key,filename,content_type\nlogos/b,b.svg,image/svg+xml\n",
    );
    user.save(
        "rules.toml",
        "[[rule]]\nprefix = 'logos/'\ninline = ['image/svg+xml', 'video/mp4']\n\
         [[rule]]\nprefix = 'site/'\nunrecorded = 'ignore'\n\
         [[rule]]\nprefix = 'variants/'\ncache_control = 'public, max-age=60'\n",
    );
    let run = user
        .run("audit --bucket blobsync-dev blobs.csv --rules rules.toml --json")
        .await;
    run.exits(1)
        .says("1 object that a browser could run: ignored");
    assert_eq!(
        column(&run, "expected"),
        json!([
            {"content_type": "image/svg+xml", "content_disposition": null},
            {"content_disposition": null},
            {"cache_control": "public, max-age=60"},
        ])
    );

    user.run("rules rules.toml").await.exits(0);
    user.save("rules.toml", "[[rule]]\ninline = ['image/*']");
    user.run("rules rules.toml")
        .await
        .exits(2)
        .says("rules.toml, line 2");
    for command in ["audit blobs.csv", "put k --filename a --content-type a/b"] {
        let run = user
            .run(&format!("{command} --cache-control Cache-Control:public"))
            .await;
        run.exits(2).says("without the header's name");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn as_of_takes_every_spelling_that_changed_at_does() {
    let gcs = StandIn::start(&[BUCKET]);
    let user = User::at("").listing(&gcs);
    upload_page(&gcs, "a");
    user.save("blobs.csv", "key,filename,content_type\na,a,a/b\n");
    let audit = async |time| {
        let args = [
            "audit",
            "blobs.csv",
            "--bucket",
            BUCKET,
            "--plan",
            "fix.jsonl",
        ];
        user.run_with(&[&args[..], &["--as-of", time]].concat(), b"")
            .await
    };
    for time in ["2021-01-01 01:00:00.000 +0100", "2021-01-01 00:00:00 UTC"] {
        audit(time).await.exits(1);
        let plan = std::fs::read_to_string(user.home.path().join("fix.jsonl")).unwrap();
        assert!(plan.contains(&format!(r#""as_of":"{EXPORTED}""#)), "{plan}");
    }
    audit("2021-01-01 00:00:00")
        .await
        .exits(2)
        .says("it has no time zone");
}
