//! The blobs that every contender syncs, and what their objects must hold afterwards.

use blobsync_tests::gcs::Fields;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::iter::repeat_with;

/// An extension, the blob's type, the type to serve, and whether a download is forced.
const KINDS: [(&str, &str, &str, bool); 4] = [
    ("png", "image/png", "image/png", false),
    ("pdf", "application/pdf", "application/pdf", false),
    ("zip", "application/zip", "application/zip", true),
    ("html", "text/html", "application/octet-stream", true),
];

/// The custom metadata that a blob has.
#[derive(Clone, Copy, PartialEq)]
pub enum Custom {
    OneKey,
    /// 64 keys, which fill the 8 KiB that GCS allows.
    Full,
    /// The same 8 KiB as 2,704 keys of two letters, each with a value of one.
    Dense,
    /// The same 8 KiB as one value of control characters, which is 48 KB in JSON.
    Escaped,
    /// `Dense`, on a record with 13,650 keys of three characters waiting to be removed.
    DenseWithRemovals,
    /// `Escaped`, on a record with 40 KiB of keys waiting to be removed, made of quotation marks.
    EscapedWithRemovals,
}

/// One change can remove 8 KiB of keys, and a record takes no more once 32 KiB are waiting. So four
/// changes that stay just under that limit leave room for a fifth.
const CHANGES_WITH_REMOVALS: usize = 5;

impl Custom {
    /// The keys that a blob's changes give as null: one list for each change, oldest first.
    fn removals(self) -> Vec<Vec<String>> {
        let (keys_per_change, key): (usize, fn(usize) -> String) = match self {
            Self::DenseWithRemovals => (2730, |index| {
                let digit =
                    |unit| char::from(b"0123456789abcdefghijklmnopqrstuv"[index / unit % 32]);
                [1024, 32, 1].map(digit).into_iter().collect()
            }),
            Self::EscapedWithRemovals => (64, |index| format!("{index:\"<127}")),
            _ => return vec![Vec::new()],
        };
        let keys: Vec<_> = (0..CHANGES_WITH_REMOVALS * keys_per_change)
            .map(key)
            .collect();
        keys.chunks(keys_per_change).map(<[_]>::to_vec).collect()
    }
}

/// A generated blob, which knows its change and what its object should hold.
pub struct Blob {
    /// Its object's name.
    pub key: String,
    kind: usize,
    custom: Custom,
    /// Whether the custom metadata is the uploader's, and so is on the object but in no change.
    is_foreign: bool,
}

impl Blob {
    /// With a key like Active Storage's: 28 characters of base 36.
    pub fn new(rng: &mut fastrand::Rng, custom: Custom) -> Self {
        Self {
            key: repeat_with(|| rng.digit(36)).take(28).collect(),
            kind: rng.usize(..KINDS.len()),
            custom,
            is_foreign: false,
        }
    }

    /// Moves the custom metadata from the change to the upload, and gives what the upload left.
    pub fn make_foreign(&mut self) -> Fields {
        self.is_foreign = true;
        Fields {
            metadata: self.custom(),
            ..Self::uploaded()
        }
    }

    /// The blob as a change, which is also a row of an export.
    pub fn change(&self) -> Value {
        json!({
            "service_name": "google",
            "key": self.key,
            "filename": self.filename(),
            "content_type": KINDS[self.kind].1,
            "metadata": {"identified": true, "custom": (!self.is_foreign).then(|| self.custom())},
        })
    }

    /// Every change that its record has had since it was last synced, oldest first.
    pub fn pending_changes(&self) -> impl Iterator<Item = Value> {
        self.custom.removals().into_iter().map(|keys| {
            let mut change = self.change();
            for key in keys {
                change["metadata"]["custom"][key] = Value::Null;
            }
            change
        })
    }

    /// What its upload left, which always needs a write.
    pub fn uploaded() -> Fields {
        Fields::of_type("binary/octet-stream")
    }

    /// An object that holds 8 KiB of the keys to remove, or if there are none, the right keys with
    /// the wrong values.
    pub fn outdated(&self) -> Fields {
        let removed = self.custom.removals().swap_remove(0);
        let metadata = if removed.is_empty() {
            let keys = self.custom().into_keys();
            keys.map(|key| (key, "0".to_owned())).collect()
        } else {
            removed
                .into_iter()
                .map(|key| (key, String::new()))
                .collect()
        };
        Fields {
            metadata,
            ..Self::uploaded()
        }
    }

    /// What the object must hold after a sync. It is written out here, so that the check is
    /// independent of blobsync's policy.
    pub fn synced(&self) -> Fields {
        let (_, _, served_type, is_download) = KINDS[self.kind];
        let name = self.filename();
        Fields {
            content_disposition: is_download
                .then(|| format!("attachment; filename=\"{name}\"; filename*=UTF-8''{name}")),
            metadata: self.custom(),
            ..Fields::of_type(served_type)
        }
    }

    fn filename(&self) -> String {
        format!("report-{}.{}", self.tail(), KINDS[self.kind].0)
    }

    fn custom(&self) -> BTreeMap<String, String> {
        match self.custom {
            Custom::OneKey => [("tenant".to_owned(), self.tail().to_owned())].into(),
            Custom::Full => (0..64)
                .map(|index| (format!("field-{index:02}"), self.tail().repeat(15)))
                .collect(),
            Custom::Escaped | Custom::EscapedWithRemovals => {
                [("note".to_owned(), "\u{1}".repeat(8188))].into()
            }
            Custom::Dense | Custom::DenseWithRemovals => {
                let letters = || ('a'..='z').chain('A'..='Z');
                let keys = letters().flat_map(|a| letters().map(move |b| format!("{a}{b}")));
                keys.map(|key| (key, "1".to_owned())).collect()
            }
        }
    }

    fn tail(&self) -> &str {
        &self.key[self.key.len() - 8..]
    }
}
