//! Splits the CSV that Cloud SQL exports from MySQL, which is `INTO OUTFILE` with `ENCLOSED BY '"'
//! ESCAPED BY '"'`. Null is `"N` with no closing quote, and a quote also comes before each quote,
//! line feed or NUL (as `"0`) in a cell.

use super::row::{RowBuilder, RowFault, Splitter};
use crate::export::cells::Column;

/// Where the splitter is in a cell.
#[derive(Clone, Copy)]
enum CloudSqlState {
    Start,
    Bare,
    AfterOpeningQuote,
    /// After `"N`, which is null if the cell ends here.
    AfterN,
    InQuotes,
    /// After a later quote, which either closes the cell or escapes the next byte.
    AfterQuote,
}

/// The splitter for Cloud SQL's export from MySQL.
pub struct CloudSql {
    separator: u8,
    state: CloudSqlState,
}

impl CloudSql {
    /// A splitter for cells with this byte between them.
    pub fn new(separator: u8) -> Self {
        let state = CloudSqlState::Start;
        Self { separator, state }
    }

    fn take(&self, byte: u8, row: &mut RowBuilder) -> Result<CloudSqlState, RowFault> {
        // A key or a file name is never null, so one may begin with `N,`.
        let may_be_null = || !matches!(row.column(), Some(Column::Key | Column::Filename));
        let (content, state): (&[u8], _) = match (self.state, byte) {
            (
                CloudSqlState::Start
                | CloudSqlState::Bare
                | CloudSqlState::AfterN
                | CloudSqlState::AfterQuote,
                _,
            ) if byte == self.separator => {
                row.end_cell();
                (b"", CloudSqlState::Start)
            }
            (CloudSqlState::Start, b'"') => (b"", CloudSqlState::AfterOpeningQuote),
            (CloudSqlState::AfterQuote, b'"') => (b"\"", CloudSqlState::InQuotes),
            (CloudSqlState::AfterQuote, b'0') => (b"\0", CloudSqlState::InQuotes),
            (CloudSqlState::AfterQuote, _) | (CloudSqlState::Bare, b'"') => {
                return Err(RowFault::Quote);
            }
            (CloudSqlState::Start | CloudSqlState::Bare, _) => (&[byte], CloudSqlState::Bare),
            (CloudSqlState::AfterOpeningQuote, b'N') if may_be_null() => {
                (b"", CloudSqlState::AfterN)
            }
            (CloudSqlState::AfterN, b'"') => (b"N", CloudSqlState::AfterQuote),
            (CloudSqlState::AfterN, _) => (&[b'N', byte], CloudSqlState::InQuotes),
            (CloudSqlState::AfterOpeningQuote | CloudSqlState::InQuotes, b'"') => {
                (b"", CloudSqlState::AfterQuote)
            }
            (CloudSqlState::AfterOpeningQuote | CloudSqlState::InQuotes, _) => {
                (&[byte], CloudSqlState::InQuotes)
            }
        };
        row.push(content);
        Ok(state)
    }
}

impl Splitter for CloudSql {
    fn begin_row(&mut self) {
        self.state = CloudSqlState::Start;
    }

    fn feed(&mut self, text: &[u8], row: &mut RowBuilder) -> Result<(), RowFault> {
        for byte in text {
            self.state = self.take(*byte, row)?;
        }
        Ok(())
    }

    fn end_line(&mut self, ending: &[u8], row: &mut RowBuilder) -> Result<bool, RowFault> {
        let ends_row = match self.state {
            CloudSqlState::Start | CloudSqlState::Bare | CloudSqlState::AfterN => true,
            // An escaped line feed looks just like the end of a row, but cells are still to come.
            CloudSqlState::AfterQuote => row.is_at_last_cell(),
            CloudSqlState::AfterOpeningQuote | CloudSqlState::InQuotes => false,
        };
        if !ends_row {
            row.push(ending);
            self.state = CloudSqlState::InQuotes;
        }
        Ok(ends_row)
    }
}
