//! An external merge sort, for more entries than fit in memory. Sorted runs go to one temporary
//! file, and are merged as they are read. The file has no name, so it is gone however the process
//! ends.

use anyhow::{Context, Result};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

/// How much is sorted in memory before it is written out as a run.
const RUN_BYTES: usize = 16 * 1024 * 1024;
/// The buffer for each run, so a merge needs a 500th of the data's size in memory.
const READ_BUFFER_BYTES: usize = 32 * 1024;
const DISK_FAULT: &str =
    "a temporary file cannot be written; set TMPDIR to a directory with more free space";

/// Where one entry lies in the sorter's buffer. Its value follows its key.
struct Slot {
    /// The first bytes of the key after those that the whole run shares. They decide most
    /// comparisons, without a look at the buffer.
    key_prefix: u64,
    key: Range<usize>,
    value_end: usize,
}

/// Takes entries in any order, and writes them to disk in sorted runs.
pub struct Sorter {
    run_bytes: usize,
    buffer: Vec<u8>,
    slots: Vec<Slot>,
    sorted: Sorted,
}

/// A temporary file of entries, read in the order of their keys. Equal keys keep their original
/// order.
pub struct Sorted {
    file: File,
    runs: Vec<Range<u64>>,
}

impl Sorter {
    /// Fails if no temporary file can be made.
    pub fn new() -> Result<Self> {
        let file = tempfile::tempfile().context(DISK_FAULT)?;
        let runs = Vec::new();
        Ok(Self {
            run_bytes: RUN_BYTES,
            buffer: Vec::with_capacity(RUN_BYTES),
            slots: Vec::new(),
            sorted: Sorted { file, runs },
        })
    }

    /// Adds an entry.
    pub fn push(&mut self, key: &str, value: &[u8]) -> Result<()> {
        let start = self.buffer.len();
        self.buffer.extend_from_slice(key.as_bytes());
        self.buffer.extend_from_slice(value);
        self.slots.push(Slot {
            key_prefix: 0,
            key: start..start + key.len(),
            value_end: self.buffer.len(),
        });
        if self.buffer.len() + size_of_val(&*self.slots) >= self.run_bytes {
            self.spill().context(DISK_FAULT)?;
        }
        Ok(())
    }

    /// Writes out the last run.
    pub fn finish(mut self) -> Result<Sorted> {
        self.spill().context(DISK_FAULT)?;
        Ok(self.sorted)
    }

    fn sort(&mut self) {
        let key = |slot: &Slot| &self.buffer[slot.key.clone()];
        let first = self.slots.first().map_or(&[][..], key);
        let shared = self.slots.iter().fold(first.len(), |shared, slot| {
            let pairs = first[..shared].iter().zip(key(slot));
            pairs.take_while(|(one, other)| one == other).count()
        });
        for slot in &mut self.slots {
            let (rest, mut key_prefix) = (&key(slot)[shared..], [0; 8]);
            let length = rest.len().min(key_prefix.len());
            key_prefix[..length].copy_from_slice(&rest[..length]);
            slot.key_prefix = u64::from_be_bytes(key_prefix);
        }
        // A later entry ends further on in the buffer, which keeps equal keys in order.
        let rest = |slot: &Slot| (key(slot), slot.key.start, slot.value_end);
        self.slots.sort_unstable_by(|one, other| {
            (one.key_prefix.cmp(&other.key_prefix)).then_with(|| rest(one).cmp(&rest(other)))
        });
    }

    /// Sorts the buffered entries, and appends them to the file as one run.
    fn spill(&mut self) -> io::Result<()> {
        self.sort();
        let buffer = &self.buffer;
        let mut writer = BufWriter::with_capacity(READ_BUFFER_BYTES, &self.sorted.file);
        let start = writer.stream_position()?;
        for Slot { key, value_end, .. } in self.slots.drain(..) {
            for part in [&buffer[key.clone()], &buffer[key.end..value_end]] {
                let length = u32::try_from(part.len()).map_err(io::Error::other)?;
                writer.write_all(&length.to_le_bytes())?;
                writer.write_all(part)?;
            }
        }
        writer.flush()?;
        self.sorted.runs.push(start..writer.stream_position()?);
        self.buffer.clear();
        Ok(())
    }
}

/// One key and value of a [`Sorted`] file.
pub struct SortedEntry {
    /// What the entry is sorted by.
    pub key: String,
    /// The payload, which the sort does not look at.
    pub value: Vec<u8>,
}

/// A reader of a [`Sorted`] file, which merges its runs as it goes.
pub struct Merge<'a> {
    runs: Vec<BufReader<RunReader<'a>>>,
    /// Each run's next key. Its value is read only when it is taken.
    heads: BinaryHeap<Reverse<(String, usize)>>,
}

impl Sorted {
    /// Starts reading from the first entry. The file can be read any number of times.
    pub fn read(&self) -> io::Result<Merge<'_>> {
        let reader = |unread: &Range<u64>| {
            let (file, unread) = (&self.file, unread.clone());
            BufReader::with_capacity(READ_BUFFER_BYTES, RunReader { file, unread })
        };
        let mut merge = Merge {
            runs: self.runs.iter().map(reader).collect(),
            heads: BinaryHeap::new(),
        };
        for (index, run) in merge.runs.iter_mut().enumerate() {
            (merge.heads).extend(read_key(run)?.map(|key| Reverse((key, index))));
        }
        Ok(merge)
    }
}

impl Iterator for Merge<'_> {
    type Item = io::Result<SortedEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        self.take_if(|_| true).transpose()
    }
}

impl Merge<'_> {
    /// The next entry's key, without taking the entry.
    pub(crate) fn next_key(&self) -> Option<&str> {
        self.heads.peek().map(|Reverse((key, _))| key.as_str())
    }

    /// Takes the next entry only if its key is `wanted`.
    pub(crate) fn take_if(
        &mut self,
        wanted: impl FnOnce(&str) -> bool,
    ) -> io::Result<Option<SortedEntry>> {
        if !self.next_key().is_some_and(wanted) {
            return Ok(None);
        }
        let mut head = self.heads.peek_mut().expect("it was just seen");
        let run = &mut self.runs[head.0.1];
        let value = read_part(run)?;
        let key = match read_key(run)? {
            Some(next) => std::mem::replace(&mut head.0.0, next),
            None => PeekMut::pop(head).0.0,
        };
        Ok(Some(SortedEntry { key, value }))
    }
}

/// Reads a run's next key, or `None` at its end.
fn read_key(run: &mut impl BufRead) -> io::Result<Option<String>> {
    if run.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let key = String::from_utf8(read_part(run)?);
    key.map(Some).map_err(io::Error::other)
}

/// Reads one length-prefixed key or value.
fn read_part(run: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    run.read_exact(&mut length)?;
    let mut part = vec![0; u32::from_le_bytes(length) as usize];
    run.read_exact(&mut part)?;
    Ok(part)
}

/// A reader of one run. It seeks before each read, since all runs share the file.
struct RunReader<'a> {
    file: &'a File,
    unread: Range<u64>,
}

impl Read for RunReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Range { start, end } = self.unread;
        self.file.seek(SeekFrom::Start(start))?;
        let length = self.file.take(end - start).read(buffer)?;
        self.unread.start += length as u64;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_runs_gives_what_a_stable_sort_gives() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..100 {
            let mut sorter = Sorter::new().unwrap();
            sorter.run_bytes = random.usize(1..2000);
            let prefix = "shared/".repeat(random.usize(..3));
            let mut entries: Vec<(String, Vec<u8>)> = (0..random.u8(..))
                .map(|index| {
                    let key = (0..random.usize(..7))
                        .map(|_| random.choice(['a', '/', 'é', '\0']).unwrap());
                    (
                        prefix.chars().chain(key).collect(),
                        vec![index; random.usize(..50)],
                    )
                })
                .collect();
            for (key, value) in &entries {
                sorter.push(key, value).unwrap();
            }
            let on_disk = sorter.finish().unwrap();
            let merge = on_disk.read().unwrap();
            let merged = merge.map(|it| it.map(|it| (it.key, it.value)).unwrap());
            entries.sort_by(|one, other| one.0.cmp(&other.0));
            assert_eq!(merged.collect::<Vec<_>>(), entries);
        }
    }
}
