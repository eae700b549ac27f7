//! What an audit covers and what it judges by: a deployment's settings, or the command line's.

use crate::api::{self, ApiClient};
use crate::commands::rules::read_rules;
use crate::connection::Connection;
use crate::terminal::note;
use anyhow::{Result, anyhow, bail, ensure};
use blobsync_audit::scope::Scope;
use blobsync_core::model::blob::ServiceName;
use blobsync_core::model::policy::{Policy, Rules, TypeLists};
use blobsync_core::model::services::{Service, Services, not_a_bucket_name};
use blobsync_core::model::settings::Settings;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// The options that choose the objects and the rules.
#[derive(clap::Args)]
pub struct TargetArgs {
    /// A bucket to audit, which needs no deployment. With a deployment, it picks among its buckets.
    /// SERVICE is the bucket's name in the export's `service_name` column. Can be repeated
    #[arg(long = "bucket", value_name = "[SERVICE=]BUCKET", value_parser = parse_bucket)]
    buckets: Vec<BucketArg>,
    /// Only the objects whose names begin with this
    #[arg(long, default_value = "", hide_default_value = true)]
    prefix: String,
    /// A TOML file of rules by bucket and prefix, to use in place of the deployment's
    #[arg(long, value_name = "FILE")]
    pub rules: Option<PathBuf>,
}

#[derive(Clone)]
struct BucketArg {
    service: Option<ServiceName>,
    bucket: String,
}

fn parse_bucket(text: &str) -> Result<BucketArg, String> {
    let (service, bucket) = text
        .split_once('=')
        .map_or((None, text), |(name, it)| (Some(name), it));
    let service = service.map(str::parse).transpose();
    Ok(BucketArg {
        service: service.map_err(|problem| format!("the service name {problem}"))?,
        bucket: bucket
            .trim_start_matches("gs://")
            .trim_end_matches('/')
            .to_owned(),
    })
}

/// The objects to audit, the policy for them, and the deployment if there is one.
pub struct AuditTarget {
    /// `None` without a deployment.
    pub api: Option<ApiClient>,
    /// The buckets and the prefix.
    pub scope: Scope,
    /// The type lists and the rules.
    pub policy: Policy,
    /// Whether `--rules` gave other rules than those that would otherwise apply.
    pub overrides_rules: bool,
}

impl TargetArgs {
    /// Reads the rules, and asks the deployment for its settings if there is one.
    pub async fn resolve(
        &self,
        connection: &Connection,
        settings: &Settings,
    ) -> Result<AuditTarget> {
        let own_rules = self.rules.as_deref().map(read_rules).transpose()?;
        let (api, mut scope, lists, rules) = if connection.has_deployment() {
            let api = ApiClient::connect(connection, settings).await?;
            let config = api.config().await?;
            let scope = self.pick_from(api::services(&config)?)?;
            (Some(api), scope, config.lists, config.rules)
        } else {
            (
                None,
                self.own_scope()?,
                TypeLists::from_settings(settings)?,
                Rules::default(),
            )
        };
        scope.prefix.clone_from(&self.prefix);
        let named = own_rules.iter().flat_map(Rules::buckets);
        for bucket in named.collect::<BTreeSet<_>>() {
            if scope.services.of_bucket(bucket).is_none() {
                note(format!(
                    "The rules name the bucket {bucket}, which is not audited here. If it \
                     should be, check its spelling."
                ));
            }
        }
        let overrides_rules = own_rules.as_ref().is_some_and(|own| *own != rules);
        let policy = Policy::new(lists, own_rules.unwrap_or(rules), &scope.services);
        Ok(AuditTarget {
            api,
            scope,
            policy,
            overrides_rules,
        })
    }

    /// The chosen buckets of a deployment, or all of them.
    fn pick_from(&self, services: Services) -> Result<Scope> {
        for BucketArg { service, bucket } in &self.buckets {
            let is_meant = |it: &Service| {
                it.bucket == *bucket && service.as_ref().is_none_or(|name| *name == it.name)
            };
            if !services.all().iter().any(is_meant) {
                let known = services
                    .all()
                    .iter()
                    .map(|it| format!("{}={}", it.name, it.bucket));
                bail!(
                    "--bucket {bucket} matches none of the deployment's services: {}. To audit it \
                     without the deployment, unset BLOBSYNC_URL",
                    known.collect::<Vec<_>>().join(", ")
                );
            }
        }
        let mut scope = Scope::whole(services);
        let is_chosen =
            |service: &Service| self.buckets.iter().any(|it| it.bucket == service.bucket);
        scope
            .buckets
            .retain(|it| self.buckets.is_empty() || is_chosen(it));
        Ok(scope)
    }

    /// The buckets on the command line. One without a service is its own service's name.
    fn own_scope(&self) -> Result<Scope> {
        ensure!(
            !self.buckets.is_empty(),
            "name a bucket with --bucket NAME, or a deployment with --url or BLOBSYNC_URL"
        );
        let service = |BucketArg { service, bucket }: &BucketArg| {
            let own_name = || bucket.chars().take(128).collect::<String>().parse();
            let name = service.clone().map_or_else(own_name, Ok);
            Ok(Service {
                name: name.map_err(|_| not_a_bucket_name(bucket))?,
                bucket: bucket.clone(),
            })
        };
        let services = self.buckets.iter().map(service).collect::<Result<_, _>>();
        let services = services.and_then(Services::new);
        Ok(Scope {
            adopts_service: matches!(&self.buckets[..], [only] if only.service.is_none()),
            ..Scope::whole(services.map_err(|problem| anyhow!("--bucket: {problem}"))?)
        })
    }
}
