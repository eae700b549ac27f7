//! The function that takes one step of a scan. A state machine invokes it until the scan is done.

use blobsync_audit::listing::PAGE_SIZE;
use blobsync_audit::scan::{Execution, Scanner};
use blobsync_audit::scope::Scope;
use blobsync_core::model::settings::{SettingError, Settings};
use blobsync_core::traits::lister::Lister;
use blobsync_functions::deployment::Deployment;
use blobsync_functions::runtime::{self, Invocation};
use lambda_runtime::Diagnostic;
use serde_json::{Value, json};
use std::process::ExitCode;
use std::sync::Arc;

fn main() -> ExitCode {
    runtime::serve(async |settings| start(settings), step)
}

fn start(settings: &Settings) -> Result<Scanner, SettingError> {
    let deployment = Deployment::from_settings(settings)?;
    let gcs = blobsync_cloud::google::sign_in(settings, deployment.client, &deployment.aws)?;
    let buckets = Scope::whole(deployment.services)
        .buckets
        .into_iter()
        .map(|service| {
            let lister: Arc<dyn Lister> = Arc::new(gcs.bucket(&service.bucket));
            (service, lister)
        });
    Ok(Scanner {
        backend: deployment.backend,
        buckets: buckets.collect(),
        policy: deployment.policy,
        page_size: PAGE_SIZE,
    })
}

async fn step(
    scanner: &Scanner,
    execution: Execution,
    invocation: &Invocation,
) -> Result<Value, Diagnostic> {
    match scanner.step(&execution, invocation.deadline).await {
        Ok(next) => Ok(json!({"next": next})),
        Err(error) => {
            tracing::error!(error = error.to_string(), "scan interrupted");
            Err(Diagnostic {
                error_type: "scan_interrupted".into(),
                error_message: error.to_string(),
            })
        }
    }
}
