use super::scripted_api::ScriptedApi;
use super::{BUCKET, CommandOutput, User, numbered, pages, upload_page};
use blobsync_tests::gcs::{Fields, StandIn};
use blobsync_tests::stack::{binaries, python};
use std::process::Stdio;
use tokio::process::Command;

#[tokio::test(flavor = "multi_thread")]
async fn every_command_has_examples_and_completions() {
    let user = User::at("");
    let completions = user.run("completions bash").await;
    for command in [
        "audit", "import", "put", "delete", "status", "retry", "doctor",
    ] {
        let help = user.run(&format!("{command} --help")).await;
        help.exits(0).prints("Example");
        completions.exits(0).prints(command);
    }
    user.run("audit --repair")
        .await
        .exits(2)
        .says("BLOBSYNC_URL");
    user.run("retry").await.exits(2).says("--all");
    user.run("retry --cause x")
        .await
        .exits(2)
        .says("bucket_missing");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_uploaders_text_cannot_steer_the_terminal() {
    const KEY: &str = "a\u{1b}[2J\u{9b}\u{7f}\u{202e}\u{2028}b";
    let (api, gcs) = (ScriptedApi::start(), StandIn::start(&[BUCKET]));
    gcs.put(BUCKET, KEY, Fields::of_type("text/html"));
    let user = User::at(api.url()).listing(&gcs);
    user.save(
        "blobs.csv",
        format!("key,filename,content_type,service_name\n{KEY},f,a/b,\nk,f,,{KEY}\n"),
    );
    let (totals, table, json) = (
        user.run("audit blobs.csv").await,
        user.run("audit blobs.csv --all").await,
        user.run("audit --json").await,
    );
    for run in [&totals, &table] {
        run.prints(r"a\u{1b}[2J\u{9b}\u{7f}\u{202e}\u{2028}b");
    }
    assert_eq!(json.json()["key"], KEY);
    let totals = totals.stdout.replace(['×', '→'], "");
    for text in [totals, table.stdout, table.stderr, json.stdout] {
        assert!(
            text.bytes().all(|byte| matches!(byte, b'\n' | b' '..=b'~')),
            "{text:?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_closed_pipe_ends_a_report_quietly_and_does_not_stop_a_repair() {
    let (api, gcs) = (ScriptedApi::start(), StandIn::start(&[BUCKET]));
    numbered(600).for_each(|key| upload_page(&gcs, &key));
    let user = User::at(api.url()).listing(&gcs);
    user.save("blobs.csv", pages(numbered(600)));
    let into_closed_pipe = async |args| {
        let mut child = user.command(args).spawn().unwrap();
        drop(child.stdout.take());
        CommandOutput::from(child.wait_with_output().await.unwrap())
    };
    assert_eq!(
        into_closed_pipe(&["audit", "blobs.csv"])
            .await
            .exits(1)
            .stderr,
        ""
    );
    into_closed_pipe(&["audit", "blobs.csv", "--repair"])
        .await
        .says("600 queued");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_terminal_gets_progress_and_colour_unless_no_color_is_set() {
    const ON_A_TERMINAL: &str = "import pty, sys; pty.spawn(sys.argv[1:])";
    let (api, gcs) = (ScriptedApi::start(), StandIn::start(&[BUCKET]));
    upload_page(&gcs, "k00000");
    let user = User::at(api.url()).listing(&gcs).with("TERM", "xterm");
    user.save("blobs.csv", pages(numbered(1)));
    let screen = async |user: &User| {
        let mut command = Command::new(python());
        command.stdin(Stdio::null());
        command
            .args(["-c", ON_A_TERMINAL])
            .arg(binaries().join("blobsync"));
        command
            .args(["audit", "blobs.csv"])
            .current_dir(user.home.path());
        CommandOutput::from(
            command
                .env_clear()
                .envs(&user.variables)
                .output()
                .await
                .unwrap(),
        )
    };
    screen(&user)
        .await
        .prints("a second")
        .prints(" left")
        .prints("\u{1b}[31m\u{1b}[1munsafe");
    let plain = screen(&user.with("NO_COLOR", "1")).await;
    assert!(!plain.prints("unsafe in").stdout.contains("\u{1b}[31m"));
}
