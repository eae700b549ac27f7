//! Counts an export's rows by what became of them.

use super::cells::{Cells, Column};
use crate::scope::{Route, Scope};
use serde::Serialize;
use std::collections::BTreeSet;

/// How many of the services that are not configured are named in the summary.
const SERVICES_TO_NAME: usize = 5;

/// How many rows an export had, and what was wrong with some.
#[derive(Debug, Default, Serialize)]
pub struct RowCounts {
    /// All rows that were read.
    pub rows: u64,
    /// Rows that were skipped because their service is not configured.
    pub skipped: u64,
    /// Rows that were skipped because they are malformed or invalid.
    pub bad: u64,
    /// Usable rows whose custom metadata is invalid. Their headers can still be written.
    pub invalid_custom: u64,
    /// Rows of other buckets or prefixes than the chosen ones.
    #[serde(skip)]
    pub outside: u64,
    /// The first few names of the services that the scope does not know.
    #[serde(skip)]
    pub other_services: BTreeSet<String>,
    /// Whether any row has a type. If none does, the column is probably wrong.
    #[serde(skip)]
    pub(super) has_content_type: bool,
}

impl RowCounts {
    /// The rows that became changes.
    pub fn usable(&self) -> u64 {
        self.rows - self.skipped - self.bad - self.outside
    }

    /// Finds the bucket of a row, or counts the row if it belongs in none.
    pub(super) fn route(&mut self, cells: &Cells, scope: &Scope) -> Result<Option<usize>, String> {
        let service = cells.non_null(Column::ServiceName)?;
        let route = scope.route(service, cells.text(Column::Key)?);
        self.has_content_type |= cells[Column::ContentType].non_null().is_some();
        if let Some(name) = service
            && (route == Route::UnknownService || scope.adopts_service)
            && self.other_services.len() < SERVICES_TO_NAME
            && !self.other_services.contains(name)
        {
            self.other_services.insert(name.chars().take(128).collect());
        }
        match route {
            Route::Bucket(index) => return Ok(Some(index)),
            Route::Outside => self.outside += 1,
            Route::UnknownService => self.skipped += 1,
        }
        Ok(None)
    }
}
