//! Where an audit saves its plan and its report, and the files that those must not replace.

use anyhow::{Context, Result, anyhow, ensure};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{self, Path, PathBuf};
use tempfile::NamedTempFile;

/// The files of one audit. Each is `None` if it has no such file.
pub struct Files<'a> {
    /// The export, which is read.
    pub export: Option<&'a Path>,
    /// The rules, which are read.
    pub rules: Option<&'a Path>,
    /// Where to save the plan.
    pub plan: Option<&'a Path>,
    /// Where to save the report.
    pub report: Option<&'a Path>,
}

impl Files<'_> {
    /// Fails if the plan or the report could not be saved, so that a long audit is not run in vain.
    pub fn check(&self) -> Result<()> {
        if let Some(path) = self.plan {
            self.prepare(path)
                .with_context(|| cannot_save("plan", path))?;
        }
        if let Some(path) = self.report {
            (self.prepare_report(path)).with_context(|| cannot_save("report", path))?;
        }
        Ok(())
    }

    /// Saves the report at `path`. It appears whole or not at all, and only its owner can read it.
    pub fn save_report(&self, path: &Path, page: &str) -> Result<()> {
        let write = || -> Result<()> {
            let (mut file, target) = self.prepare_report(path)?;
            file.write_all(page.as_bytes())?;
            file.persist(target)?;
            Ok(())
        };
        write().with_context(|| cannot_save("report", path))
    }

    /// Checks a path as it is now. Gives a temporary file, and the real path to rename that to.
    fn prepare(&self, path: &Path) -> Result<(NamedTempFile, PathBuf)> {
        let name = path.to_string_lossy();
        ensure!(
            name != "-"
                && !name.ends_with(path::is_separator)
                && (path.is_file() || !path.exists()),
            "that is not a regular file. Give the path of one"
        );
        let target = real_path(path)?;
        ensure_other(&target, "the export", self.export)?;
        ensure_other(&target, "the file of rules", self.rules)?;
        let directory = target.parent().context("it has no directory")?;
        // Only the error's kind is shown, since its message names the temporary file.
        let unwritable = |error: io::Error| anyhow!("{}. Choose another path", error.kind());
        Ok((
            NamedTempFile::new_in(directory).map_err(unwritable)?,
            target,
        ))
    }

    /// Like [`Self::prepare`], with more checks, since a report keeps no copy of what it replaces.
    fn prepare_report(&self, path: &Path) -> Result<(NamedTempFile, PathBuf)> {
        let (file, target) = self.prepare(path)?;
        ensure_other(&target, "the plan", self.plan)?;
        // This also protects an earlier plan, and an export that comes on standard input.
        ensure!(
            !target.exists() || is_replaceable(&target)?,
            "that file exists, and is not an HTML page. Choose another name"
        );
        Ok((file, target))
    }
}

fn cannot_save(what: &str, path: &Path) -> String {
    format!("the {what} cannot be saved as {}", path.display())
}

/// Fails if `target` is the file `other`, which has this role in the audit.
fn ensure_other(target: &Path, role: &str, other: Option<&Path>) -> Result<()> {
    let is_same = other.is_some_and(|it| real_path(it).is_ok_and(|it| it == target));
    ensure!(!is_same, "that is {role}. Choose another name");
    Ok(())
}

/// The path with every link followed. The file need not exist, but its directory must.
fn real_path(path: &Path) -> Result<PathBuf> {
    if let Ok(real) = fs::canonicalize(path) {
        return Ok(real);
    }
    let path = path::absolute(path)?;
    let parts = path.parent().zip(path.file_name());
    let (directory, name) = parts.context("that is not a file name. Give the path of a file")?;
    let unreadable = |error| anyhow!("{error}. Create its directory, or choose another");
    Ok(fs::canonicalize(directory).map_err(unreadable)?.join(name))
}

/// Whether a file is empty, or is HTML by its name or its first bytes.
fn is_replaceable(path: &Path) -> Result<bool> {
    let doctype = maud::DOCTYPE.0;
    let mut start = Vec::new();
    (File::open(path)?.take(doctype.len() as u64)).read_to_end(&mut start)?;
    let is_named_html = (path.extension()).is_some_and(|it| it.eq_ignore_ascii_case("html"));
    Ok(is_named_html || start.is_empty() || start == doctype.as_bytes())
}
