//! `POST /admin/scan`, which starts a scan now.

use crate::deployment::Deployment;
use crate::http::ApiError;
use crate::runtime::Invocation;
use blobsync_cloud::aws::StateMachine;
use blobsync_cloud::https::describe;
use blobsync_core::model::settings::{SettingError, Settings};
use blobsync_core::protocol::admin::ScanStarted;
use jiff::Timestamp;
use tokio::time::timeout_at;

/// The state machine that runs scans.
pub struct ScanStarter(StateMachine);

impl ScanStarter {
    /// Reads the state machine's ARN from the settings.
    pub fn new(settings: &Settings, deployment: &Deployment) -> Result<Self, SettingError> {
        let arn = settings.required("BLOBSYNC_SCAN_STATE_MACHINE")?;
        Ok(Self(StateMachine::new(
            &deployment.aws,
            deployment.client.clone(),
            arn,
        )))
    }

    /// Starts an execution. If a scan is under way, the execution only waits for that one.
    pub async fn start(&self, invocation: &Invocation) -> Result<ScanStarted, ApiError> {
        let requested_at = Timestamp::now();
        let problem = match timeout_at(invocation.deadline, self.0.start()).await {
            Ok(Ok(())) => return Ok(ScanStarted { requested_at }),
            Ok(Err(error)) => describe(&error),
            Err(_) => "no answer came in time".to_owned(),
        };
        Err(ApiError::unavailable(format!(
            "the scan could not be started: {problem}"
        )))
    }
}
