//! Huge cells, and files that would take quadratic time.

use super::writers::{TableRow, WRITERS};
use super::{Format, put, read, read_as};
use crate::export::cells::MAX_CELL_BYTES;
use serde_json::json;

fn row(key: &str, filename: &str, metadata: Option<String>) -> TableRow {
    let [key, filename, content_type] = [key, filename, "text/html"].map(|it| Some(it.into()));
    [key, filename, content_type, metadata, None]
}

#[test]
fn a_row_with_huge_metadata_is_a_small_change_with_a_warning() {
    for (length, cause) in [(100_000, "8 KiB"), (MAX_CELL_BYTES * 5 / 2, "1 MiB")] {
        let metadata = json!({"custom": {"note": "x".repeat(length) + "\"},\n"}}).to_string();
        let rows = [row("a", "f", Some(metadata)), row("b", "g", None)];
        for writer in WRITERS {
            let is_tabs = matches!(writer.format, Format::EscapedTsv | Format::QuotedTsv);
            let outcome = read_as((writer.write)(&rows), (!is_tabs).then_some(writer.format));
            assert_eq!(outcome.warns(&["line"]).names(), ["a:f", "b:g"]);
            assert!(outcome.warnings[0].contains(cause), "{}", writer.name);
            assert!(matches!(put(&outcome.changes[0]).custom, Some(Err(_))));
            assert!(outcome.documents[0].len() < 100);
        }
    }
}

#[test]
fn no_part_of_an_overlong_name_is_taken_for_another_row() {
    let name = "x".repeat(MAX_CELL_BYTES) + "\nforged,f,text/html,,\nforged\tf\t\t\t\n";
    for writer in WRITERS {
        let file = (writer.write)(&[row("a", &name, None), row("b", "g", None)]);
        let outcome = read_as(file, Some(writer.format));
        assert_eq!(outcome.warns(&["line"]).names(), ["b:g"]);
        assert!(outcome.warnings[0].ends_with("`filename` is over 1 MiB"));
    }
}

#[test]
fn a_long_name_and_type_are_sent_as_they_would_be_recorded() {
    let long = "\u{1}".repeat(500_000);
    let outcome = read(format!("key,filename,content_type\nk,{long}.pdf,{long}"));
    assert_eq!(
        outcome.warns(&[]).names(),
        [format!("k:{}.pdf", &long[..251])]
    );
    assert!(outcome.documents[0].len() < 2000);
}

#[test]
fn a_line_ending_is_found_wherever_a_long_line_is_cut() {
    for length in 65_525..65_540 {
        let padding = "x".repeat(length);
        let file = format!("id,content_type,key,filename\r\n{padding},,a,\"f\"\r\n,,b,g\r\n");
        assert_eq!(read(file).warns(&[]).names(), ["a:f", "b:g"]);
    }
}

#[test]
fn a_quote_that_stays_open_for_megabytes_says_which_lines_it_took() {
    let rows = format!("b,{},\n", "f".repeat(1000)).repeat(3000);
    let csv = format!("key,filename,content_type\na,\"open,\n{rows}");
    read(&csv).warns(&["line 2 to line 3002: a quote is not closed"]);
    read(csv.replace(',', "\t"))
        .stops("line 2")
        .stops("--format");
}

#[test]
fn lines_that_all_run_on_take_linear_time() {
    let file = "key\tfilename\tcontent_type\n".to_owned() + &"a\\\n".repeat(100_000);
    let continued = read_as(file, Some(Format::EscapedTsv));
    assert!(
        continued
            .warnings
            .last()
            .unwrap()
            .contains("to line 100001")
    );
}

#[test]
fn repeated_members_and_columns_take_linear_time() {
    let members = "\"a\":null,".repeat(100_000);
    let metadata = format!(r#"{{{members}"custom":{{"b":1}}}}"#);
    let json = format!(r#"{{{members}"key":"k","filename":"f","metadata":{metadata}}}"#);
    assert_eq!(read(json).warns(&[]).names(), ["k:f"]);
    let columns = "a,".repeat(30_000);
    let csv = format!("{columns}key,filename,content_type\n{columns}k,f,\n");
    assert_eq!(read(csv).warns(&[]).names(), ["k:f"]);
}
