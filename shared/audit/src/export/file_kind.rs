//! Names the kinds of file that are not exports, and says how to make one. Nothing here affects how
//! a row is read.

use super::cells::Column;

/// Commands that write a readable export.
pub const HOW_TO_EXPORT: &str = "Export the table with `psql -X --csv -c 'SELECT *, now() AS \
    changed_at FROM active_storage_blobs'`, with `mysql -B -e \"SELECT *, CONCAT(UTC_TIMESTAMP(6), \
    'Z') AS changed_at FROM active_storage_blobs\"`, or from any other tool as CSV with a header";

const SQL: &str = "it is SQL, such as a dump from pg_dump, mysqldump or sqlite3";
const ALIGNED: &str = "it is a table laid out for reading, such as psql's aligned output";
const TITLED_JSON: &str = "it is JSON below a heading. Remove that, as psql -At and mysql -N do";
const COMPRESSED: &str = "it is compressed. Unpack it first";
const WORKBOOK: &str = "it is a workbook or a zip file. Unpack it, or save it as CSV UTF-8";

/// How a line of each kind of file begins, in any letter case.
const BEGINNINGS: [(&[u8], &str); 21] = [
    (b"PK\x03\x04", WORKBOOK),
    (b"\xD0\xCF\x11\xE0", WORKBOOK),
    (b"\x1F\x8B", COMPRESSED),
    (b"\x28\xB5\x2F\xFD", COMPRESSED),
    (b"PGDMP", "it is a pg_dump archive"),
    (b"SQLite format 3", "it is an SQLite database"),
    (b"PAR1", "it is a Parquet file"),
    (b"Obj\x01", "it is an Avro file"),
    (b"-- PostgreSQL database dump", SQL),
    (b"-- MySQL dump", SQL),
    (b"/*", SQL),
    (b"CREATE TABLE", SQL),
    (b"INSERT INTO", SQL),
    (b"{", TITLED_JSON),
    (b"[{", TITLED_JSON),
    (b"JSON_OBJECT(", TITLED_JSON),
    (b"<", "it is XML or HTML"),
    (b"+--", ALIGNED),
    (b"-[ RECORD", ALIGNED),
    (b"*************************** 1. row", ALIGNED),
    (b"\xE2\x94\x8C", ALIGNED),
];

/// What kind of file begins a line like this, if it is a kind that cannot be read.
pub fn of_beginning(line: &[u8]) -> Option<&'static str> {
    let line = line.trim_ascii_start();
    let begins_with =
        |start: &[u8]| (line.get(..start.len())).is_some_and(|it| it.eq_ignore_ascii_case(start));
    match BEGINNINGS.iter().find(|(start, _)| begins_with(start)) {
        Some((_, kind)) => Some(kind),
        None if line.ends_with(b"FROM stdin;") => Some(SQL),
        None if line.contains(&0) => Some("it is binary, or UTF-16 without a byte-order mark"),
        None => None,
    }
}

/// What kind of file has this header, if it names the columns without a known separator.
pub fn of_header(line: &[u8]) -> Option<&'static str> {
    let words = line.split(|byte| b" |".contains(byte));
    let is_there = |column: Column| words.clone().any(|word| column.is_named(word));
    let kind = if line.contains(&b' ') {
        ALIGNED
    } else {
        "it has `|` between its cells, as psql -A and sqlite3 write without any quoting. If its \
         cells are quoted, add --format csv"
    };
    Column::REQUIRED.into_iter().all(is_there).then_some(kind)
}
