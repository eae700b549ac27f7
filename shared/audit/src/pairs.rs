//! A merge join of the sorted rows and the sorted objects.

use super::sorter::{Merge, Sorted};
use crate::export::RowFields;
use jiff::Timestamp;
use std::io;

/// The size of a chunk: enough work to share among threads.
const CHUNK_BYTES: usize = 1024 * 1024;

/// One blob's row and object, still packed. At least one of them is present.
pub struct Pair {
    /// Its bucket's index and its key.
    pub sort_key: String,
    /// `None` if the export has no row for it.
    pub row: Option<Vec<u8>>,
    /// `None` if the bucket has no object for it.
    pub object: Option<Vec<u8>>,
}

/// Reads both sorted files together, and pairs their entries by blob.
pub struct Pairs<'a> {
    /// Rows that were dropped for a newer row of the same blob.
    pub repeated_rows: u64,
    rows: Merge<'a>,
    objects: Merge<'a>,
}

impl<'a> Pairs<'a> {
    /// Starts at the first blob.
    pub fn new(rows: &'a Sorted, objects: &'a Sorted) -> io::Result<Self> {
        Ok(Self {
            repeated_rows: 0,
            rows: rows.read()?,
            objects: objects.read()?,
        })
    }

    /// The next pairs, about [`CHUNK_BYTES`] of them. `None` at the end.
    pub fn chunk(&mut self) -> io::Result<Option<Vec<Pair>>> {
        let (mut pairs, mut bytes) = (Vec::new(), 0);
        while bytes < CHUNK_BYTES
            && let Some(pair) = self.pair()?
        {
            let parts = pair.row.iter().chain(&pair.object);
            bytes += size_of::<Pair>() + pair.sort_key.len() + parts.map(Vec::len).sum::<usize>();
            pairs.push(pair);
        }
        Ok((!pairs.is_empty()).then_some(pairs))
    }

    fn pair(&mut self) -> io::Result<Option<Pair>> {
        let next_row = self.rows.next_key();
        let object = (self.objects).take_if(|blob| next_row.is_none_or(|row| blob <= row))?;
        let is_objects = |blob: &str| object.as_ref().is_none_or(|object| object.key == blob);
        let mut row = self.rows.take_if(is_objects)?;
        let mut newest_time = None;
        while let Some(held) = &mut row
            && let Some(repeat) = self.rows.take_if(|blob| blob == held.key)?
        {
            // Keep the row that would win if both were submitted. Each is parsed only once.
            let held_time = newest_time.unwrap_or_else(|| time_of(&held.value));
            let time = time_of(&repeat.value);
            if time >= held_time {
                *held = repeat;
            }
            newest_time = Some(time.max(held_time));
            self.repeated_rows += 1;
        }
        let [(row_key, row), (object_key, object)] =
            [row, object].map(|entry| entry.map(|it| (it.key, it.value)).unzip());
        Ok(row_key.or(object_key).map(|sort_key| Pair {
            sort_key,
            row,
            object,
        }))
    }
}

fn time_of(row: &[u8]) -> Timestamp {
    RowFields::unpack(row)
        .changed_at()
        .unwrap_or(Timestamp::MIN)
}
