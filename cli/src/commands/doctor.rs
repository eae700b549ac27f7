//! `doctor`: tries each link between the caller and the buckets, and changes nothing.

use crate::api::{ApiClient, CallError, READ_THE_LOG};
use crate::exit::Exit;
use crate::terminal::{Output, TextTable};
use anyhow::Result;
use blobsync_core::model::blob::BlobId;
use blobsync_core::model::record::Cause;
use blobsync_core::model::services::Service;
use blobsync_core::model::storage_error::Diagnosis;
use blobsync_core::protocol::admin::{Access, BucketCheck, Concurrency, Config, Problem};
use blobsync_core::protocol::watch::WatchStatus;
use console::Style;
use serde::Serialize;
use std::collections::BTreeSet;
use std::fmt::Display;

/// The result of one check, which is a line of the output. A failed one has a fix.
#[derive(Serialize)]
struct Check {
    #[serde(rename = "check")]
    name: String,
    ok: bool,
    detail: String,
    fix: Option<String>,
}

#[derive(Default)]
struct Checks(Vec<Check>);

impl Checks {
    fn add(&mut self, check: &str, detail: impl Display, fix: Option<String>) {
        self.0.push(Check {
            name: check.to_owned(),
            ok: fix.is_none(),
            detail: detail.to_string(),
            fix,
        });
    }

    fn fail(&mut self, check: &str, error: &CallError) {
        let fix = error.fix().unwrap_or(READ_THE_LOG);
        self.add(check, error.problem(), Some(fix.to_owned()));
    }

    fn call<T>(&mut self, check: &str, result: Result<T, CallError>, passed: &str) {
        match result {
            Ok(_) => self.add(check, passed, None),
            Err(error) => self.fail(check, &error),
        }
    }
}

/// Runs `doctor`. It takes the client as a `Result`, since a failure to make one is its first
/// finding.
pub async fn doctor(api: Result<ApiClient>, output: &mut Output) -> Result<Exit> {
    let mut checks = Checks::default();
    match api {
        Ok(api) => examine(&api, &mut checks).await,
        Err(error) => {
            let fix = "Once that is corrected, run `blobsync doctor` again for the other checks"
                .to_owned();
            checks.add("settings", format!("{error:#}"), Some(fix));
        }
    }
    let mut table = TextTable::default();
    for check in &checks.0 {
        match &check.fix {
            _ if output.wants_json => output.json(check)?,
            None => table.row(&["ok", &check.name, &check.detail]),
            Some(fix) => {
                table.styled_row(Style::new().red(), &["FAILED", &check.name, &check.detail]);
                table.row(&["", "", &format!("Fix: {fix}.")]);
            }
        }
    }
    output.table(&table)?;
    Ok(Exit::Findings.when(checks.0.iter().any(|check| !check.ok)))
}

async fn examine(api: &ApiClient, checks: &mut Checks) {
    let signing = if api.is_signed() {
        "requests are signed with your AWS credentials"
    } else {
        "there are no AWS credentials, so requests to this local URL go unsigned"
    };
    checks.add("settings", signing, None);
    let config = match api.config().await {
        Ok(config) => config,
        Err(error) => return checks.fail("URL", &error),
    };
    let Config { version, .. } = &config;
    checks.add(
        "URL",
        format!("blobsync {version} is at {}", api.url()),
        None,
    );

    let any_blob = BlobId {
        service_name: config.default_service.clone(),
        key: "blobsync-doctor".parse().expect("this is a valid key"),
    };
    let (changes, blob, queues) = tokio::join!(api.changes(&[]), api.blob(&any_blob), api.queues());
    checks.call("changes", changes, "you may send changes");
    checks.call(
        "statuses",
        blob,
        "you may read statuses, and the table answers",
    );
    checks.call(
        "admin",
        queues,
        "you may use the admin routes, and the queues answer",
    );
    match api.concurrency().await {
        Ok(quota) => check_quota(quota, checks),
        Err(error) => checks.fail("Lambda quota", &error),
    }
    match api.watch().await {
        Ok(Some(watch)) => check_notifications(&config, &watch, checks),
        Ok(None) => {}
        Err(error) => checks.fail("notifications", &error),
    }

    let mut checked = BTreeSet::new();
    for Service { name, bucket } in (config.services.iter()).filter(|it| checked.insert(&it.bucket))
    {
        let check = format!("bucket {bucket}");
        match api.bucket(name).await {
            Ok(BucketCheck::Passed) => {
                let detail = format!(
                    "the worker's credentials can read and update the objects of the \
                     service {name}"
                );
                checks.add(&check, detail, None);
            }
            Ok(BucketCheck::Failed { access, problem }) => {
                let fix = remedy(&problem, access, bucket);
                let check = match problem.cause {
                    Cause::Credentials => "Google credentials",
                    _ => &check,
                };
                checks.add(check, problem.message, Some(fix));
            }
            Err(error) => checks.fail(&check, &error),
        }
    }
}

/// Says when each bucket's last notification came. None is no fault: the bucket may have had no
/// upload.
fn check_notifications(config: &Config, watch: &WatchStatus, checks: &mut Checks) {
    let buckets: BTreeSet<&String> = config.services.iter().map(|it| &it.bucket).collect();
    for bucket in buckets {
        let detail = match (&config.notifications_account, watch.notified_at.get(bucket)) {
            (None, _) => {
                "the stack takes none, so only the scan sees unreported uploads. To turn them \
                 on, see docs/watching.md"
                    .to_owned()
            }
            (_, Some(time)) => format!("the last came at {time:.0}"),
            (Some(account), None) => format!(
                "none has come. If there has been an upload, check that a subscription pushes \
                 as {account}"
            ),
        };
        checks.add(&format!("notifications from {bucket}"), detail, None);
    }
}

/// Checks that the workers cannot fill the account's Lambda quota and starve the API.
fn check_quota(quota: Concurrency, checks: &mut Checks) {
    let (workers, allowed) = (quota.live_workers + quota.bulk_workers, quota.unreserved);
    let detail = format!(
        "up to {workers} workers run at once, of the {allowed} functions that the account allows"
    );
    let fix = (!quota.leaves_room()).then(|| {
        let raise = "raise Lambda's concurrent executions in Service Quotas";
        match quota.most_live_workers() {
            Some(most) => format!(
                "Busy workers could use up the quota and get the API throttled. Deploy with \
                 LiveWorkers={most}, or {raise}"
            ),
            None => {
                format!("Busy workers could use up the quota and get the API throttled, so {raise}")
            }
        }
    });
    checks.add("Lambda quota", detail, fix);
}

/// The fix for a failed bucket check, chosen by its cause and diagnosis.
fn remedy(problem: &Problem, access: Access, bucket: &str) -> String {
    match (problem.cause, problem.diagnosis) {
        (Cause::BucketMissing, _) => {
            "Correct the bucket's name in the stack's Services parameter".to_owned()
        }
        (Cause::Credentials, _) | (_, Some(Diagnosis::TokenRefused)) => {
            "Check the stack's GoogleAudience and GoogleServiceAccount parameters, or the key in \
             GoogleKeySecretArn, against docs/google-credentials.md"
                .to_owned()
        }
        (_, Some(Diagnosis::UniformAccessRequired)) => format!(
            "Turn on uniform bucket-level access for gs://{bucket}, or set the stack's \
             GoogleServiceAccount parameter"
        ),
        (_, Some(Diagnosis::RequesterPays)) => format!(
            "blobsync does not support requester pays. Turn it off for gs://{bucket}, or use \
             another bucket"
        ),
        (_, Some(Diagnosis::Constraint)) => format!(
            "An organization policy or a setting of gs://{bucket} forbids the call. Have its \
             administrator allow the worker's Google identity"
        ),
        (_, Some(Diagnosis::Intercepted)) => {
            "Check any proxy or firewall between sync-worker and GCS".to_owned()
        }
        (Cause::Denied, None) => {
            let permissions = match access {
                // Without `list`, GCS may deny the read of an absent object, which the check tries.
                Access::Read => {
                    "storage.objects.get, storage.objects.list and storage.objects.update"
                }
                Access::Update => "storage.objects.update",
            };
            format!("Give the worker's Google identity {permissions} on gs://{bucket}")
        }
        _ => "Try again. If it keeps failing, check that sync-worker can reach GCS".to_owned(),
    }
}
