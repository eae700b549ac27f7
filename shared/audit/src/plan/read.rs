//! Reads a plan one line at a time, so that its size does not matter.

use super::{FORMAT, PlanHeader, line};
use crate::finding::Finding;
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::Path;

/// The longest line that is read. A real one holds a row of at most 1 MiB, and little else.
const MAX_LINE_MIB: usize = 4;
const MAX_LINE_BYTES: usize = MAX_LINE_MIB * 1024 * 1024;
const BUFFER_BYTES: usize = 256 * 1024;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A count and a hash of the lines read from a plan, which show whether it was edited meanwhile.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PlanDigest {
    /// The number of writes.
    pub writes: u64,
    digest: u64,
}

/// An open plan, which gives its writes in order.
pub struct Plan {
    /// Its first line.
    pub header: PlanHeader,
    lines: PlanLines,
    writes_read: u64,
}

impl Plan {
    /// Opens a plan, and checks its header.
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let unreadable =
            |error| anyhow!("the plan {name} cannot be opened: {error}. Check its path");
        ensure!(
            fs::metadata(path).map_err(unreadable)?.is_file(),
            "{name} is not a regular file. Give the path of a saved plan: it is read twice, so it \
             cannot come from a pipe"
        );
        let file = File::open(path).map_err(unreadable)?;
        Self::read_header(name, file)
    }

    fn read_header(name: String, file: File) -> Result<Self> {
        let mut lines = PlanLines {
            name,
            reader: BufReader::with_capacity(BUFFER_BYTES, file),
            current: Vec::new(),
            number: 0,
            digest: DefaultHasher::new(),
        };
        lines.advance()?;
        let PlanLines { name, current, .. } = &lines;
        let first = current.strip_prefix(BYTE_ORDER_MARK).unwrap_or(current);
        let Ok(header) = serde_json::from_slice::<PlanHeader>(first) else {
            bail!("{name} is not a plan. Make one with `blobsync audit --plan FILE`");
        };
        ensure!(
            header.format <= FORMAT,
            "{name} has format {}, which only a later release of blobsync reads. Upgrade this \
             command",
            header.format
        );
        Ok(Self {
            header,
            lines,
            writes_read: 0,
        })
    }

    /// The next write, or `None` at the end.
    pub fn next_write(&mut self) -> Result<Option<Finding>> {
        self.advance()?.map(|_| self.current()).transpose()
    }

    /// Checks every line and shows each write to `see`. The plan then starts again.
    pub fn validate(&mut self, mut see: impl FnMut(&Finding)) -> Result<PlanDigest> {
        while let Some(finding) = self.next_write()? {
            see(&finding);
        }
        let digest = self.digest();
        self.rewind()?;
        Ok(digest)
    }

    /// Goes back to the first write. It stays with the open file, even if another now has its name.
    pub(crate) fn rewind(&mut self) -> Result<()> {
        let mut file = self.lines.reader.get_ref().try_clone()?;
        file.rewind()?;
        *self = Self::read_header(self.lines.name.clone(), file)?;
        Ok(())
    }

    /// Moves to the next write without parsing it, and returns its index. The first is 0.
    pub(crate) fn advance(&mut self) -> Result<Option<u64>> {
        let index = self.lines.advance()?.then_some(self.writes_read);
        self.writes_read += u64::from(index.is_some());
        Ok(index)
    }

    /// The write that [`Self::advance`] moved to.
    pub(crate) fn current(&self) -> Result<Finding> {
        line::parse(&self.lines.current).map_err(|problem| self.lines.fault(problem))
    }

    /// The length of its line.
    pub(crate) fn current_bytes(&self) -> usize {
        self.lines.current.len()
    }

    /// What has been read so far.
    pub(crate) fn digest(&self) -> PlanDigest {
        PlanDigest {
            writes: self.writes_read,
            digest: self.lines.digest.finish(),
        }
    }
}

/// The lines of a file that are not blank.
struct PlanLines {
    name: String,
    reader: BufReader<File>,
    current: Vec<u8>,
    number: u64,
    digest: DefaultHasher,
}

impl PlanLines {
    /// Reads the next line into `current`. Returns false at the end.
    fn advance(&mut self) -> Result<bool> {
        loop {
            self.current.clear();
            self.number += 1;
            let mut limited = self.reader.by_ref().take(MAX_LINE_BYTES as u64 + 1);
            let length = limited.read_until(b'\n', &mut self.current);
            let length =
                length.with_context(|| format!("the plan {} cannot be read", self.name))?;
            if length > MAX_LINE_BYTES {
                return Err(self.fault(format!("it is over {MAX_LINE_MIB} MiB")));
            }
            self.digest.write(&self.current);
            self.current.truncate(self.current.trim_ascii_end().len());
            if length == 0 || !self.current.is_empty() {
                return Ok(length > 0);
            }
        }
    }

    fn fault(&self, problem: impl std::fmt::Display) -> anyhow::Error {
        let Self { name, number, .. } = self;
        anyhow!(
            "{name}, line {number}: {problem}. Correct or delete that line, or copy the plan again"
        )
    }
}
