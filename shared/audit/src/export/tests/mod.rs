//! Tests of the reader, through [`Export`]. This file has what they share.

mod fuzz;
mod json;
mod round_trip;
mod sizes;
mod tables;
mod values;
mod writers;

use super::cells::RowReader;
use super::{Export, ExportOptions, Format, RowFields, start};
use crate::progress::Progress;
use crate::scope::Scope;
use blobsync_core::model::change::{Change, Op, Put};
use blobsync_core::model::services::Services;
use blobsync_core::model::settings::Settings;
use jiff::Timestamp;
use std::io::{Cursor, Read};
use std::sync::mpsc::{Sender, channel};

/// All that came of reading a file.
#[derive(Debug, Default)]
struct ReadOutcome {
    changes: Vec<Change>,
    documents: Vec<String>,
    /// Each without the file's name, so that it begins with its line.
    warnings: Vec<String>,
    /// Why the reading stopped early, if it did.
    stop: Option<String>,
}

struct Warnings(Sender<String>);

impl Progress for Warnings {
    fn advance(&self, _: u64) {}

    fn expect(&self, _: u64) {}

    fn warn(&self, message: &str) {
        self.0.send(message.replacen("file, ", "", 1)).unwrap();
    }
}

fn read(file: impl AsRef<[u8]>) -> ReadOutcome {
    read_as(file, None)
}

fn read_as(file: impl AsRef<[u8]>, format: Option<Format>) -> ReadOutcome {
    let options = ExportOptions {
        format,
        ..ExportOptions::default()
    };
    read_with(Cursor::new(file.as_ref().to_vec()), &options)
}

/// Also checks that each row's document is a valid change on one line, and that each one with
/// invalid custom metadata has a warning.
fn read_with(input: impl Read + 'static, options: &ExportOptions) -> ReadOutcome {
    let settings = Settings::from_iter([("BLOBSYNC_SERVICES", "google=bucket")]);
    let scope = Scope::whole(Services::from_settings(&settings).unwrap());
    let (sender, warnings) = channel();
    let (mut outcome, progress) = (ReadOutcome::default(), Box::new(Warnings(sender)));
    let export = Export::new("file".into(), Box::new(input), options, &scope, progress);
    let ended = export.and_then(|mut export| {
        while let Some(row) = export.next_row()? {
            let document = row.document();
            assert!(!document.contains(['\n', '\r']));
            let json = serde_json::from_str(&document).unwrap();
            let change = Change::parse(json, &scope.services, Timestamp::now()).unwrap();
            assert_eq!(change.blob.key, row.key);
            // The audit must judge what the API will record. Only the name of a fault may differ.
            let [audited, sent] = [
                RowFields::unpack(&row.fields).into_put(),
                put(&change).clone(),
            ]
            .map(|it| {
                (
                    it.custom.clone().map(Result::ok),
                    Put { custom: None, ..it },
                )
            });
            assert_eq!(audited, sent);
            outcome.changes.push(change);
            outcome.documents.push(document);
        }
        Ok(())
    });
    outcome.stop = ended.err().map(|error| format!("{error:#}"));
    outcome.warnings = warnings.try_iter().collect();
    let changes = outcome.changes.iter().map(put);
    let faults = changes.filter(|it| matches!(it.custom, Some(Err(_))));
    let told = outcome.warnings.iter().filter(|it| it.ends_with("ignored"));
    assert_eq!(faults.count(), told.count());
    outcome
}

/// The reader of a file's rows before they are validated, which gives their lines and cells.
fn raw_rows(file: impl AsRef<[u8]>, format: Format) -> Box<dyn RowReader> {
    let options = ExportOptions {
        format: Some(format),
        ..ExportOptions::default()
    };
    start::reader(Box::new(Cursor::new(file.as_ref().to_vec())), &options).unwrap()
}

impl ReadOutcome {
    /// The changes, of a file that must have had nothing wrong with it.
    #[track_caller]
    fn clean(self) -> Vec<Change> {
        self.warns(&[]);
        self.changes
    }

    /// Each row as `key:filename`.
    fn names(&self) -> Vec<String> {
        let name = |it| format!("{}:{}", key(it), put(it).filename.as_str());
        self.changes.iter().map(name).collect()
    }

    /// Checks that the file was read to its end, with warnings that begin so.
    #[track_caller]
    fn warns(&self, beginnings: &[&str]) -> &Self {
        assert_eq!(self.stop, None);
        assert_eq!(self.warnings.len(), beginnings.len(), "{:?}", self.warnings);
        for (warning, beginning) in self.warnings.iter().zip(beginnings) {
            assert!(warning.starts_with(beginning), "{warning}");
        }
        self
    }

    #[track_caller]
    fn stops(&self, words: &str) -> &Self {
        let says_so = self.stop.as_ref().is_some_and(|it| it.contains(words));
        assert!(says_so, "no {words:?} in {:?}", self.stop);
        self
    }
}

fn key(change: &Change) -> &str {
    change.blob.key.as_str()
}

fn put(change: &Change) -> &Put {
    match &change.op {
        Op::Put(put) => put,
        Op::Delete | Op::Check => panic!("a row is a put"),
    }
}
