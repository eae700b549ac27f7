//! Reads JSON exports: JSON Lines, an array, or objects that span lines.
//!
//! `\copy` and `mysql -B` double each backslash. Without `--format`, a row is read as written if
//! that is JSON, and otherwise with those escapes undone. A row may be valid both ways, with
//! different values. A file that has both such a row and an escaped one is ambiguous, and is
//! refused.

mod element;
mod layout;
mod object;
mod source;
mod unescape;

use super::Format;
use super::cells::{Cells, RawRow, RowReader};
use super::filler::is_filler;
use super::lines::Lines;
use anyhow::{Result, bail};
use element::Element;
use object::JsonError;
use source::Source;
use std::io;
use unescape::{Unescaper, may_be_escaped};

const ESCAPES_ADVICE: &str = r"If \copy or mysql -B wrote the file, add --format escaped-json";

/// The reader of JSON rows.
pub struct JsonReader {
    source: Source,
    element: Element,
    cells: Cells,
    format: Option<Format>,
    /// The current row with its escapes undone, as text and as cells.
    unescaped: (Vec<u8>, Cells),
    /// The first line that was JSON only with its escapes undone.
    escaped_line: Option<u64>,
    /// The first line that was JSON both ways, with different cells.
    ambiguous_line: Option<u64>,
}

impl JsonReader {
    /// Reads the rows in `lines`.
    pub fn new(lines: Lines, format: Option<Format>) -> io::Result<Self> {
        Ok(Self {
            source: Source::new(lines, format == Some(Format::EscapedJson))?,
            element: Element::default(),
            cells: Cells::default(),
            format,
            unescaped: Default::default(),
            escaped_line: None,
            ambiguous_line: None,
        })
    }

    /// Fills the cells from the current row, which begins on this line.
    fn parse(&mut self, line: u64) -> Result<(), String> {
        let json = self.element.json().ok_or("the row is over 4 MiB")?;
        let as_written = object::parse(json, &mut self.cells);
        let (text, cells) = &mut self.unescaped;
        let mut parses_unescaped = || {
            self.format.is_none() && may_be_escaped(json) && {
                Unescaper::default().decode(json, text);
                object::parse(text, cells).is_ok()
            }
        };
        match as_written {
            Ok(()) => {
                if self.ambiguous_line.is_none() && parses_unescaped() && *cells != self.cells {
                    self.ambiguous_line = Some(line);
                }
                Ok(())
            }
            Err(JsonError::Syntax(_)) if parses_unescaped() => {
                std::mem::swap(&mut self.cells, cells);
                self.escaped_line.get_or_insert(line);
                Ok(())
            }
            Err(JsonError::Syntax(problem))
                if json.contains(&b'\\') && self.format != Some(Format::EscapedJson) =>
            {
                Err(format!("{problem}. {ESCAPES_ADVICE}"))
            }
            Err(JsonError::Syntax(problem) | JsonError::Other(problem)) => Err(problem),
        }
    }
}

impl RowReader for JsonReader {
    fn read(&mut self) -> Result<Option<RawRow<'_>>> {
        let (first_line, parsed) = loop {
            match self.source.read(&mut self.element)? {
                Some(_) if self.element.json().is_some_and(is_filler) => {}
                Some(line) => break (line, self.parse(line)),
                None if self.source.take_unclosed_array() => {
                    let problem = "the array is not closed, so rows may be missing";
                    break (self.source.line(), Err(problem.into()));
                }
                None => return Ok(None),
            }
        };
        if let (Some(escaped), Some(ambiguous)) = (self.escaped_line, self.ambiguous_line) {
            bail!(
                "line {ambiguous}: this row's backslashes may have been doubled, as those on line \
                 {escaped} were. {ESCAPES_ADVICE}, and otherwise --format json"
            );
        }
        Ok(Some(RawRow {
            first_line,
            last_line: self.source.line(),
            cells: parsed.map(|()| &self.cells),
        }))
    }
}
