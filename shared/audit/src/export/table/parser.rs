//! Parses rows in one dialect.

use super::TableHeader;
use super::row::{RowBuilder, RowFault, Splitter};
use crate::export::cells::Cells;
use crate::export::lines::Piece;

/// Feeds lines to a splitter until they make a row, or cannot.
pub struct RowParser {
    splitter: Box<dyn Splitter>,
    row: RowBuilder,
    lines_ended: u64,
    /// `None` while the row needs more input.
    outcome: Option<Result<(), RowFault>>,
}

impl RowParser {
    /// Reads this table's rows with this splitter.
    pub fn new(splitter: impl Splitter + 'static, header: &TableHeader) -> Self {
        Self {
            splitter: Box::new(splitter),
            row: RowBuilder::new(header),
            lines_ended: 0,
            outcome: None,
        }
    }

    /// Begins the next row.
    pub fn begin(&mut self) {
        self.splitter.begin_row();
        self.row.clear();
        (self.lines_ended, self.outcome) = (0, None);
    }

    /// Whether the row needs more input.
    pub fn is_open(&self) -> bool {
        self.outcome.is_none()
    }

    /// Takes a piece if the row needs it. Returns whether it completed a well-formed row.
    pub fn take(&mut self, piece: Piece) -> bool {
        if !self.is_open() {
            return false;
        }
        let is_first_line = self.lines_ended == 0;
        self.outcome = match self.split(piece) {
            Ok(false) => None,
            Ok(true) => Some(Ok(())),
            Err(fault) if is_first_line => Some(Err(fault)),
            Err(_) => Some(Err(RowFault::Unclosed)),
        };
        self.outcome == Some(Ok(()))
    }

    /// The row's cells and its number of lines, or why there is no row.
    pub fn row(&self) -> Result<(&Cells, u64), RowFault> {
        self.outcome.unwrap_or(Err(RowFault::Unclosed))?;
        Ok((&self.row.cells, self.lines_ended))
    }

    fn split(&mut self, piece: Piece) -> Result<bool, RowFault> {
        self.splitter.feed(piece.text, &mut self.row)?;
        let Some(ending) = piece.ending else {
            return Ok(false);
        };
        self.lines_ended += 1;
        let ends_row = self.splitter.end_line(ending, &mut self.row)?;
        if ends_row {
            self.row.end_row()?;
        }
        Ok(ends_row)
    }
}
