//! The few parts of SQLite's file formats that tell who changed a file, and whether a WAL is whole.
//!
//! They are those of <https://sqlite.org/fileformat2.html> and <https://sqlite.org/walformat.html>.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

const WAL_HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;

fn word(bytes: &[u8], at: usize) -> [u8; 4] {
    [bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]
}

fn big_endian(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes(word(bytes, at))
}

/// The first bytes of a file. This process must have no lock on it, which closing would drop.
fn start_of<const N: usize>(path: &Path) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    File::open(path).and_then(|file| file.read_exact_at(&mut bytes, 0)).ok().map(|()| bytes)
}

/// The header of a database's main file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header([u8; 100]);

impl Header {
    /// `None` if the bytes are no such header.
    pub fn parse(bytes: [u8; 100]) -> Option<Self> {
        bytes.starts_with(b"SQLite format 3\0").then_some(Self(bytes))
    }

    /// Reads it from a file that no connection has open.
    pub fn of_closed(path: &Path) -> Option<Self> {
        start_of(path).and_then(Self::parse)
    }

    pub fn uses_wal(&self) -> bool {
        self.0[18] == 2
    }

    /// Whether checkpoints can have turned `earlier` into this. They never lead back in time.
    pub fn can_follow(&self, earlier: &Self) -> bool {
        let age = |Self(bytes): &Self| {
            let (changes, schema_changes) = (big_endian(bytes, 24), big_endian(bytes, 40));
            // Only auto-vacuum shrinks a file without counting a change of schema.
            let pages = if big_endian(bytes, 52) == 0 { big_endian(bytes, 28) } else { 0 };
            (changes, schema_changes, pages)
        };
        self.uses_wal() && age(self) >= age(earlier)
    }
}

/// What the shared memory says of the WAL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WalIndex {
    /// Changes whenever the WAL starts over.
    pub salt: [u8; 8],
    /// Committed frames.
    pub frames: u32,
    /// How many of them are in the main file.
    pub copied: u32,
    /// How many of them a checkpoint has set out to copy.
    pub attempted: u32,
    page_bytes: usize,
    sums_big_endian: bool,
    last_sum: [u32; 2],
}

impl WalIndex {
    /// `None` if it has not been set up, or a writer is changing it at this instant.
    pub fn parse(bytes: [u8; 136]) -> Option<Self> {
        let number = |at| u32::from_ne_bytes(word(&bytes, at));
        let page_bytes = usize::from(u16::from_ne_bytes([bytes[14], bytes[15]]));
        (bytes[12] == 1 && bytes[..48] == bytes[48..96]).then(|| Self {
            salt: std::array::from_fn(|index| bytes[32 + index]),
            frames: number(16),
            copied: number(96),
            attempted: number(128),
            page_bytes: if page_bytes == 1 { 1 << 16 } else { page_bytes },
            sums_big_endian: bytes[13] != 0,
            last_sum: [number(24), number(28)],
        })
    }

    /// Reads it from a `-shm` that no connection has open.
    pub fn of_closed(path: &Path) -> Option<Self> {
        start_of(path).and_then(Self::parse)
    }

    /// Whether the WAL has commits that the main file lacks.
    pub fn has_backlog(&self) -> bool {
        self.copied < self.frames
    }

    /// Whether the committed frames after the first `skip` are as they were written.
    ///
    /// SQLite looks at their checksums only after a crash. A checkpoint copies whatever is there.
    /// Opening the WAL is safe, since SQLite keeps no lock on that file.
    pub fn matches(&self, wal: &Path, skip: u32) -> io::Result<bool> {
        if skip >= self.frames {
            return Ok(true);
        }
        match File::open(wal).and_then(|file| self.sum_frames(&file, skip)) {
            Ok(sum) => Ok(sum == Some(self.last_sum)),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// The running checksum after the last frame; `None` if a stored one differs on the way.
    fn sum_frames(&self, wal: &File, skip: u32) -> io::Result<Option<[u32; 2]>> {
        let stored = |bytes: &[u8], at| [big_endian(bytes, at), big_endian(bytes, at + 4)];
        let mut frame = vec![0; FRAME_HEADER_BYTES + self.page_bytes];
        let frame_bytes = frame.len() as u64;
        let offset = |index: u32| WAL_HEADER_BYTES as u64 + u64::from(index) * frame_bytes;
        let mut sum = if skip == 0 {
            let mut header = [0; WAL_HEADER_BYTES];
            wal.read_exact_at(&mut header, 0)?;
            if self.add([0, 0], &header[..24]) != stored(&header, 24) {
                return Ok(None);
            }
            stored(&header, 24)
        } else {
            wal.read_exact_at(&mut frame, offset(skip - 1))?;
            stored(&frame, 16)
        };
        for index in skip..self.frames {
            wal.read_exact_at(&mut frame, offset(index))?;
            sum = self.add(self.add(sum, &frame[..8]), &frame[FRAME_HEADER_BYTES..]);
            if frame[8..16] != self.salt || sum != stored(&frame, 16) {
                return Ok(None);
            }
        }
        Ok(Some(sum))
    }

    fn add(&self, [mut first, mut second]: [u32; 2], mut bytes: &[u8]) -> [u32; 2] {
        while let Some((pair, rest)) = bytes.split_first_chunk() {
            let pair = u64::from_le_bytes(*pair);
            let (mut one, mut two) = (pair as u32, (pair >> 32) as u32);
            if self.sums_big_endian {
                (one, two) = (one.swap_bytes(), two.swap_bytes());
            }
            first = first.wrapping_add(one).wrapping_add(second);
            second = second.wrapping_add(two).wrapping_add(first);
            bytes = rest;
        }
        [first, second]
    }
}
