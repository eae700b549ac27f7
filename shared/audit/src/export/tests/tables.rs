//! Headers, bad rows and ambiguous rows in CSV and tab-separated text.

use super::{ExportOptions, Format, read, read_as, read_with};

const TABS: &str = "key\tfilename\tcontent_type\tmetadata\n";

#[test]
fn a_bad_row_has_its_line_and_cause_and_the_rest_go_on() {
    let csv = b"key,filename,content_type\n\
        a,\"two\nlines\",\nb,short\n,no key,\nc,\"open,\nd,d,\ne,caf\xe9,\n1.234E+25,f,\n\
        g,5\" disk,\nh,\"h\"h,\ni,i,,\nj,j,,more\nk,\"open,\nl,l,\nm,m,n,,";
    let outcome = read(csv);
    outcome.warns(&[
        "line 4: the row has 2 cells, and there are 3 columns",
        "line 5: `key` must not be empty",
        "line 6: a quote is not closed",
        "line 8: `filename` is not UTF-8",
        "line 9: the key 1.234E+25 is a number as a spreadsheet rounds it",
        "line 10: a quote is out of place. If MySQL wrote the file, add --format escaped-csv",
        "line 11: a quote is out of place",
        "line 13: the row has 4 cells",
        "line 14: a quote is not closed",
        "line 16: the row has 5 cells",
    ]);
    assert_eq!(outcome.names(), ["a:two\nlines", "d:d", "i:i", "l:l"]);
}

#[test]
fn a_name_cannot_turn_on_escapes_for_another_row() {
    let csv = "key,filename,content_type\na,\"x\n\\\\t,\\N,\\N\n\",\nb,C:\\new,\n";
    let names = read(csv).warns(&[]).names();
    assert_eq!(names, ["a:x\n\\\\t,\\N,\\N\n", "b:C:\\new"]);
}

#[test]
fn tabs_stop_before_a_row_that_reads_two_ways() {
    for (rows, escaped, quoted) in [
        ("b\t\"memo\"\t\t\n", "b:\"memo\"", "b:memo"),
        ("b\tC:\\new\t\t\n", "b:C:\new", "b:C:\\new"),
        ("b\t\"x\t\t\nc\t9\"\t\t\n", "b:\"x", "b:x\t\t\nc\t9"),
    ] {
        let file = format!("{TABS}a\tf\t\\N\t\\N\n{rows}");
        let outcome = read(&file);
        assert_eq!(outcome.stops("line 3").stops("--format").names(), ["a:f"]);
        assert_eq!(read_as(&file, Some(Format::EscapedTsv)).names()[1], escaped);
        assert_eq!(read_as(&file, Some(Format::QuotedTsv)).names()[1], quoted);
    }
}

#[test]
fn tabs_need_no_format_where_only_one_reading_is_well_formed() {
    let database = "a\t\"x\t\\N\t\\N\nb\tC:\\\\new\t\\N\t{\"n\":1}\nc\t9\" x\t\\N\t\\N\n";
    let names = read(format!("{TABS}{database}")).warns(&[]).names();
    assert_eq!(names, ["a:\"x", "b:C:\\new", "c:9\" x"]);
    let sheet = "a\t\"x\ny\"\t\t\nb\tC:\\new\t\t\"{\"\"n\"\":1}\"\nc\tC:\\Users\t\t\n";
    let names = read(format!("{TABS}{sheet}")).warns(&[]).names();
    assert_eq!(names, ["a:x\ny", "b:C:\\new", "c:C:\\Users"]);
    let neither = read(format!("{TABS}a\tC:\\Users\t\t{{\"n\":1}}\n"));
    neither.warns(&["line 2: a backslash begins no escape. Check --format"]);
}

#[test]
fn titles_padding_and_notes_from_psql_change_nothing() {
    let clean = read("key,filename,content_type\na,f,a/b\nb,g,\n").clean();
    for file in [
        "Timing is on.\nkey,filename,content_type\na,f,a/b\nb,g,\n(2 rows)\nTime: 1,5 ms\n",
        "sep=;\r\n[Draft] \"March;;\r\n;;\r\nKEY;File \
         Name;Content-Type;;\r\na;f;a/b\r\n;;\r\nb;g;;;",
        "\"a, b\",content_type,key,filename\r\r\n,a/b,a,f\r\r\n\"\",\"\"\n,NULL,b,g\nCOPY 2\n",
        "key\tfilename\tcontent_type\na\tf\ta/b\nkey\tfilename\tcontent_type\nb\tg\t\\N\n\\.\n",
    ] {
        assert_eq!(read(file).clean(), clean, "{file}");
    }
}

#[test]
fn a_second_header_in_another_order_stops_the_reading() {
    let first = "key,filename,content_type,metadata\na,key,metadata,\n";
    for second in [
        "key,content_type,filename,metadata",
        "filename,key,content_type,size",
    ] {
        let outcome = read(format!("{first}{second}\nb,image/png,b.png,\n"));
        let names = outcome
            .stops("line 3: this header has its columns in another order")
            .names();
        assert_eq!(names, ["a:key"]);
    }
}

#[test]
fn columns_stand_in_for_a_header_whatever_the_first_row_holds() {
    let options = ExportOptions {
        columns: ["id", "key", "filename", "content_type"]
            .map(Into::into)
            .into(),
        ..ExportOptions::default()
    };
    for (file, name) in [
        ("1\ta\tx,y,\r,z\t\n2\tb\tf\t\n", "a:x,y,\r,z"),
        ("1,a,x\ty\t\tz,\n2,b,f,\n", "a:x\ty\t\tz"),
    ] {
        let outcome = read_with(file.as_bytes(), &options);
        assert_eq!(outcome.warns(&[]).names(), [name, "b:f"]);
    }
    read_with(&b"1,a,f\n"[..], &options)
        .warns(&["line 1: the row has 3 cells, and there are 4 columns in --columns"]);
}

#[test]
fn a_file_that_cannot_be_read_at_all_says_why() {
    for (file, cause) in [
        (" \n", "it is empty"),
        ("id,key,filename\n", "line 1: there is no `content_type`"),
        ("key,Key,filename\n", "two columns are named `key`"),
        ("'key','filename'\n", "in single quotes"),
        ("id, key, filename\n", "a space follows each separator"),
    ] {
        read(file).stops(cause);
    }
    for (file, shape) in [
        ("1\ta\tf\timage/png\n", "name them with --columns"),
        ("PK\x03\x04", "save it as CSV UTF-8"),
        ("k\0e\0y\0,\0f\0i\0l\0e\0n\0a\0m\0e\0", "UTF-16 without"),
        ("COPY b (id, key, filename, x) FROM stdin;\n", "it is SQL"),
        ("insert into b (id,key,filename,x) values\n", "it is SQL"),
        (" key | filename | content_type\n---+--\n", "aligned output"),
        ("key|filename|content_type\n", "--format csv"),
        (" row_to_json\n----\n {\"key\":1}\n", "JSON below a heading"),
        ("<?xml version=\"1.0\"?>\n", "it is XML"),
    ] {
        read(file).stops(shape).stops("psql -X --csv");
    }
    let pipes = read_as("key|filename|content_type\na|\"|\"|\n", Some(Format::Csv));
    assert_eq!(pipes.names(), ["a:|"]);
}

#[test]
fn escapes_that_a_spreadsheet_has_quoted_are_named_in_the_warning() {
    let metadata = r#""{""a"":""\\""b\\""""}""#;
    read(format!("{TABS}a\tf\t\t{metadata}\n"))
        .warns(&["line 2: `metadata` is not a JSON object (if a spreadsheet has saved"]);
}
