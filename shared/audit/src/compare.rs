//! Judges every object, and collects the findings in the order that they are reported.

use crate::export::RowFields;
use crate::finding::{Finding, Kind};
use crate::gather::split_sort_key;
use crate::judge::{ExportedBlob, Judge, Judgement};
use crate::packing::unpack_object;
use crate::pairs::{Pair, Pairs};
use crate::progress::Progress;
use crate::scope::Scope;
use crate::sorter::{Sorted, Sorter};
use crate::summary::Summary;
use anyhow::Result;
use blobsync_core::model::fields::BlobFields;
use blobsync_core::model::policy::Policy;
use blobsync_core::model::services::Service;
use blobsync_core::traits::lister::ListedObject;
use jiff::Timestamp;
use rayon::prelude::*;

/// The counts for an audit's summary.
#[derive(Debug, Default)]
pub struct Totals {
    /// Objects that were listed.
    pub objects: u64,
    /// The findings, counted and grouped.
    pub summary: Summary,
    /// Objects that the export has no row for.
    pub without_row: u64,
    /// Unsafe objects without a row that a rule says to ignore.
    pub ignored: u64,
    /// Rows that were passed over because the export has a newer one for the same blob.
    pub repeated_rows: u64,
}

/// An audit's findings, sorted by kind and then by blob. They are on disk, so they need not fit in
/// memory.
pub struct Findings(Sorted);

impl Findings {
    /// Reads them from the start.
    pub fn read(&self) -> Result<impl Iterator<Item = Result<Finding>>> {
        let entries = self.0.read()?;
        Ok(entries.map(|entry| Ok(serde_json::from_slice(&entry?.value)?)))
    }
}

/// An audit in progress.
pub struct Comparison<'a> {
    policy: &'a Policy,
    scope: &'a Scope,
    /// The kinds to keep.
    kinds: &'a [Kind],
    now: Timestamp,
    findings: Sorter,
    totals: Totals,
}

impl<'a> Comparison<'a> {
    /// Starts an audit that keeps the findings of these kinds. It fails if no temporary file can
    /// be made.
    pub fn new(policy: &'a Policy, scope: &'a Scope, kinds: &'a [Kind]) -> Result<Self> {
        Ok(Self {
            policy,
            scope,
            kinds,
            now: Timestamp::now(),
            findings: Sorter::new()?,
            totals: Totals::default(),
        })
    }

    /// Judges an object by itself, which is all that an audit without an export can do.
    pub fn add_object(&mut self, service: &Service, listed: &ListedObject) -> Result<()> {
        self.totals.objects += 1;
        self.add(
            self.judge(service, &listed.name)
                .without_row(&listed.object),
        )
    }

    /// Compares each row with its object, given the two files from
    /// [`gather`](crate::gather::gather).
    pub fn join(&mut self, rows: &Sorted, objects: &Sorted, progress: &dyn Progress) -> Result<()> {
        let mut pairs = Pairs::new(rows, objects)?;
        while let Some(chunk) = pairs.chunk()? {
            let judged = chunk.par_iter().map(|pair| self.judge_pair(pair));
            let judged = judged.collect::<Result<Vec<_>>>()?;
            for (pair, judgement) in chunk.iter().zip(judged) {
                self.totals.objects += u64::from(pair.object.is_some());
                self.totals.without_row += u64::from(pair.row.is_none());
                self.add(judgement)?;
            }
            progress.advance(chunk.iter().filter(|pair| pair.row.is_some()).count() as u64);
        }
        self.totals.repeated_rows = pairs.repeated_rows;
        Ok(())
    }

    /// Ends the audit.
    pub fn finish(self) -> Result<(Findings, Totals)> {
        Ok((Findings(self.findings.finish()?), self.totals))
    }

    fn judge<'b>(&'b self, service: &'b Service, key: &'b str) -> Judge<'b> {
        Judge {
            policy: self.policy.for_object(&service.bucket, key),
            service,
            key,
            now: self.now,
        }
    }

    fn judge_pair(&self, pair: &Pair) -> Result<Judgement> {
        let (bucket, key) = split_sort_key(&pair.sort_key)?;
        let judge = self.judge(&self.scope.buckets[bucket], key);
        let object = pair.object.as_deref().map(unpack_object).transpose()?;
        let Some(row) = &pair.row else {
            return Ok(judge.without_row(&object.unwrap_or_default()));
        };
        let fields = RowFields::unpack(row);
        let blob = ExportedBlob {
            as_of: fields.changed_at(),
            desired: BlobFields::desired_by(&fields.into_put()),
            row,
        };
        Ok(judge.with_row(object.as_ref(), &blob))
    }

    fn add(&mut self, judgement: Judgement) -> Result<()> {
        self.totals.ignored += u64::from(matches!(judgement, Judgement::Ignored));
        let Judgement::Differs(finding) = judgement else {
            return Ok(());
        };
        if !self.kinds.contains(&finding.kind) {
            return Ok(());
        }
        self.totals.summary.add(&finding);
        let order = format!(
            "{} {}/{}",
            finding.kind as u8, finding.service_name, finding.key
        );
        self.findings.push(&order, &serde_json::to_vec(&finding)?)
    }
}
