//! Finds a table's separator and columns.

use crate::export::cells::Column;
use anyhow::{Result, bail, ensure};

/// What the header line, or `--columns`, says about a table.
#[derive(Clone)]
pub struct TableHeader {
    /// The byte between cells.
    pub separator: u8,
    /// The used column at each position.
    pub columns: Vec<Option<Column>>,
    /// The number of columns up to the last one with a name. A row may leave out the rest, which
    /// are a spreadsheet's padding.
    pub named: usize,
    /// Whether the names are in quotes, which shows that the file's writer quotes.
    pub is_quoted: bool,
    /// Whether the names come from `--columns`.
    pub is_given: bool,
}

impl TableHeader {
    /// Parses a line as the header. `None` if, with each separator, it names under two used
    /// columns.
    pub fn parse(line: &[u8], separators: &[u8]) -> Option<Result<Self>> {
        separators.iter().find_map(|separator| {
            let mut is_in_quotes = false;
            let names: Vec<&[u8]> = line
                .split(|byte| {
                    is_in_quotes ^= *byte == b'"';
                    byte == separator && !is_in_quotes
                })
                .collect();
            let used = names.iter().filter_map(|name| Column::named(name));
            (used.count() > 1).then(|| {
                ensure!(
                    !names[1..].iter().all(|name| name.starts_with(b" ")),
                    "a space follows each separator, and could be mistaken for part of a key. \
                     Export the file again without those spaces"
                );
                ensure!(
                    !names.iter().all(|name| name.starts_with(b"'")),
                    "the cells are in single quotes, which could be mistaken for part of a key. \
                     Export the file again with double quotes, as `sqlite3 -csv -header` does"
                );
                Self::new(&names, *separator)
            })
        })
    }

    /// The header of a file that has none, from `--columns`.
    pub fn given(names: &[String], separator: u8) -> Result<Self> {
        let names: Vec<&[u8]> = names.iter().map(String::as_bytes).collect();
        Ok(Self {
            is_given: true,
            ..Self::new(&names, separator)?
        })
    }

    /// Fails if a required column is absent, or a used one appears twice.
    fn new(names: &[&[u8]], separator: u8) -> Result<Self> {
        let columns: Vec<_> = names.iter().map(|name| Column::named(name)).collect();
        let mut found = Vec::new();
        for column in columns.iter().flatten() {
            let name = column.name();
            ensure!(
                !found.contains(column),
                "two columns are named `{name}`. Remove or rename one"
            );
            found.push(*column);
        }
        if let Some(column) = Column::REQUIRED.iter().find(|it| !found.contains(it)) {
            bail!(
                "there is no `{}` column. An export needs key, filename and content_type",
                column.name()
            );
        }
        let has_name = |name: &&[u8]| name.iter().any(u8::is_ascii_alphanumeric);
        Ok(Self {
            separator,
            columns,
            named: names.iter().rposition(has_name).map_or(0, |last| last + 1),
            is_quoted: (names.iter())
                .any(|it| it.starts_with(b"\"") && Column::named(it).is_some()),
            is_given: false,
        })
    }
}
