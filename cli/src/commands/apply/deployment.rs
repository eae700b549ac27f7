//! What a deployment must be told, so that its records and a plan's writes never undo each other.

use crate::api::{self, ApiClient};
use crate::connection::Connection;
use crate::submit::{Batch, Sender, SubmitCounts};
use crate::terminal::note;
use anyhow::{Result, bail};
use blobsync_audit::apply::WriteJob;
use blobsync_audit::plan::PlanHeader;
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::change::Origin;
use blobsync_core::model::services::Services;
use blobsync_core::model::settings::Settings;
use blobsync_core::protocol::admin::{PlannedChange, WithdrawRequest};
use std::hash::Hash;

/// A client that tells the deployment of a run's writes.
pub struct DeploymentClient {
    /// Its API.
    pub api: ApiClient,
    services: Services,
}

impl DeploymentClient {
    /// Connects to the deployment that is set, if one is. A plan that was made with one needs one,
    /// unless the command line says otherwise.
    pub async fn find(
        plan: &PlanHeader,
        connection: &Connection,
        settings: &Settings,
    ) -> Result<Option<Self>> {
        if !connection.has_deployment() {
            if let Some(url) = plan
                .deployment
                .as_ref()
                .filter(|_| !connection.has_url_option)
            {
                bail!(
                    "the plan was made with the deployment at {url}, which must be told of these \
                     writes. Set BLOBSYNC_URL to it, or pass --url '' if it is gone"
                );
            }
            return Ok(None);
        }
        let api = ApiClient::connect(connection, settings).await?;
        if let Some(url) = plan.deployment.as_ref().filter(|url| *url != api.url()) {
            note(format!(
                "The plan was made with the deployment at {url}, but this run uses {}. If that is \
                 wrong, stop and set BLOBSYNC_URL.",
                api.url()
            ));
        }
        let services = api::services(&api.config().await?)?;
        Ok(Some(Self { api, services }))
    }

    /// The URL and the services, which a checkpoint is valid for.
    pub fn identity(&self) -> impl Hash {
        let services = self.services.all().iter().map(|it| (&it.name, &it.bucket));
        (self.api.url(), services.collect::<Vec<_>>())
    }

    /// The job's blob, or `None` if the deployment does not have its bucket.
    fn blob(&self, job: &WriteJob) -> Option<BlobId> {
        let service = self.services.of_bucket(&job.finding.bucket)?;
        Some(BlobId {
            service_name: service.name.clone(),
            key: job.key.clone(),
        })
    }

    /// Sends the rows of objects that were written, so that a newer record wins. Returns how many
    /// the deployment refused.
    pub async fn send_rows(
        &self,
        sender: &Sender<'_>,
        jobs: impl Iterator<Item = &WriteJob>,
        max_queue: u64,
    ) -> Result<u64> {
        let mut changes = jobs.filter_map(|job| Some((self.blob(job)?, job)));
        let mut counts = SubmitCounts::default();
        loop {
            let mut batch = Batch::default();
            while !batch.is_full()
                && let Some((blob, job)) = changes.next()
            {
                let change = job.finding.change(&blob.service_name, Origin::AppliedPlan);
                batch.push(blob, change);
            }
            if batch.changes.is_empty() {
                return Ok(counts.refused);
            }
            sender.send(&mut batch, max_queue, &mut counts).await?;
            // After Ctrl-C there may be no next run, and these objects are already written.
            if !batch.changes.is_empty() {
                sender.send_once(&mut batch, &mut counts).await?;
            }
        }
    }

    /// Withdraws the jobs' changes, and notes on each job what the deployment still has of it.
    /// Returns false if Ctrl-C came first.
    pub async fn withdraw(&self, sender: &Sender<'_>, jobs: &mut [Box<WriteJob>]) -> Result<bool> {
        let changes = jobs.iter().filter_map(|job| {
            Some(PlannedChange {
                blob: self.blob(job)?,
                changed_at: job.finding.as_of,
                generation: job.finding.generation,
            })
        });
        let request = WithdrawRequest {
            changes: changes.collect(),
        };
        if request.changes.is_empty() {
            return Ok(true);
        }
        let call = async || self.api.withdraw(&request).await.map(Some);
        let Some(reply) = sender.retry(call).await? else {
            return Ok(false);
        };
        for job in jobs {
            if let Some(blob) = self.blob(job) {
                job.is_recorded = reply.recorded.contains(&blob);
                job.is_unsettled = reply.unsettled.contains(&blob);
            }
        }
        Ok(true)
    }
}
