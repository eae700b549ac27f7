//! Collects the cells of one row of a table, and keeps those of the used columns.

use super::TableHeader;
use crate::export::cells::{Cells, Column};

/// Why some lines are not a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowFault {
    /// A quote is not at the edge of its cell.
    Quote,
    /// The first line ends inside a cell, and what follows does not make a row of it.
    Unclosed,
    /// A backslash begins no escape.
    Backslash,
    /// There are this many cells, and so any of them may be in the wrong column.
    Width(usize),
}

/// A row that is being read.
pub struct RowBuilder {
    /// The used cells so far.
    pub cells: Cells,
    header: TableHeader,
    cells_ended: usize,
    /// Whether a cell beyond the header's columns has content.
    has_overflowed: bool,
}

impl RowBuilder {
    /// An empty row of this table.
    pub fn new(header: &TableHeader) -> Self {
        Self {
            cells: Cells::default(),
            header: header.clone(),
            cells_ended: 0,
            has_overflowed: false,
        }
    }

    /// Begins the next row.
    pub fn clear(&mut self) {
        self.cells.clear();
        (self.cells_ended, self.has_overflowed) = (0, false);
    }

    /// The column of the current cell, if it is a used one.
    pub fn column(&self) -> Option<Column> {
        *self.header.columns.get(self.cells_ended)?
    }

    /// Whether the current cell is the last that the row needs.
    pub fn is_at_last_cell(&self) -> bool {
        self.cells_ended + 1 >= self.header.named
    }

    /// Appends to the current cell.
    pub fn push(&mut self, bytes: &[u8]) {
        match self.header.columns.get(self.cells_ended) {
            Some(Some(column)) => self.cells[*column].push(bytes),
            Some(None) => {}
            None => self.has_overflowed |= !bytes.is_empty(),
        }
    }

    /// Moves on to the next cell.
    pub fn end_cell(&mut self) {
        if let Some(column) = self.column() {
            self.cells[column].is_present = true;
        }
        self.cells_ended += 1;
    }

    /// Ends the last cell, and checks that the row fits the columns.
    pub fn end_row(&mut self) -> Result<(), RowFault> {
        self.end_cell();
        // One more cell is a trailing separator. Any more could be a second row on the same line.
        let allowed = self.header.named..=self.header.columns.len() + 1;
        if !allowed.contains(&self.cells_ended) || self.has_overflowed {
            return Err(RowFault::Width(self.cells_ended));
        }
        Ok(())
    }
}

/// Splits lines into cells by the rules of one dialect.
pub trait Splitter {
    /// Forgets the last row.
    fn begin_row(&mut self);

    /// Takes some of a line's text.
    fn feed(&mut self, text: &[u8], row: &mut RowBuilder) -> Result<(), RowFault>;

    /// Takes a line break. Returns whether it ends the row, and is not part of a cell.
    fn end_line(&mut self, ending: &[u8], row: &mut RowBuilder) -> Result<bool, RowFault>;
}
