//! The few parts of SQLite's file formats that tell who changed a file, and whether a WAL is whole.
//!
//! They are those of <https://sqlite.org/fileformat2.html> and <https://sqlite.org/walformat.html>.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::Version;
use crate::sys::files::FileId;
use crate::sys::held::Held;

const WAL_HEADER_BYTES: usize = 32;
pub(super) const FRAME_HEADER_BYTES: usize = 24;

fn word(bytes: &[u8], at: usize) -> [u8; 4] {
    [bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]
}

fn big_endian(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes(word(bytes, at))
}

/// The first bytes of a file. If any part of this process has it open, that descriptor is used,
/// since closing another would drop the locks.
fn start_of<const N: usize>(path: &Path) -> Option<[u8; N]> {
    if let Some(held) = Held::find(FileId::of(path)?) {
        return held.start();
    }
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

    /// For a header whose start may be overwritten. `None` if its later fields are too.
    pub fn parse_remains(bytes: [u8; 100]) -> Option<Self> {
        let is_utf8 = big_endian(&bytes, 56) == 1;
        (is_utf8 && bytes[72..92] == [0; 20]).then_some(Self(bytes))
    }

    /// Reads it from a file that no connection has open.
    pub fn of_closed(path: &Path) -> Option<Self> {
        start_of(path).and_then(Self::parse)
    }

    /// It counts commits only without a WAL.
    pub fn change_counter(&self) -> u32 {
        big_endian(&self.0, 24)
    }

    pub fn user_version(&self) -> i32 {
        big_endian(&self.0, 60) as i32
    }

    pub fn application_id(&self) -> i32 {
        big_endian(&self.0, 68) as i32
    }

    /// Of the SQLite that last changed the first page, such as 3_040_001.
    pub fn sqlite_version(&self) -> u32 {
        big_endian(&self.0, 96)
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
    last_sum: [u32; 2],
}

impl WalIndex {
    /// `None` if it has not been set up, or a writer is changing it at this instant.
    pub fn parse(bytes: [u8; 136]) -> Option<Self> {
        let number = |at| u32::from_ne_bytes(word(&bytes, at));
        (bytes[12] == 1 && bytes[..48] == bytes[48..96]).then(|| Self {
            salt: std::array::from_fn(|index| bytes[32 + index]),
            frames: number(16),
            copied: number(96),
            attempted: number(128),
            last_sum: [number(24), number(28)],
        })
    }

    /// Reads it from a `-shm` that no connection has open.
    pub fn of_closed(path: &Path) -> Option<Self> {
        start_of(path).and_then(Self::parse)
    }

    /// The state after the last commit; `None` if there has been none since the WAL was made.
    pub fn version(&self) -> Option<Version> {
        Version::of_checksum(self.last_sum)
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
        Ok(self.sum_frames(&File::open(wal)?, skip)? == Some(self.last_sum))
    }

    /// The running checksum after the last frame; `None` if a stored one differs on the way.
    fn sum_frames(&self, wal: &File, skip: u32) -> io::Result<Option<[u32; 2]>> {
        let Some(mut reader) = WalReader::open(wal)?.filter(|it| it.salt == self.salt) else {
            return Ok(None);
        };
        reader.skip(skip)?;
        for _ in skip..self.frames {
            if reader.next_frame()?.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(reader.sum))
    }
}

/// What a WAL adds to its database, up to its last whole commit.
pub struct WalFrames {
    pub page_bytes: usize,
    pub database_pages: u32,
    /// Where the newest version of each page is.
    pub offsets: HashMap<u32, u64>,
}

impl WalFrames {
    /// `None` if it holds no whole commit.
    pub fn read(wal: &File) -> io::Result<Option<Self>> {
        let Some(mut reader) = WalReader::open(wal)? else { return Ok(None) };
        let (mut offsets, mut uncommitted, mut database_pages) = (HashMap::new(), Vec::new(), 0);
        let page_bytes = reader.frame.len() - FRAME_HEADER_BYTES;
        while let Some((page, pages_after_commit)) = reader.next_frame()? {
            uncommitted.push((page, reader.offset - page_bytes as u64));
            if pages_after_commit > 0 {
                offsets.extend(uncommitted.drain(..));
                database_pages = pages_after_commit;
            }
        }
        Ok((database_pages > 0).then_some(Self { page_bytes, database_pages, offsets }))
    }
}

/// Whether a WAL has, or may have, commits that damage keeps [`WalFrames::read`] from reaching.
pub fn has_unreachable_commits(wal: &File) -> io::Result<bool> {
    let Some(mut reader) = WalReader::open(wal)? else {
        return Ok(wal.metadata()?.len() > WAL_HEADER_BYTES as u64);
    };
    let mut offset = reader.offset;
    while reader.next_frame()?.is_some() {
        offset = reader.offset;
    }
    // Frames of an earlier use of the file have another salt, and rolled-back ones end no commit.
    let mut head = [0; FRAME_HEADER_BYTES];
    while fill(wal, &mut head, offset)? {
        if head[8..16] == reader.salt && big_endian(&head, 4) > 0 {
            return Ok(true);
        }
        offset += reader.frame.len() as u64;
    }
    Ok(false)
}

/// Reads frames for as long as their checksums hold.
struct WalReader<'a> {
    wal: &'a File,
    salt: [u8; 8],
    sums_big_endian: bool,
    sum: [u32; 2],
    /// Where the next frame starts.
    offset: u64,
    frame: Vec<u8>,
}

impl<'a> WalReader<'a> {
    /// `None` if the header is missing or damaged.
    fn open(wal: &'a File) -> io::Result<Option<Self>> {
        let mut header = [0; WAL_HEADER_BYTES];
        let is_there = fill(wal, &mut header, 0)?;
        let (page_bytes, sums_big_endian) = (big_endian(&header, 8) as usize, header[3] & 1 == 1);
        let sum = add([0, 0], &header[..24], sums_big_endian);
        let is_sound =
            is_there && sum == stored_sum(&header, 24) && (512..=1 << 16).contains(&page_bytes);
        Ok(is_sound.then(|| Self {
            wal,
            salt: std::array::from_fn(|index| header[16 + index]),
            sums_big_endian,
            sum,
            offset: WAL_HEADER_BYTES as u64,
            frame: vec![0; FRAME_HEADER_BYTES + page_bytes],
        }))
    }

    /// Passes over frames, and trusts the checksum that the last of them has.
    fn skip(&mut self, frames: u32) -> io::Result<()> {
        if frames > 0 {
            let length = self.frame.len() as u64;
            self.offset += u64::from(frames) * length;
            fill(self.wal, &mut self.frame, self.offset - length)?;
            self.sum = stored_sum(&self.frame, 16);
        }
        Ok(())
    }

    /// The frame's page, and the database's length in pages if it ends a commit, or else 0.
    fn next_frame(&mut self) -> io::Result<Option<(u32, u32)>> {
        if !fill(self.wal, &mut self.frame, self.offset)? {
            return Ok(None);
        }
        let (head, page) = self.frame.split_at(FRAME_HEADER_BYTES);
        self.sum = add(add(self.sum, &head[..8], self.sums_big_endian), page, self.sums_big_endian);
        self.offset += self.frame.len() as u64;
        let is_sound = head[8..16] == self.salt && self.sum == stored_sum(head, 16);
        Ok(is_sound.then(|| (big_endian(head, 0), big_endian(head, 4))))
    }
}

/// False if the file ends too soon.
fn fill(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<bool> {
    match file.read_exact_at(bytes, offset) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        other => other.map(|()| true),
    }
}

fn stored_sum(bytes: &[u8], at: usize) -> [u32; 2] {
    [big_endian(bytes, at), big_endian(bytes, at + 4)]
}

fn add([mut first, mut second]: [u32; 2], mut bytes: &[u8], is_big_endian: bool) -> [u32; 2] {
    while let Some((pair, rest)) = bytes.split_first_chunk() {
        let pair = u64::from_le_bytes(*pair);
        let (mut one, mut two) = (pair as u32, (pair >> 32) as u32);
        if is_big_endian {
            (one, two) = (one.swap_bytes(), two.swap_bytes());
        }
        first = first.wrapping_add(one).wrapping_add(second);
        second = second.wrapping_add(two).wrapping_add(first);
        bytes = rest;
    }
    [first, second]
}
