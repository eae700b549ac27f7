//! Chooses an export's reader from the options, the file's first bytes and its header. The rows are
//! not consulted, since uploaders control part of each.

use super::cells::RowReader;
use super::filler::is_filler;
use super::json::JsonReader;
use super::lines::Lines;
use super::table::{TableHeader, TableReader};
use super::{ExportOptions, Format, file_kind};
use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{self, Read};

/// How many lines are searched for the header.
const LINES_TO_SEARCH: usize = 50;

/// Reads up to the first row, and returns the reader of the rows.
pub fn reader(input: Box<dyn Read>, options: &ExportOptions) -> Result<Box<dyn RowReader>> {
    let ExportOptions {
        format, columns, ..
    } = options;
    let text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input);
    let mut lines = Lines::new(Box::new(text));
    if columns.is_empty() {
        lines.adopt_first_ending()?;
    }
    skip_filler(&mut lines)?;
    let start = lines.peek()?;
    ensure!(
        !start.is_empty(),
        "it is empty. Check the command that exported it"
    );
    let separators: &[u8] = match format {
        None if is_json(start) => return Ok(Box::new(JsonReader::new(lines, None)?)),
        Some(Format::Json | Format::EscapedJson) => {
            return Ok(Box::new(JsonReader::new(lines, *format)?));
        }
        Some(Format::QuotedTsv | Format::EscapedTsv) => b"\t",
        Some(Format::Csv | Format::EscapedCsv | Format::CloudSqlMysql) => b"\t,;|",
        None => b"\t,;",
    };
    let header = if columns.is_empty() {
        find_header(&mut lines, separators)?
    } else {
        let first = start.iter().find(|byte| separators.contains(byte));
        TableHeader::given(columns, *first.unwrap_or(&separators[0])).context("--columns")?
    };
    Ok(Box::new(TableReader::new(lines, &header, *format)))
}

fn skip_filler(lines: &mut Lines) -> io::Result<()> {
    lines.mark();
    while let Some(line) = lines.read()?
        && is_filler(line.text)
    {
        lines.mark();
    }
    lines.rewind();
    Ok(())
}

/// Whether the file begins with a JSON object or array, and not with a title such as `[Draft]`.
fn is_json(start: &[u8]) -> bool {
    let mut marks = start.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some(b'{'), _) | (Some(b'['), Some(b'{' | b'[' | b']' | b'"' | b'\\') | None)
    )
}

/// Reads past any titles and the header.
fn find_header(lines: &mut Lines, separators: &[u8]) -> Result<TableHeader> {
    let mut first_kind = None;
    for _ in 0..LINES_TO_SEARCH {
        let Some(line) = lines.read()? else { break };
        let kind = file_kind::of_beginning(line.text);
        if kind.is_none()
            && line.ending.is_some()
            && let Some(header) = TableHeader::parse(line.text, separators)
        {
            return header.with_context(|| format!("line {}", lines.last_line()));
        }
        first_kind = first_kind.or(kind).or(file_kind::of_header(line.text));
    }
    let between = match separators {
        b"\t" => "tabs between them, as this --format needs",
        _ => "commas, semicolons or tabs between them",
    };
    match first_kind {
        Some(kind) => bail!("{kind}. {}", file_kind::HOW_TO_EXPORT),
        None => bail!(
            "no line names the columns key, filename and content_type with {between}. If the \
             file has no header, name them with --columns, as in --columns id,key,filename,\
             content_type,metadata,service_name,byte_size,checksum,created_at. {}",
            file_kind::HOW_TO_EXPORT
        ),
    }
}
