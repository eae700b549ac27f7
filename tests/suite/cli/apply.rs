use super::planned::{FAST, Planned, page_with_tenant};
use super::{BUCKET, CommandOutput, User, numbered, upload_page};
use blobsync_tests::gcs::model::Preconditions;
use blobsync_tests::gcs::{Fault, Fields, Method};
use blobsync_tests::google_tokens::Google;
use blobsync_tests::stack::{binaries, python};
use serde_json::json;
use std::ffi::OsStr;
use std::process::Stdio;
use tokio::process::Command;

fn on_writes(fault: Fault) -> Fault {
    Fault {
        method: Some(Method::Patch),
        ..fault
    }
}

fn on_key(key: &str, status: u16) -> Fault {
    on_writes(Fault {
        key: Some(key.into()),
        ..Fault::status(status)
    })
}

/// Runs `apply` under another program, whose last arguments are the command.
async fn apply_under(
    user: &User,
    program: impl AsRef<OsStr>,
    script: &str,
    words: &str,
) -> CommandOutput {
    let mut command = Command::new(program);
    command
        .args(["-c", script])
        .arg(binaries().join("blobsync"));
    command
        .args(["apply", "fix.jsonl"])
        .args(words.split_whitespace());
    command
        .env_clear()
        .envs(&user.variables)
        .env("HOME", user.home.path());
    command.current_dir(user.home.path()).stdin(Stdio::null());
    command.output().await.unwrap().into()
}

#[tokio::test(flavor = "multi_thread")]
async fn each_object_gets_one_conditional_write_of_the_fields_that_differ_and_no_read() {
    let row = json!({
        "key": "a b/../é?#", "filename": "a.png", "content_type": "image/png",
        "metadata": {"custom": {"same": "1", "other": "2"}},
    });
    let photo = Fields {
        metadata: [("same".into(), "1".into())].into(),
        ..Fields::of_type("image/png")
    };
    let pages = numbered(40).map(|key| page_with_tenant(&key));
    let planned = Planned::rows(pages.chain([(photo, row)])).await;
    let generation = planned.gcs.object(BUCKET, "a b/../é?#").unwrap().generation;
    let run = planned.run("apply").await;
    run.exits(0)
        .says("The plan has 41 writes: 40 unsafe, 1 drifted.")
        .says("Applied 41 of 41 writes: 41 written now");
    run.prints("text/html: runs as a page → download")
        .prints("will stop displaying");
    let calls = planned.gcs.calls();
    assert_eq!(
        (calls.len(), planned.gcs.counts().of(Method::Patch, 200)),
        (41, 41)
    );
    let call = (calls
        .iter()
        .find(|it| it.key.as_deref() == Some("a b/../é?#")))
    .unwrap();
    assert_eq!(call.body, Some(json!({"metadata": {"other": "2"}})));
    let preconditions = format!("ifGenerationMatch={generation}&ifMetagenerationMatch=1");
    assert!(call.query.ends_with(&preconditions));
    let audit = format!("audit --bucket {BUCKET} blobs.jsonl");
    planned.user.run(&audit).await.exits(0);

    let again = planned.run("apply --json").await;
    assert_eq!(
        again.exits(0).json(),
        json!({
            "writes": 41, "written": 0, "already_done": 41, "resumed": 0, "safety_headers_only": 0,
            "changed": 0, "gone": 0, "failed": 0, "left": 0, "recorded": 0, "interrupted": false,
        })
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn objects_that_changed_since_the_audit_are_skipped_and_named_safely() {
    const HOSTILE: &str = "a\u{1b}[2J\u{202e}b";
    let gcs = Planned::bucket();
    for key in numbered(10).chain([HOSTILE.into()]) {
        upload_page(&gcs, &key);
    }
    let planned = Planned::audit(gcs, User::at(""), "").await;
    for key in numbered(6) {
        planned.edit(&key, &json!({"metadata": {"note": "x"}}));
    }
    planned
        .gcs
        .put(BUCKET, "k00006", Fields::of_type("text/html"));
    let delete = |bucket: &mut blobsync_tests::gcs::model::Bucket| {
        bucket.delete(HOSTILE, Preconditions::default())
    };
    planned.gcs.with_bucket(BUCKET, delete).unwrap();

    let text = planned.run("apply").await;
    text.exits(1)
        .says("Applied 3 of 11 writes")
        .says("7 objects skipped: changed since the audit")
        .says("and 2 more, which --json lists")
        .says(r"gs://blobsync-dev/a\u{1b}[2J\u{202e}b");
    let json = planned.run("apply --json").await;
    let outcomes = json.exits(1).outcomes();
    assert_eq!(
        (json.lines().len(), &outcomes[HOSTILE]),
        (9, &json!("gone"))
    );
    for key in numbered(7) {
        assert_eq!(outcomes[&key], "changed");
        assert_eq!(planned.fields(&key).content_type.unwrap(), "text/html");
    }
    let printed = text.stderr + &json.stdout;
    assert!(
        printed
            .bytes()
            .all(|byte| matches!(byte, b'\n' | b' '..=b'~'))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn throttles_errors_and_lost_replies_leave_each_object_written_once_in_each_direction() {
    let planned = Planned::pages(150).await;
    for (command, metageneration) in [("apply", 2), ("revert", 3)] {
        for (status, applied) in [(429, false), (503, false), (409, false), (500, true)] {
            planned.gcs.inject(Fault {
                share: Some(0.1),
                times: Some(8),
                applied,
                ..Fault::status(status)
            });
        }
        let run = planned.run(command).await;
        run.exits(0).says("150 of 150 writes").says("Trying again");
        for key in numbered(150) {
            let object = planned.gcs.object(BUCKET, &key).unwrap();
            assert_eq!(object.metageneration, metageneration);
        }
    }
    planned.assert_as_before();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_that_is_never_answered_is_found_by_a_read() {
    let planned = Planned::pages(1).await;
    planned.gcs.inject(on_writes(Fault {
        hang: true,
        applied: true,
        ..Fault::default()
    }));
    let run = planned.run("apply --json").await;
    assert_eq!(run.exits(0).summary()["already_done"], 1);
    assert_eq!(
        [Method::Patch, Method::Get].map(|it| planned.calls(it)),
        [1, 1]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn refused_content_still_gets_the_safety_headers_and_can_be_reverted() {
    // With the row's key as well, the custom metadata would be over GCS's limit.
    let (mut full, row) = page_with_tenant("full");
    full.metadata.insert("filler".into(), "x".repeat(8180));
    let planned = Planned::rows([(full, row), page_with_tenant("plain")]).await;
    for _ in 0..2 {
        let run = planned.run("apply --json").await;
        run.exits(1)
            .says("1 object got only the type and the disposition");
        assert_eq!(run.outcomes(), json!({"full": "safety_headers_only"}));
    }
    planned.assert_safe().await;
    planned.run("revert").await.exits(0).says("2 written now");
    planned.assert_as_before();
}

#[tokio::test(flavor = "multi_thread")]
async fn one_object_s_refusal_fails_that_object_alone_and_quotes_no_custom_value() {
    let planned = Planned::rows(numbered(80).map(|key| page_with_tenant(&key))).await;
    planned.gcs.inject(on_key("k00001", 403));
    planned.gcs.inject(Fault {
        message: Some("Invalid value secret-tenant".into()),
        ..on_key("k00002", 400)
    });
    let run = planned.run("apply --json").await;
    run.exits(2)
        .says("Applied 78 of 80")
        .says("storage.objects.update");
    assert_eq!(
        run.outcomes(),
        json!({"k00001": "failed", "k00002": "failed"})
    );
    assert!(!(run.stdout + &run.stderr).contains("secret-tenant"));
    planned.gcs.heal();
    planned.run("apply").await.exits(0).says("2 written now");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fault_of_the_whole_bucket_stops_the_run_with_advice() {
    let planned = Planned::pages(3000).await;
    let no_bucket = Fault {
        message: Some("The specified bucket does not exist.".into()),
        ..Fault::status(404)
    };
    for (fault, advice) in [
        (Fault::status(403), "storage.objects.update"),
        (Fault::status(401), "renew your Google credentials"),
        (no_bucket, "the bucket blobsync-dev does not exist"),
    ] {
        planned.gcs.heal();
        planned.gcs.inject(fault);
        for command in ["apply --json", "revert --json"] {
            let run = planned.run(command).await;
            run.exits(2).says("cannot be written to").says(advice);
            assert!(run.summary()["left"].as_u64().unwrap() > 2900);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_service_account_is_asked_for_a_token_that_can_write() {
    let google = Google::start(&[BUCKET]);
    google
        .gcs
        .configure(|behaviour| behaviour.required_token = None);
    upload_page(&google.gcs, "page");
    let user = (User::at("").with("BLOBSYNC_GOOGLE_ENDPOINT", google.url()))
        .with("GOOGLE_APPLICATION_CREDENTIALS", "key.json");
    user.save("key.json", google.rotate_key().to_string());
    let audit = format!("audit --bucket {BUCKET} --plan fix.jsonl");
    user.run(&audit).await.exits(1);
    user.run("apply fix.jsonl").await.exits(0);
    let token = google.gcs.calls().pop().unwrap().bearer_token.unwrap();
    assert!(token.contains("devstorage.full_control"), "{token}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_terminal_is_asked_first_unless_yes_is_given() {
    let answering = |answer: &str| {
        format!(
            "import os, pty, subprocess, sys\n\
             keyboard, terminal = pty.openpty()\n\
             os.write(keyboard, b'{answer}\\n')\n\
             sys.exit(subprocess.call(sys.argv[1:], stdin=terminal))"
        )
    };
    let planned = Planned::pages(2).await;
    let apply =
        async |answer, words| apply_under(&planned.user, python(), &answering(answer), words).await;
    for answer in ["no", ""] {
        let run = apply(answer, "").await;
        run.exits(1)
            .says("Type yes to apply it")
            .says("Nothing was changed");
    }
    assert!(planned.gcs.calls().is_empty());
    apply("yes", "").await.exits(0).says("2 written now");
    assert!(
        !apply("no", "--yes")
            .await
            .exits(0)
            .stderr
            .contains("Type yes")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_low_limit_on_open_files_is_kept_to() {
    let planned = Planned::pages(600).await;
    planned
        .gcs
        .configure(|behaviour| behaviour.patch_latency_ms = 50);
    let run = apply_under(
        &planned.user,
        "/bin/sh",
        r#"ulimit -n 128; exec "$0" "$@""#,
        FAST,
    )
    .await;
    run.exits(0).says("600 written now");
    assert!(!run.stderr.contains("Too many"), "{run:#?}");
}
