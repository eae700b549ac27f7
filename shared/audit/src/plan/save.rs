//! Saves an audit's findings as a plan.

use super::{FORMAT, PlanHeader};
use crate::compare::Findings;
use crate::finding::Finding;
use crate::sorter::Sorter;
use anyhow::{Context, Result};
use jiff::Timestamp;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Saves the findings that can be repaired. The file appears whole or not at all, and only its
/// owner can read it, since it holds custom values.
///
/// A file that is already there may hold the only copy of some old values. So it is kept under a
/// new name, which is returned.
pub fn save(path: &Path, findings: &Findings, deployment: Option<&str>) -> Result<Option<PathBuf>> {
    let (mut lines, mut writes) = (Sorter::new()?, 0);
    for finding in findings.read()? {
        let finding = finding?;
        if finding.is_planned() {
            lines.push(&write_order(&finding), &serde_json::to_vec(&finding)?)?;
            writes += 1;
        }
    }
    let header = PlanHeader {
        format: FORMAT,
        created_at: Timestamp::now(),
        deployment: deployment.map(str::to_owned),
        writes,
    };
    let lines = lines.finish()?;
    let write = || -> Result<_> {
        let file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        let mut buffered = BufWriter::new(file.as_file());
        writeln!(buffered, "{}", serde_json::to_string(&header)?)?;
        for line in lines.read()? {
            buffered.write_all(&line?.value)?;
            buffered.write_all(b"\n")?;
        }
        buffered.flush()?;
        drop(buffered);
        file.as_file().sync_all()?;
        let moved_to = move_aside(path)?;
        file.persist(path)?;
        Ok(moved_to)
    };
    write().with_context(|| format!("the plan cannot be saved as {}", path.display()))
}

/// Sorts the unsafe objects first, and shuffles the rest of the order. GCS raises a bucket's write
/// rate only for writes that are spread over its names:
/// <https://cloud.google.com/storage/docs/request-rate#ramp-up>.
fn write_order(finding: &Finding) -> String {
    let mut hasher = DefaultHasher::new();
    (&finding.bucket, &finding.key).hash(&mut hasher);
    format!("{}{:016x}", finding.kind as u8, hasher.finish())
}

/// The plans that were kept when a later one was saved at `path`, the oldest first.
pub fn earlier_plans(path: &Path) -> impl Iterator<Item = PathBuf> {
    numbered_names(path).take_while(|name| name.exists())
}

/// Renames any file at `path` to the first of its numbered names that is free.
fn move_aside(path: &Path) -> Result<Option<PathBuf>> {
    if !path.exists() {
        return Ok(None);
    }
    let free = numbered_names(path).find(|name| !name.exists());
    let free = free.context("no free name")?;
    fs::rename(path, &free)?;
    Ok(Some(free))
}

/// `path.1`, `path.2` and so on.
fn numbered_names(path: &Path) -> impl Iterator<Item = PathBuf> {
    (1..u32::MAX).map(|number| path.with_added_extension(number.to_string()))
}
