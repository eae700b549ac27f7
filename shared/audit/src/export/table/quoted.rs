//! Splits [RFC 4180](https://www.rfc-editor.org/rfc/rfc4180) rows with the `csv` crate's parser.
//!
//! It is used through `csv_core`, since `csv::Reader` holds a whole row in memory, however long.

use super::row::{RowBuilder, RowFault, Splitter};
use csv_core::{ReadFieldResult, Reader, ReaderBuilder, Terminator};

/// The splitter for cells that may be quoted, and that double their quotes.
pub struct Quoted {
    parser: Reader,
    output: [u8; 1024],
    separator: u8,
    is_in_quotes: bool,
    /// The last byte that was checked. A row begins as if after a separator.
    previous: u8,
}

impl Quoted {
    /// A splitter for cells with this byte between them.
    pub fn new(separator: u8) -> Self {
        Self {
            parser: ReaderBuilder::new()
                .delimiter(separator)
                .terminator(Terminator::Any(b'\n'))
                .build(),
            output: [0; 1024],
            separator,
            is_in_quotes: false,
            previous: separator,
        }
    }

    /// Refuses a quote that is neither doubled nor at the edge of its cell. The parser forgives
    /// those, so it would misread other dialects and join the rows between two stray quotes.
    fn check_quotes(&mut self, text: &[u8]) -> Result<(), RowFault> {
        let is_edge = |byte| byte == self.separator || byte == b'"';
        let (mut is_in_quotes, mut previous) = (self.is_in_quotes, self.previous);
        for &byte in text {
            let is_beside_quote = byte == b'"' || previous == b'"';
            if is_beside_quote && !is_in_quotes && !(is_edge(byte) && is_edge(previous)) {
                return Err(RowFault::Quote);
            }
            is_in_quotes ^= byte == b'"';
            previous = byte;
        }
        (self.is_in_quotes, self.previous) = (is_in_quotes, previous);
        Ok(())
    }
}

impl Splitter for Quoted {
    fn begin_row(&mut self) {
        (self.is_in_quotes, self.previous) = (false, self.separator);
        self.parser.reset();
        // An empty line first, or the parser would drop a U+FEFF from the start of each row.
        self.parser.read_field(b"\n", &mut self.output);
    }

    fn feed(&mut self, mut text: &[u8], row: &mut RowBuilder) -> Result<(), RowFault> {
        self.check_quotes(text)?;
        while !text.is_empty() {
            let (result, read, written) = self.parser.read_field(text, &mut self.output);
            row.push(&self.output[..written]);
            match result {
                // An unquoted line feed, in a file whose lines end in CR.
                ReadFieldResult::Field { record_end: true } => return Err(RowFault::Quote),
                ReadFieldResult::Field { record_end: false } => row.end_cell(),
                _ => {}
            }
            text = &text[read..];
        }
        Ok(())
    }

    fn end_line(&mut self, ending: &[u8], row: &mut RowBuilder) -> Result<bool, RowFault> {
        if self.is_in_quotes {
            self.feed(ending, row)?;
        }
        Ok(!self.is_in_quotes)
    }
}
