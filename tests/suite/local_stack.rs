//! `scripts/dev` itself.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use blobsync_cloud::https;
use blobsync_core::model::settings::Settings;
use blobsync_tests::stack::{binaries, root};
use blobsync_tests::waiting::eventually;
use serde_json::Value;
use tempfile::TempDir;

fn dev(directory: &Path) -> Command {
    let mut command = Command::new(root().join("scripts/dev"));
    command
        .arg("--until-stdin-closes")
        .args([Path::new("--dir"), directory])
        .args([Path::new("--binaries"), binaries()])
        .env_remove("STORAGE_EMULATOR_HOST")
        .env("TMPDIR", directory)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    command
}

/// Starts a stack, and returns it with the addresses of its two servers.
async fn start(directory: &Path) -> (Child, [String; 2]) {
    let mut child = dev(directory).stderr(Stdio::inherit()).spawn().unwrap();
    eventually("the stack", async || {
        assert_eq!(child.try_wait().unwrap(), None);
        directory.join("env").exists()
    })
    .await;
    let json = fs::read(directory.join("stack.json")).unwrap();
    let description: Value = serde_json::from_slice(&json).unwrap();
    let addresses = ["AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST"].map(|name| {
        let url = description["exports"][name].as_str().unwrap();
        url.strip_prefix("http://").unwrap().to_owned()
    });
    for address in &addresses {
        assert!(address.starts_with("127.0.0.1:"));
        TcpStream::connect(address).unwrap();
    }
    (child, addresses)
}

async fn assert_closed(addresses: &[String]) {
    for address in addresses {
        eventually("the port to close", async || {
            TcpStream::connect(address).is_err()
        })
        .await;
    }
}

fn refusal(mut command: Command) -> String {
    let mut child = command.spawn().unwrap();
    let _open = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn a_stack_holds_its_directory_until_sigterm_and_then_leaves_nothing_running() {
    let directory = TempDir::with_prefix("with a space ").unwrap();
    let (mut child, addresses) = start(directory.path()).await;

    assert!(refusal(dev(directory.path())).contains("already running"));
    assert!(directory.path().join("env").exists());

    let _open = child.stdin.take();
    let terminate = format!("kill -TERM {}", child.id());
    Command::new("sh")
        .args(["-c", &terminate])
        .status()
        .unwrap();
    assert!(child.wait().unwrap().success());
    assert!(!directory.path().join("env").exists());
    assert_closed(&addresses).await;
}

#[tokio::test]
async fn the_servers_stop_even_when_the_script_is_killed() {
    let directory = TempDir::new().unwrap();
    let (mut child, addresses) = start(directory.path()).await;
    child.kill().unwrap();
    child.wait().unwrap();
    assert_closed(&addresses).await;
}

#[tokio::test]
async fn the_stack_watches_its_own_bucket_with_no_set_up() {
    let directory = TempDir::new().unwrap();
    let (mut child, [_, storage]) = start(directory.path()).await;
    let http = https::client(&Settings::default()).unwrap();
    let url =
        format!("http://{storage}/upload/storage/v1/b/blobsync-dev/o?uploadType=media&name=a");
    let upload = http.post(url).header("content-type", "text/html");
    assert_eq!(upload.send().await.unwrap().status(), 200);

    let is_guarded = async || {
        let object = http.get(format!("http://{storage}/storage/v1/b/blobsync-dev/o/a"));
        let object: Value = object.send().await.unwrap().json().await.unwrap();
        object["contentType"] == "application/octet-stream"
    };
    eventually("the guard", is_guarded).await;
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_bad_parameter_is_refused_by_name() {
    let directory = TempDir::new().unwrap();
    for (parameter, named) in [
        ("Service=google=uploads", "no parameter Service."),
        ("Services=uploads", "Services"),
        ("GoogleKeySecretArn=google-key", "GoogleKeySecretArn"),
        (
            "NotificationsAccount=me@example.com",
            "NotificationsAccount",
        ),
        ("ScanSchedule=daily", "ScanSchedule"),
        ("GoogleAudience=", "GoogleAudience or GoogleKeySecretArn"),
    ] {
        let mut command = dev(directory.path());
        command.args(["--parameter", parameter]);
        let errors = refusal(command);
        assert!(errors.contains(named), "{parameter}: {errors}");
        assert!(!errors.contains("Traceback"), "{errors}");
    }
}
