//! The programs that tests run: this workspace's binaries and the pinned Python tools.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// The repository's root directory.
pub fn root() -> &'static Path {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().expect("a directory of the checkout")
}

/// The directory of the workspace's binaries, such as `sync-worker` and `blobsync`.
///
/// `cargo test` does not build another package's binaries, so the first call does.
pub fn binaries() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--workspace", "--bins", "--quiet"]);
        if !cfg!(debug_assertions) {
            cargo.arg("--release");
        }
        // `cargo test` sets these for the test, and build scripts would rerun on seeing them.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
                cargo.env_remove(&name);
            }
        }
        let built = cargo.current_dir(root()).output().expect("cargo");
        let errors = String::from_utf8_lossy(&built.stderr);
        assert!(built.status.success(), "cargo build failed:\n{errors}");
        let test = env::current_exe().expect("the test's path");
        test.ancestors().nth(2).expect("target/PROFILE").to_owned()
    });
    &BUILT
}

/// A Python that has the packages of `scripts/requirements/checks.txt`.
pub fn python() -> PathBuf {
    let installed = Command::new(root().join("scripts/venv"))
        .arg("checks")
        .stderr(Stdio::inherit())
        .output()
        .expect("scripts/venv");
    assert!(installed.status.success(), "scripts/venv failed");
    Path::new(String::from_utf8_lossy(&installed.stdout).trim_end()).join("python")
}

/// `template.yaml` as JSON, in which `!Ref A` is `{"Ref": "A"}`.
pub fn template() -> serde_json::Value {
    let script =
        "import json; from local_stack import template; print(json.dumps(template.load()))";
    let mut command = Command::new(python());
    command
        .args(["-c", script])
        .current_dir(root().join("scripts"));
    serde_json::from_slice(&command.output().expect("python").stdout).expect("the template")
}
