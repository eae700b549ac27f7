//! Reads numbered lines in pieces, so that a line of any length takes little memory.

use std::io::{self, BufRead, Read};

/// The longest piece.
const PIECE_BYTES: usize = 64 * 1024;
/// The furthest that [`Lines::rewind`] goes back.
const REWIND_BYTES: u64 = 2 * 1024 * 1024;
/// How many times over the input may be read again, which keeps the total time linear.
const MAX_REREADS: u64 = 8;

/// A line, or a part of a long one.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    /// The text, without the line break.
    pub text: &'a [u8],
    /// The line break as written, which is empty at the end of the input. `None` if the line goes
    /// on.
    pub ending: Option<&'a [u8]>,
}

/// A place in the input.
#[derive(Clone, Copy, Default)]
struct Position {
    offset: u64,
    lines_ended: u64,
}

/// A reader of lines that can go back to a marked one.
pub struct Lines {
    input: Box<dyn Read>,
    is_exhausted: bool,
    terminator: u8,
    buffer: Vec<u8>,
    /// The offset in the input of the buffer's first byte.
    buffer_offset: u64,
    position: Position,
    mark: Position,
    bytes_rewound: u64,
}

impl Lines {
    /// Reads lines that end in LF or CRLF.
    pub fn new(input: Box<dyn Read>) -> Self {
        Self {
            input,
            is_exhausted: false,
            terminator: b'\n',
            buffer: Vec::new(),
            buffer_offset: 0,
            position: Position::default(),
            mark: Position::default(),
            bytes_rewound: 0,
        }
    }

    /// Ends each line at a CR if the first one ends so, as in a spreadsheet's "Macintosh" format.
    pub fn adopt_first_ending(&mut self) -> io::Result<()> {
        let mut from_break = (self.peek()?.iter()).skip_while(|byte| !b"\r\n".contains(byte));
        if (from_break.find(|byte| **byte != b'\r')).is_some_and(|byte| *byte != b'\n') {
            self.terminator = b'\r';
        }
        Ok(())
    }

    /// The number of the last whole line that was read. The first is 1.
    pub fn last_line(&self) -> u64 {
        self.position.lines_ended
    }

    /// The next 64 KiB, or all that is left, without moving on.
    pub fn peek(&mut self) -> io::Result<&[u8]> {
        self.fill()?;
        let unread = &self.buffer[self.index_of(self.position)..];
        Ok(&unread[..unread.len().min(PIECE_BYTES)])
    }

    /// The next piece. `None` at the end of the input.
    pub fn read(&mut self) -> io::Result<Option<Piece<'_>>> {
        let terminator = self.terminator;
        let length = self.peek()?.skip_until(terminator)?;
        let unread = &self.buffer[self.index_of(self.position)..];
        let piece = &unread[..length];
        let mut text = piece.strip_suffix(&[terminator]).unwrap_or(piece);
        let ends_line = text.len() < length || length == unread.len();
        while let [before @ .., b'\r'] = text {
            text = before;
        }
        let ending = ends_line.then(|| &piece[text.len()..]);
        // A CR at the end of a partial line is left for the next piece, as it may begin a CRLF.
        let text = if ends_line || !text.is_empty() {
            text
        } else {
            piece
        };
        self.position.offset += (text.len() + ending.map_or(0, <[u8]>::len)) as u64;
        self.position.lines_ended += u64::from(ends_line && length > 0);
        Ok((length > 0).then_some(Piece { text, ending }))
    }

    /// Remembers this place for [`Lines::rewind`].
    pub fn mark(&mut self) {
        self.mark = self.position;
    }

    /// Goes back to the mark, unless that is too far. Returns whether it did.
    pub fn rewind(&mut self) -> bool {
        let distance = self.position.offset - self.mark.offset;
        let is_allowed = distance <= REWIND_BYTES
            && self.bytes_rewound + distance <= self.position.offset * MAX_REREADS;
        if distance > 0 && is_allowed {
            self.bytes_rewound += distance;
            self.position = self.mark;
        }
        distance == 0 || is_allowed
    }

    /// Buffers more than a piece, so that where a piece ends does not depend on how the bytes
    /// arrive.
    fn fill(&mut self) -> io::Result<()> {
        let unread = self.buffer.len() - self.index_of(self.position);
        if unread > PIECE_BYTES || self.is_exhausted {
            return Ok(());
        }
        let is_mark_near = self.position.offset - self.mark.offset <= REWIND_BYTES;
        let kept = if is_mark_near {
            self.mark
        } else {
            self.position
        };
        self.buffer.drain(..self.index_of(kept));
        self.buffer_offset = kept.offset;
        let wanted = 4 * PIECE_BYTES;
        let mut more = self.input.by_ref().take(wanted as u64);
        self.is_exhausted = more.read_to_end(&mut self.buffer)? < wanted;
        Ok(())
    }

    fn index_of(&self, position: Position) -> usize {
        usize::try_from(position.offset - self.buffer_offset).expect("the buffer is small")
    }
}
