//! Reads exports that have a row of cells on each line: CSV, and tab-separated text.
//!
//! A tab-separated header does not say whether the cells are quoted or escaped. So without
//! `--format` each row is read both ways, and is used only if there is no doubt about it.

mod cloud_sql;
mod escaped;
mod header;
mod parser;
mod quoted;
mod row;

pub use header::TableHeader;

use super::Format;
use super::cells::{Cells, Column, RawRow, RowReader};
use super::filler::is_filler;
use super::lines::Lines;
use anyhow::{Result, anyhow, ensure};
use cloud_sql::CloudSql;
use escaped::Escaped;
use parser::RowParser;
use quoted::Quoted;
use row::RowFault;
use std::io;

const AMBIGUOUS: &str = "this row reads one way with backslash escapes and another way with \
    quotes. Add --format escaped-tsv if PostgreSQL or MySQL wrote the file, or --format \
    quoted-tsv if a spreadsheet or another tool did";
const REORDERED: &str = "this header has its columns in another order than the rows are being \
    read in. Export every part with the same columns, or correct --columns";
const CSV_ADVICE: &str = "If MySQL wrote the file, add --format escaped-csv, or for Cloud SQL \
    --format cloud-sql-mysql";
const OTHER_ADVICE: &str = "Check --format, or export the table as CSV, as `psql -X --csv` and \
    `sqlite3 -csv -header` do";

/// The reader of a table's rows.
pub struct TableReader {
    lines: Lines,
    header: TableHeader,
    /// The file's dialect, or if that is not known the escaped one and then the quoted one.
    parsers: Vec<RowParser>,
    /// What to do about a row that breaks the dialect.
    advice: &'static str,
}

impl TableReader {
    /// Reads the rows in `lines`, which has been read past the header.
    pub fn new(lines: Lines, header: &TableHeader, format: Option<Format>) -> Self {
        let separator = header.separator;
        let quoted = || RowParser::new(Quoted::new(separator), header);
        let escaped = |has_quotes| RowParser::new(Escaped::new(separator, has_quotes), header);
        let parsers = match format {
            Some(Format::EscapedTsv) => vec![escaped(false)],
            Some(Format::EscapedCsv) => vec![escaped(true)],
            Some(Format::CloudSqlMysql) => vec![RowParser::new(CloudSql::new(separator), header)],
            None if separator == b'\t' && !header.is_quoted => vec![escaped(false), quoted()],
            _ => vec![quoted()],
        };
        let is_csv = matches!(format, None | Some(Format::Csv)) && parsers.len() == 1;
        Self {
            lines,
            header: header.clone(),
            parsers,
            advice: if is_csv { CSV_ADVICE } else { OTHER_ADVICE },
        }
    }

    /// Feeds lines to the parsers until each has an outcome, and marks where the next row begins.
    /// Returns whether the first line is filler, or `None` at the end of the input.
    ///
    /// If no parser makes a row, the mark is after the first line, so a stray quote loses only that
    /// line.
    fn feed_row(&mut self) -> io::Result<Option<bool>> {
        self.parsers.iter_mut().for_each(RowParser::begin);
        let (first_line, mut begins_as_filler) = (self.lines.last_line() + 1, None);
        while let Some(piece) = self.lines.read()? {
            let ends_line = piece.ending.is_some();
            begins_as_filler.get_or_insert_with(|| ends_line && is_filler(piece.text));
            let mut ends_row = false;
            for parser in &mut self.parsers {
                ends_row |= parser.take(piece);
            }
            if ends_row || (ends_line && self.lines.last_line() == first_line) {
                self.lines.mark();
            }
            if ends_line && !self.parsers.iter().any(RowParser::is_open) {
                break;
            }
        }
        Ok(begins_as_filler)
    }

    /// The index of the parser to use, or the fault that best explains why there is none. `None`
    /// if the row is ambiguous.
    fn choose(&self) -> Option<Result<usize, RowFault>> {
        let [escaped, quoted] = &self.parsers[..] else {
            return Some(self.parsers[0].row().map(|_| 0));
        };
        match (escaped.row(), quoted.row()) {
            (Ok(escaped), Ok(quoted)) if escaped == quoted => Some(Ok(0)),
            (Ok((cells, 1)), Ok((_, 1))) if has_quoted_metadata(cells) => Some(Ok(1)),
            (Ok(_), Ok(_)) => None,
            (Ok(_), Err(_)) => Some(Ok(0)),
            (Err(_), Ok(_)) => Some(Ok(1)),
            (Err(_), Err(fault @ RowFault::Width(_))) | (Err(fault), Err(_)) => Some(Err(fault)),
        }
    }

    fn cells(&self, parser: usize) -> &Cells {
        self.parsers[parser].row().expect("it was chosen").0
    }

    fn explain(&self, fault: RowFault) -> String {
        let problem = match fault {
            RowFault::Quote => "a quote is out of place",
            RowFault::Unclosed => "a quote is not closed, or the row does not fit the columns",
            RowFault::Backslash => "a backslash begins no escape",
            RowFault::Width(found) => {
                let (named, plural) = (self.header.named, if found == 1 { "" } else { "s" });
                let source = if self.header.is_given {
                    " in --columns"
                } else {
                    ""
                };
                return format!(
                    "the row has {found} cell{plural}, and there are {named} columns{source}"
                );
            }
        };
        format!("{problem}. {}", self.advice)
    }
}

impl RowReader for TableReader {
    fn read(&mut self) -> Result<Option<RawRow<'_>>> {
        loop {
            let first_line = self.lines.last_line() + 1;
            let Some(begins_as_filler) = self.feed_row()? else {
                return Ok(None);
            };
            // If the mark is too far back, the lines since it are skipped. A bad row's warning says
            // so. A good row has no warning, so it counts as ambiguous instead.
            let is_at_mark = self.lines.rewind();
            let choice = self.choose().filter(|it| is_at_mark || it.is_err());
            let last_line = self.lines.last_line();
            if begins_as_filler && last_line == first_line {
                continue;
            }
            let choice = choice.ok_or_else(|| anyhow!("line {first_line}: {AMBIGUOUS}"))?;
            if let Ok(parser) = choice
                && let Some(is_in_order) = repeated_header(self.cells(parser))
            {
                ensure!(is_in_order, "line {first_line}: {REORDERED}");
                continue;
            }
            return Ok(Some(RawRow {
                first_line,
                last_line,
                cells: (choice.map(|it| self.cells(it))).map_err(|fault| self.explain(fault)),
            }));
        }
    }
}

/// Whether the escaped parser left quotes around the JSON in `metadata`. A database writes none
/// there, and no uploader can make it, so the file is not escaped.
fn has_quoted_metadata(escaped: &Cells) -> bool {
    escaped[Column::Metadata].bytes.starts_with(b"\"{")
}

/// If the row is a header, whether it has the used columns where the first one had them. An
/// uploader cannot make a row pass for a header, since its key must name a column too.
fn repeated_header(cells: &Cells) -> Option<bool> {
    Column::named(&cells[Column::Key].bytes)?;
    let is_in_place = |column: Column| Some(Column::named(&cells[column].bytes)? == column);
    let names: Vec<bool> = Column::ALL.into_iter().filter_map(is_in_place).collect();
    (names.len() >= Column::REQUIRED.len()).then(|| !names.contains(&false))
}
