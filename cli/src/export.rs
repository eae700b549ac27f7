//! The options for reading an export, and the summary of what was read.

use crate::exit::Exit;
use crate::terminal::{Bar, count, grouped, note};
use anyhow::{Result, anyhow, ensure};
use blobsync_audit::export::{Export, ExportOptions, Format, RowCounts, parse_time};
use blobsync_audit::scope::Scope;
use blobsync_core::model::policy::CacheControl;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use std::fs::File;
use std::io;
use std::path::Path;

/// The options of `audit` and `import` for reading an export.
#[derive(clap::Args)]
pub struct ExportArgs {
    /// When the export began, such as 2026-11-05T09:30:00Z. Needed to make a plan or to write, if
    /// the rows have no `changed_at`. A row is not applied to an object that was written later
    #[arg(long, value_name = "TIME", requires = "file", value_parser = past_time)]
    pub as_of: Option<Timestamp>,
    /// The Cache-Control header that every object should have, unless its row gives one
    #[arg(long, value_name = "VALUE", requires = "file")]
    pub cache_control: Option<CacheControl>,
    /// The names of the columns, in order and with commas between, for a file without a header line
    #[arg(long, value_name = "NAMES", requires = "file", value_delimiter = ',')]
    pub columns: Vec<String>,
    /// How the export is written. Needed only where a message asks for it, and for MySQL's CSV
    #[arg(long, requires = "file", ignore_case = true, value_parser = formats())]
    pub format: Option<Format>,
}

fn formats() -> impl TypedValueParser<Value = Format> {
    let values = Format::ALL.map(|it| PossibleValue::new(it.name()).help(it.written_by()));
    PossibleValuesParser::new(values).try_map(|name| {
        let is_named = |format: &Format| format.name().eq_ignore_ascii_case(&name);
        Format::ALL.into_iter().find(is_named).ok_or("not a format")
    })
}

/// Parses `--as-of`. A future time is refused, since it would let old rows undo the changes made
/// until then.
fn past_time(text: &str) -> Result<Timestamp, String> {
    match parse_time(text) {
        Ok(time) if time <= Timestamp::now() => Ok(time),
        Ok(_) => Err("this time is still to come. Give the time when the export began".into()),
        Err(problem) => Err(format!("it {problem}. Write it as in 2026-11-05T09:30:00Z")),
    }
}

impl ExportArgs {
    /// Opens the export, or standard input for `-`, with a progress bar. With `needs_time`, a row
    /// without a time is an error.
    pub fn open(&self, path: &Path, scope: &Scope, needs_time: bool) -> Result<Export> {
        let options = ExportOptions {
            as_of: self.as_of,
            cache_control: self.cache_control.clone(),
            columns: self.columns.clone(),
            format: self.format,
            needs_time,
        };
        let bar = Box::new(Bar::new("Rows", None));
        if path == "-" {
            let input = Box::new(io::stdin());
            return Export::new("standard input".into(), input, &options, scope, bar);
        }
        let name = path.display().to_string();
        ensure!(
            !path.is_dir(),
            "{name} is a directory. Give the export's file"
        );
        let unreadable =
            |error| anyhow!("the export {name} cannot be opened: {error}. Check its path");
        let file = File::open(path).map_err(unreadable)?;
        let size = file.metadata()?.len();
        let mut export = Export::new(name, Box::new(file), &options, scope, bar)?;
        export.set_size(size);
        Ok(export)
    }
}

/// The exit status that these rows alone would give.
pub fn exit_for(counts: &RowCounts) -> Exit {
    (Exit::Error.when(counts.bad > 0)).max(Exit::Findings.when(counts.invalid_custom > 0))
}

/// Says how many rows were read, and what was wrong with some.
pub fn summarize(counts: &RowCounts) {
    let mut parts = vec![format!("Read {}", count(counts.rows, "row"))];
    if counts.skipped > 0 {
        let names = Vec::from_iter(counts.other_services.clone()).join(", ");
        let skipped = grouped(counts.skipped);
        parts.push(format!(
            "{skipped} skipped, of services that are not configured ({names})"
        ));
    }
    if counts.outside > 0 {
        parts.push(format!(
            "{} outside --bucket and --prefix",
            grouped(counts.outside)
        ));
    }
    if counts.bad > 0 {
        parts.push(format!(
            "{} skipped for the errors above",
            grouped(counts.bad)
        ));
    }
    if counts.invalid_custom > 0 {
        let number = grouped(counts.invalid_custom);
        parts.push(format!("{number} with invalid custom metadata"));
    }
    note(parts.join("; ") + ".");
    if counts.bad + counts.invalid_custom > 0 {
        note("Correct the rows that are named above, and run this again.");
    }
}
