//! Lists the buckets and judges their objects, with progress bars.

use super::target::AuditTarget;
use crate::terminal::Bar;
use anyhow::{Context, Result};
use blobsync_audit::compare::{Comparison, Findings, Totals};
use blobsync_audit::export::{Export, RowCounts};
use blobsync_audit::finding::Kind;
use blobsync_audit::gather::gather;
use blobsync_audit::listing::list_bucket;
use blobsync_cloud::google::GcsClient;
use blobsync_core::model::policy::Rules;
use blobsync_core::traits::lister::Lister;
use std::sync::Arc;

/// What an audit found.
pub struct AuditResult {
    /// Every finding, on disk.
    pub findings: Findings,
    /// The counts of objects and findings.
    pub totals: Totals,
    /// `None` without an export.
    pub rows: Option<RowCounts>,
    /// The kinds of finding that it looked for. Its totals say nothing of any other.
    pub kinds: Vec<Kind>,
}

/// Finds what is wrong of the `chosen` kinds, or of every kind if none was chosen.
pub async fn run(
    export: Option<Export>,
    target: &mut AuditTarget,
    chosen: &[Kind],
    storage: &GcsClient,
) -> Result<AuditResult> {
    let AuditTarget { scope, policy, .. } = target;
    let mut kinds = Vec::from(Kind::ALL);
    kinds.retain(|kind| chosen.is_empty() || chosen.contains(kind));
    kinds.retain(|kind| match kind {
        Kind::Unsafe => true,
        Kind::Drift => export.is_some() || policy.rules != Rules::default(),
        Kind::Missing => export.is_some(),
    });
    let open_bucket = |name: &str| -> Arc<dyn Lister> { Arc::new(storage.bucket(name)) };
    let bar = Bar::new("Objects", None);
    let (comparison, rows) = if let Some(export) = export {
        let gathered = gather(export, scope, open_bucket, Arc::new(bar)).await?;
        scope.adopt(gathered.counts.other_services.first());
        let mut comparison = Comparison::new(policy, scope, &kinds)?;
        let compared = Bar::new("Compared", Some(gathered.counts.usable()));
        let joined = comparison.join(&gathered.rows, &gathered.objects, &compared);
        joined.context(
            "the rows could not be compared with the objects. Check that TMPDIR has free \
             space, and run the audit again",
        )?;
        (comparison, Some(gathered.counts))
    } else {
        let mut comparison = Comparison::new(policy, scope, &kinds)?;
        for service in &scope.buckets {
            let lister = open_bucket(&service.bucket);
            let judge = |object| comparison.add_object(service, &object);
            list_bucket(&service.bucket, &lister, &scope.prefix, &bar, judge).await?;
        }
        (comparison, None)
    };
    let (findings, totals) = comparison.finish()?;
    Ok(AuditResult {
        findings,
        totals,
        rows,
        kinds,
    })
}
