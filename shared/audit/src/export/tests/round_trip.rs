//! Rows are written as each program writes them, and must read back the same.

use super::writers::{TableRow, WRITERS, awkward_rows};
use super::{Format, raw_rows, read, read_as};
use crate::export::cells::Column;
use blobsync_core::model::change::Change;
use blobsync_core::model::services::Services;
use blobsync_core::model::settings::Settings;
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json, value::to_raw_value};

/// Tables of a few awkward rows, each with the changes that the API makes of those rows.
fn tables() -> impl Iterator<Item = (Vec<TableRow>, Vec<Change>)> {
    let settings = Settings::from_iter([("BLOBSYNC_SERVICES", "google=bucket")]);
    let services = Services::from_settings(&settings).unwrap();
    let change = move |[key, filename, content_type, metadata, _]: &TableRow| {
        let json = json!({
            "key": key, "filename": filename, "content_type": content_type, "metadata": metadata,
        });
        Change::parse(&to_raw_value(&json).unwrap(), &services, Timestamp::now()).unwrap()
    };
    (0..300).map(move |seed| {
        let mut random = Rng::with_seed(seed);
        let count = random.usize(1..6);
        let rows = awkward_rows(&mut random, count);
        let changes = rows.iter().map(&change).collect();
        (rows, changes)
    })
}

#[test]
fn every_dialect_reads_back_exactly_with_its_format() {
    for (rows, changes) in tables() {
        for writer in WRITERS {
            let file = (writer.write)(&rows);
            let read = read_as(&file, Some(writer.format)).clean();
            assert_eq!(read, changes, "{}: {file:?}", writer.name);
        }
    }
}

#[test]
fn without_a_format_an_unambiguous_dialect_reads_back_exactly() {
    for (rows, changes) in tables() {
        for writer in WRITERS.iter().filter(|it| it.is_unambiguous) {
            let file = (writer.write)(&rows);
            assert_eq!(read(&file).clean(), changes, "{}: {file:?}", writer.name);
        }
    }
}

#[test]
fn without_a_format_tabs_read_back_up_to_the_first_row_with_two_meanings() {
    let is_tabbed = |format| matches!(format, Format::QuotedTsv | Format::EscapedTsv);
    for (rows, changes) in tables() {
        for writer in (WRITERS.iter()).filter(|it| is_tabbed(it.format) && !it.is_unambiguous) {
            let file = (writer.write)(&rows);
            let outcome = read(&file);
            let is_ambiguous = |row: &usize| has_two_meanings(&(writer.write)(&rows[*row..]));
            match (0..rows.len()).find(is_ambiguous) {
                None => assert_eq!(outcome.clean(), changes, "{}: {file:?}", writer.name),
                Some(row) => {
                    outcome.stops(&format!("--format {}", writer.format.name()));
                    assert_eq!(outcome.changes, changes[..row], "{file:?}");
                }
            }
        }
    }
}

/// Whether a file's first row is well formed in both tab-separated formats, and differs between
/// them. Quotes around the metadata of a one-line row settle it, since no database writes those.
fn has_two_meanings(file: &str) -> bool {
    let mut readers = [Format::EscapedTsv, Format::QuotedTsv].map(|it| raw_rows(file, it));
    let [escaped, quoted] = readers.each_mut().map(|it| it.read().unwrap().unwrap());
    let lines = [escaped.last_line, quoted.last_line];
    let (Ok(escaped), Ok(quoted)) = (escaped.cells, quoted.cells) else {
        return false;
    };
    let is_settled = lines == [2, 2] && escaped[Column::Metadata].bytes.starts_with(b"\"{");
    (escaped, lines[0]) != (quoted, lines[1]) && !is_settled
}

#[test]
fn without_a_format_escaped_json_lines_are_refused_exactly_when_some_are_json_both_ways() {
    let mut writers = WRITERS.iter();
    let writer = writers.find(|it| it.name == "COPY of JSON Lines").unwrap();
    for (rows, changes) in tables() {
        let file = (writer.write)(&rows);
        let (valid, invalid): (Vec<_>, Vec<_>) =
            (file.lines()).partition(|line| serde_json::from_str::<Value>(line).is_ok());
        let outcome = read(&file);
        if !valid.iter().any(|line| line.contains('\\')) {
            assert_eq!(outcome.clean(), changes, "{file:?}");
        } else if invalid.is_empty() {
            // Nothing can tell this file from one that was never escaped.
            assert_eq!(outcome.clean(), read_as(&file, Some(Format::Json)).clean());
        } else {
            outcome.stops("--format escaped-json");
        }
    }
}

#[test]
fn without_a_format_an_escaped_array_always_names_the_option() {
    let mut writers = WRITERS.iter();
    let writer = writers.find(|it| it.name == "COPY of an array").unwrap();
    for (rows, _) in tables() {
        let outcome = read((writer.write)(&rows));
        let mut messages = outcome.warnings.iter().chain(&outcome.stop);
        assert!(
            messages.any(|it| it.contains("--format escaped-json")),
            "{outcome:?}"
        );
    }
}

#[test]
fn a_byte_order_mark_or_utf_16_changes_nothing() {
    for (rows, changes) in tables().take(20) {
        for writer in WRITERS {
            let file = format!("\u{feff}{}", (writer.write)(&rows));
            let utf_16 = |bytes: fn(u16) -> [u8; 2]| file.encode_utf16().flat_map(bytes).collect();
            let (little, big) = (utf_16(u16::to_le_bytes), utf_16(u16::to_be_bytes));
            for file in [little, big, file.into_bytes()] {
                assert_eq!(read_as(file, Some(writer.format)).clean(), changes);
            }
        }
    }
}
