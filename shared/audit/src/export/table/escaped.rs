//! Splits rows with backslash escapes, which the `csv` crate cannot undo: PostgreSQL's
//! [text format](https://www.postgresql.org/docs/current/sql-copy.html), `mysql -B`, and MySQL's
//! `INTO OUTFILE`. No escape means one thing in one of them and something else in another.

use super::row::{RowBuilder, RowFault, Splitter};

/// Where the splitter is in a cell.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EscapedState {
    Start,
    Bare,
    InQuotes,
    /// After the closing quote or `\N`, where the cell must end, or else the row has this fault.
    End(RowFault),
}

/// The splitter for cells with backslash escapes.
pub struct Escaped {
    separator: u8,
    /// Whether quotes enclose cells. Otherwise a quote is like any other character.
    has_quotes: bool,
    state: EscapedState,
    is_after_backslash: bool,
}

impl Escaped {
    /// A splitter for cells with this byte between them.
    pub fn new(separator: u8, has_quotes: bool) -> Self {
        Self {
            separator,
            has_quotes,
            state: EscapedState::Start,
            is_after_backslash: false,
        }
    }

    fn is_special(&self, byte: u8) -> bool {
        byte == self.separator || byte == b'\\' || (byte == b'"' && self.has_quotes)
    }

    fn take_special(&mut self, byte: u8, row: &mut RowBuilder) -> Result<(), RowFault> {
        match (self.state, byte) {
            (EscapedState::End(fault), b'\\' | b'"') => return Err(fault),
            (_, b'\\') => self.is_after_backslash = true,
            (EscapedState::Start, b'"') => self.state = EscapedState::InQuotes,
            (EscapedState::InQuotes, b'"') => self.state = EscapedState::End(RowFault::Quote),
            (EscapedState::Bare, b'"') => return Err(RowFault::Quote),
            (EscapedState::InQuotes, separator) => row.push(&[separator]),
            _ => {
                row.end_cell();
                self.state = EscapedState::Start;
            }
        }
        Ok(())
    }

    fn take_escaped(&mut self, byte: u8, row: &mut RowBuilder) -> Result<(), RowFault> {
        let meant = match byte {
            b'N' if self.state == EscapedState::Start => {
                row.push(b"\\N");
                self.state = EscapedState::End(RowFault::Backslash);
                return Ok(());
            }
            b'0' => 0,
            b'b' => 0x08,
            b't' => b'\t',
            b'n' => b'\n',
            b'v' => 0x0B,
            b'f' => 0x0C,
            b'r' => b'\r',
            _ if byte == b'\r' || self.is_special(byte) => byte,
            _ => return Err(RowFault::Backslash),
        };
        self.take_content(&[meant], row)
    }

    fn take_content(&mut self, content: &[u8], row: &mut RowBuilder) -> Result<(), RowFault> {
        match self.state {
            EscapedState::End(fault) => return Err(fault),
            EscapedState::Start => self.state = EscapedState::Bare,
            EscapedState::Bare | EscapedState::InQuotes => {}
        }
        row.push(content);
        Ok(())
    }
}

impl Splitter for Escaped {
    fn begin_row(&mut self) {
        (self.state, self.is_after_backslash) = (EscapedState::Start, false);
    }

    fn feed(&mut self, mut text: &[u8], row: &mut RowBuilder) -> Result<(), RowFault> {
        while let Some(&first) = text.first() {
            let mut length = 1;
            if std::mem::take(&mut self.is_after_backslash) {
                self.take_escaped(first, row)?;
            } else if self.is_special(first) {
                self.take_special(first, row)?;
            } else {
                length = (text.iter().position(|it| self.is_special(*it))).unwrap_or(text.len());
                self.take_content(&text[..length], row)?;
            }
            text = &text[length..];
        }
        Ok(())
    }

    fn end_line(&mut self, ending: &[u8], row: &mut RowBuilder) -> Result<bool, RowFault> {
        let is_content =
            std::mem::take(&mut self.is_after_backslash) || self.state == EscapedState::InQuotes;
        if is_content {
            self.take_content(ending, row)?;
        }
        Ok(!is_content)
    }
}
