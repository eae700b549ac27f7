//! Reads an export of `active_storage_blobs`, of any size and in any of its usual formats, as
//! bulk changes.
//!
//! `start` chooses a reader, `table` or `json`. That gives each row's `cells`, which become a
//! `row`.

mod cells;
mod counts;
mod fields;
mod file_kind;
mod filler;
mod format;
mod json;
mod lines;
mod metadata;
mod row;
mod start;
mod table;
#[cfg(test)]
mod tests;
mod time;

pub use counts::RowCounts;
pub(crate) use fields::RowFields;
pub use format::Format;
pub use row::Row;
pub use time::parse_time;

use crate::progress::Progress;
use crate::scope::Scope;
use anyhow::{Context, Result, ensure};
use blobsync_core::model::policy::CacheControl;
use cells::{RawRow, RowReader};
use jiff::Timestamp;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const NO_TIME: &str = "the row has no `changed_at`, so it could undo a later write. Add --as-of \
    TIME, giving the time when the export began, such as 2026-11-05T09:30:00Z";

/// How to read an export, and what to add to its rows.
#[derive(Debug, Clone, Default)]
pub struct ExportOptions {
    /// The time of each row that has no `changed_at`.
    pub as_of: Option<Timestamp>,
    /// Whether the rows are for a plan or a write, so that a row without a time is an error.
    pub needs_time: bool,
    /// The `cache_control` of each row that gives none.
    pub cache_control: Option<CacheControl>,
    /// The names of the columns, for a file without a header.
    pub columns: Vec<String>,
    /// How the file is written. `None` leaves it to the header and the first bytes.
    pub format: Option<Format>,
}

/// An open export, read one row at a time.
pub struct Export {
    counts: RowCounts,
    name: String,
    reader: Box<dyn RowReader>,
    options: ExportOptions,
    scope: Scope,
    size: Option<u64>,
    bytes_read: Arc<AtomicU64>,
    progress: Box<dyn Progress>,
}

impl Export {
    /// Reads up to the first row. `name` is what messages call the input.
    pub fn new(
        name: String,
        input: Box<dyn Read>,
        options: &ExportOptions,
        scope: &Scope,
        progress: Box<dyn Progress>,
    ) -> Result<Self> {
        let bytes_read = Arc::default();
        let input = Box::new(CountingReader(input, Arc::clone(&bytes_read)));
        Ok(Self {
            reader: start::reader(input, options).with_context(|| name.clone())?,
            progress,
            counts: RowCounts::default(),
            name,
            options: options.clone(),
            scope: scope.clone(),
            size: None,
            bytes_read,
        })
    }

    /// Gives the input's size in bytes, from which the number of rows is estimated.
    pub fn set_size(&mut self, bytes: u64) {
        self.size = Some(bytes).filter(|bytes| *bytes > 0);
    }

    /// The next usable row, or `None` at the end. Skipped rows are counted, and each bad one is
    /// also reported as a warning.
    pub fn next_row(&mut self) -> Result<Option<Row>> {
        loop {
            self.show_progress();
            let Some(RawRow {
                first_line,
                last_line,
                cells,
            }) = self.reader.read().with_context(|| self.name.clone())?
            else {
                return Ok(None);
            };
            self.counts.rows += 1;
            let located = |problem: &str| {
                let extent = if last_line > first_line {
                    format!(" to line {last_line}")
                } else {
                    String::new()
                };
                format!("{}, line {first_line}{extent}: {problem}", self.name)
            };
            let built = cells.and_then(|cells| {
                let bucket = self.counts.route(cells, &self.scope)?;
                let row = |bucket| Row::new(bucket, cells, &self.options);
                bucket.map(row).transpose()
            });
            let row = match built {
                Ok(Some(row)) => row,
                Ok(None) => continue,
                Err(problem) => {
                    self.counts.bad += 1;
                    self.progress.warn(&located(&problem));
                    continue;
                }
            };
            ensure!(row.has_time || !self.options.needs_time, located(NO_TIME));
            if let Some(fault) = &row.custom_fault {
                self.counts.invalid_custom += 1;
                let warning = format!("{fault}, so this row's custom metadata is ignored");
                self.progress.warn(&located(&warning));
            }
            return Ok(Some(row));
        }
    }

    /// Closes the export and returns the counts. It fails if the file as a whole cannot be right,
    /// so no row may be written before this has passed.
    pub fn finish(self) -> Result<RowCounts> {
        let Self {
            name,
            counts,
            scope,
            ..
        } = self;
        let services = Vec::from_iter(counts.other_services.clone()).join(", ");
        ensure!(
            counts.rows > 0,
            "{name} has no rows. Check the command that exported it"
        );
        ensure!(
            counts.bad < counts.rows,
            "{name} has no row that can be read. Correct the errors above, or export the table \
             again"
        );
        ensure!(
            counts.has_content_type,
            "{name} has no row with a `content_type`, which would make every object a download. \
             Check that column"
        );
        ensure!(
            counts.skipped < counts.rows,
            "{name}: no row is of a configured service. Its rows name {services}. Give that name \
             in --bucket SERVICE=BUCKET, or with a deployment in the stack's Services parameter"
        );
        ensure!(
            !scope.adopts_service || counts.other_services.len() < 2,
            "{name} has rows of several services: {services}. Say which one is in this bucket, \
             with --bucket SERVICE={}",
            scope.services.default_service().bucket
        );
        Ok(counts)
    }

    /// Reports progress every 100 rows. The total is estimated from the average size of a row so
    /// far.
    fn show_progress(&self) {
        let rows = self.counts.rows;
        if rows == 0 || !rows.is_multiple_of(100) {
            return;
        }
        self.progress.advance(100);
        if let Some(size) = self.size {
            let bytes_per_row = self.bytes_read.load(Relaxed) / rows;
            self.progress.expect(size / bytes_per_row.max(1));
        }
    }
}

/// A reader that counts the bytes it has read.
struct CountingReader(Box<dyn Read>, Arc<AtomicU64>);

impl Read for CountingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.fetch_add(length as u64, Relaxed);
        Ok(length)
    }
}
