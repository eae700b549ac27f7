//! Makes awkward rows, and writes them as each program does.

use crate::export::Format;
use csv::{QuoteStyle, Terminator, WriterBuilder};
use fastrand::Rng;
use serde_json::{Value, json};

const COLUMNS: [&str; 5] = ["key", "filename", "content_type", "metadata", "checksum"];

/// A value, or null, for each of [`COLUMNS`].
pub type TableRow = [Option<String>; 5];

/// One program's way to write a table.
pub struct ExportWriter {
    /// The program and its options.
    pub name: &'static str,
    /// The format that it writes.
    pub format: Format,
    /// Whether all that it writes is read without `--format`.
    pub is_unambiguous: bool,
    /// Writes a whole file.
    pub write: fn(&[TableRow]) -> String,
}

const fn writer(
    name: &'static str,
    format: Format,
    is_unambiguous: bool,
    write: fn(&[TableRow]) -> String,
) -> ExportWriter {
    ExportWriter {
        name,
        format,
        is_unambiguous,
        write,
    }
}

/// The programs whose exports are imitated.
pub const WRITERS: [ExportWriter; 16] = [
    writer("psql --csv", Format::Csv, true, |rows| {
        quoted(rows, b',', Terminator::Any(b'\n'), QuoteStyle::Necessary)
    }),
    writer("semicolons", Format::Csv, true, |rows| {
        quoted(rows, b';', Terminator::CRLF, QuoteStyle::Necessary)
    }),
    writer("Macintosh CSV", Format::Csv, true, |rows| {
        quoted(rows, b',', Terminator::Any(b'\r'), QuoteStyle::Always)
    }),
    writer("tabs, all quoted", Format::QuotedTsv, true, |rows| {
        quoted(rows, b'\t', Terminator::CRLF, QuoteStyle::Always)
    }),
    writer("spreadsheet tabs", Format::QuotedTsv, false, |rows| {
        quoted(rows, b'\t', Terminator::CRLF, QuoteStyle::Necessary)
    }),
    writer("COPY", Format::EscapedTsv, false, |rows| {
        table(rows, "\t", "\\N", copied)
    }),
    writer("mysql -B", Format::EscapedTsv, false, |rows| {
        table(rows, "\t", "NULL", |it| {
            escape(it, '\\', "\\\t\n\0", "\\tn0")
        })
    }),
    writer("OUTFILE", Format::EscapedTsv, false, |rows| {
        table(rows, "\t", "\\N", |it| {
            escape(it, '\\', "\\\t\n\0", "\\\t\n0")
        })
    }),
    writer("OUTFILE, enclosed", Format::EscapedCsv, false, |rows| {
        table(rows, ",", "\\N", |it| {
            format!("\"{}\"", escape(it, '\\', "\\\"\n\0", "\\\"\n0"))
        })
    }),
    writer("Cloud SQL", Format::CloudSqlMysql, false, |rows| {
        table(rows, ",", "\"N", |it| {
            format!("\"{}\"", escape(it, '"', "\"\n\0", "\"\n0"))
        })
    }),
    writer("JSON Lines", Format::Json, true, |rows| {
        objects(rows).map(|it| it.to_string() + "\n").collect()
    }),
    writer("JSON array", Format::Json, true, |rows| {
        objects(rows).collect::<Value>().to_string()
    }),
    writer("pretty objects", Format::Json, true, |rows| {
        objects(rows).map(|it| format!("{it:#}") + "\r\n").collect()
    }),
    writer("wrapped array", Format::Json, true, |rows| {
        format!(
            "{:#}",
            json!({"select [*]": objects(rows).collect::<Value>()})
        )
    }),
    writer("COPY of JSON Lines", Format::EscapedJson, false, |rows| {
        objects(rows)
            .map(|it| copied(&it.to_string()) + "\n")
            .collect()
    }),
    writer("COPY of an array", Format::EscapedJson, false, |rows| {
        copied(&format!("{:#}", objects(rows).collect::<Value>()))
    }),
];

/// Up to five pieces that mean something in one format or another.
pub fn awkward_text(random: &mut Rng) -> String {
    let pieces = [
        "a", "é", "請", ",", ";", "|", "\t", "\n", "\r", "\"", "\"", "\\", "\\N", "\\n", "N", "0",
        "\0", "NULL", " ", "{", "]", ":", "\u{feff}", "\u{8}",
    ];
    (0..random.usize(..6))
        .map(|_| random.choice(pieces).unwrap())
        .collect()
}

/// Rows whose keys end in `k0`, `k1` and so on.
pub fn awkward_rows(random: &mut Rng, count: usize) -> Vec<TableRow> {
    let row = |number| {
        let key = awkward_text(random).replace(['\n', '\r'], "") + &format!("k{number}");
        let metadata = json!({"identified": true, "custom": {"note": awkward_text(random)}});
        [
            Some(key),
            Some(awkward_text(random)),
            random.bool().then(|| "text/plain; a=\"b,c\"".into()),
            random.bool().then(|| metadata.to_string()),
            random.bool().then(|| "c2hlY2s=".into()),
        ]
    };
    (0..count).map(row).collect()
}

fn quoted(rows: &[TableRow], separator: u8, terminator: Terminator, style: QuoteStyle) -> String {
    let mut writer = WriterBuilder::new()
        .delimiter(separator)
        .terminator(terminator)
        .quote_style(style)
        .from_writer(Vec::new());
    writer.write_record(COLUMNS).unwrap();
    for row in rows {
        let cells = row.iter().map(|it| it.as_deref().unwrap_or_default());
        writer.write_record(cells).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

fn table(rows: &[TableRow], separator: &str, null: &str, cell: fn(&str) -> String) -> String {
    let header = COLUMNS.map(|name| Some(name.to_owned()));
    let line = |row: &TableRow| {
        let cells = (row.each_ref()).map(|it| it.as_deref().map_or(null.to_owned(), cell));
        cells.join(separator) + "\n"
    };
    [header].iter().chain(rows).map(line).collect()
}

fn copied(text: &str) -> String {
    escape(text, '\\', "\\\t\n\r\u{8}", "\\tnrb")
}

/// Writes each of `special` as `escape` and then the letter at the same index of `letters`.
fn escape(text: &str, escape: char, special: &str, letters: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        match special.find(letter) {
            Some(index) => escaped.extend([escape, letters.as_bytes()[index].into()]),
            None => escaped.push(letter),
        }
    }
    escaped
}

fn objects(rows: &[TableRow]) -> impl Iterator<Item = Value> {
    (rows.iter()).map(|row| COLUMNS.into_iter().zip(row.clone()).collect())
}
