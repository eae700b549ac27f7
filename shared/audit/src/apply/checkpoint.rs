//! Remembers which writes are finished, so that an interrupted run need not visit them again.
//!
//! The file has one bit for each write. A bit is only ever set, so whatever part of a save reaches
//! the disk is true.

use super::Direction;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const EXTENSION: &str = "checkpoint";
const SAVE_INTERVAL: Duration = Duration::from_secs(1);

/// A set of a plan's writes, by index.
#[derive(Debug, Clone, Default)]
pub struct FinishedWrites(Vec<u8>);

impl FinishedWrites {
    /// The number of writes in the set.
    pub fn count(&self) -> u64 {
        self.0.iter().map(|byte| u64::from(byte.count_ones())).sum()
    }

    /// Whether the set has the write at this index.
    pub fn has(&self, index: u64) -> bool {
        let (byte, bit) = locate(index);
        self.0.get(byte).is_some_and(|byte| byte & bit != 0)
    }

    /// An index at most 8 past its last.
    pub(super) fn end(&self) -> u64 {
        self.0.len() as u64 * 8
    }
}

fn locate(index: u64) -> (usize, u8) {
    let byte = usize::try_from(index / 8).expect("no plan has that many lines");
    (byte, 1 << (index % 8))
}

/// The finished writes of one plan in one direction, and the file that they are saved in.
pub struct Checkpoint {
    finished: FinishedWrites,
    path: PathBuf,
    file: File,
    /// The first byte that has changed since the last save.
    unsaved_from: Option<usize>,
    saved_at: Instant,
}

impl Checkpoint {
    /// Opens or creates a checkpoint. `identity` must cover everything that the outcomes depend on.
    ///
    /// This run may undo the work of any in the opposite direction, even through another plan, so
    /// their checkpoints are deleted.
    pub fn open(directory: &Path, direction: Direction, identity: impl Hash) -> io::Result<Self> {
        let opposite = format!(".{}.{EXTENSION}", direction.opposite().name());
        for entry in fs::read_dir(directory)? {
            let path = entry?.path();
            if path.to_string_lossy().ends_with(&opposite) {
                fs::remove_file(path)?;
            }
        }
        let mut hasher = DefaultHasher::new();
        identity.hash(&mut hasher);
        let name = format!("{:016x}.{}.{EXTENSION}", hasher.finish(), direction.name());
        let (path, mut options, mut bits) = (directory.join(name), File::options(), Vec::new());
        let mut file = options.read(true).write(true).create(true).open(&path)?;
        file.read_to_end(&mut bits)?;
        Ok(Self {
            finished: FinishedWrites(bits),
            path,
            file,
            unsaved_from: None,
            saved_at: Instant::now(),
        })
    }

    /// The writes that are finished.
    pub fn finished(&self) -> &FinishedWrites {
        &self.finished
    }

    /// Forgets them all.
    pub fn clear(&mut self) -> io::Result<()> {
        (self.finished, self.unsaved_from) = (FinishedWrites::default(), None);
        self.file.set_len(0)
    }

    /// Adds a write that needs nothing more and has nothing to report. It saves about once a
    /// second.
    pub fn add(&mut self, index: u64) -> io::Result<()> {
        let (FinishedWrites(bits), (byte, bit)) = (&mut self.finished, locate(index));
        bits.resize(bits.len().max(byte + 1), 0);
        bits[byte] |= bit;
        self.unsaved_from = Some(self.unsaved_from.unwrap_or(byte).min(byte));
        if self.saved_at.elapsed() < SAVE_INTERVAL {
            return Ok(());
        }
        self.save()
    }

    /// Writes out what has been added.
    pub fn save(&mut self) -> io::Result<()> {
        self.saved_at = Instant::now();
        let Some(from) = self.unsaved_from.take() else {
            return Ok(());
        };
        self.file.seek(SeekFrom::Start(from as u64))?;
        self.file.write_all(&self.finished.0[from..])
    }

    /// Deletes the file, if it is still there.
    pub fn discard(&mut self) -> io::Result<()> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_exactly_what_was_saved_for_its_identity_until_a_run_in_the_other_direction() {
        let directory = tempfile::tempdir().unwrap();
        let open = |direction, plan| Checkpoint::open(directory.path(), direction, plan).unwrap();
        let mut checkpoint = open(Direction::Apply, "a");
        for indexes in [[900, 70], [8, 1001]] {
            for index in indexes {
                checkpoint.add(index).unwrap();
            }
            checkpoint.save().unwrap();
        }
        let finished = open(Direction::Apply, "a").finished;
        assert!(
            (0..2000)
                .filter(|it| finished.has(*it))
                .eq([8, 70, 900, 1001])
        );
        assert_eq!(finished.count(), 4);
        assert_eq!(open(Direction::Apply, "b").finished.count(), 0);
        assert_eq!(open(Direction::Revert, "c").finished.count(), 0);
        assert_eq!(open(Direction::Apply, "a").finished.count(), 0);
    }
}
