//! The format of the log, and its reader and writer.
//!
//! A segment is [`MAGIC`] and then records. Numbers are little-endian.
//!
//! | Bytes | Field |
//! |---|---|
//! | 4 | The length of all up to the checksum |
//! | 8, 8 | The sequence number, and the time in microseconds since 1970 |
//! | 8, 8, 1 | The [`Context`] |
//! | 1, ... | The [`Event`]: a letter, and what goes with it |
//! | 8 | XXH3 of the fields after the length, seeded with the checksum before it |
//!
//! The first record's seed is its own sequence number, which is also the segment's name.
//! Version 2 only added events, so version 1 is read by the same code.

use std::io::{self, Read, Write};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::schema::Schema;
use crate::state::error::{Error, Result};
use crate::state::sqlite::{RowChange, Uncaptured, Version, take};

pub const MAGIC: &[u8; 21] = b"hermes-sidecar log 2\n";
const MAGIC_OF_VERSION_1: &[u8; 21] = b"hermes-sidecar log 1\n";

/// Why the log may lack a change. The order is part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Cause {
    /// The file is not as it was left. It may only have been touched, or damaged.
    FileChanged,
    /// Another process committed.
    OutsideCommit,
    Unsure,
    Schema,
    Rewrite,
    Rows,
    Index,
    Forgotten,
    /// Records are damaged, or could not be written.
    Unlogged,
    Restored,
}

impl Cause {
    const ALL: [Self; 10] = [
        Self::FileChanged,
        Self::OutsideCommit,
        Self::Unsure,
        Self::Schema,
        Self::Rewrite,
        Self::Rows,
        Self::Index,
        Self::Forgotten,
        Self::Unlogged,
        Self::Restored,
    ];

    /// Whether later commits still make a usable database without the missing change.
    pub fn is_minor(self) -> bool {
        !matches!(self, Self::Schema | Self::Rewrite | Self::Rows | Self::Unlogged | Self::Restored)
    }

    /// Whether the change came at an unknown time before its record, and not with it.
    pub fn is_unseen(self) -> bool {
        matches!(self, Self::FileChanged | Self::OutsideCommit | Self::Unlogged)
    }

    pub fn text(self) -> &'static str {
        match self {
            Self::FileChanged => "state.db changed while the daemon was not watching",
            Self::OutsideCommit => "a write to state.db was not seen by the daemon",
            Self::Unsure => "a statement's changes could not be followed",
            Self::Schema => "the schema changed",
            Self::Rewrite => "state.db was rewritten",
            Self::Rows => "a transaction was too large to log as it ran",
            Self::Index => "a search index was rebuilt",
            Self::Forgotten => "a conversation was forgotten",
            Self::Unlogged => "the log is torn or damaged there, or could not be written",
            Self::Restored => "state.db was restored",
        }
    }
}

impl From<Uncaptured> for Cause {
    fn from(why: Uncaptured) -> Self {
        match why {
            Uncaptured::Unsure => Self::Unsure,
            Uncaptured::Schema => Self::Schema,
            Uncaptured::Rewrite => Self::Rewrite,
            Uncaptured::Rows => Self::Rows,
            Uncaptured::Index => Self::Index,
        }
    }
}

/// What a comparison of the database with the log came to. The order is part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Finding {
    /// Only version 1 writes this, and then takes a new base.
    Unlogged,
    Same,
    /// The [`Event::Difference`] records before this one have all that differed.
    Logged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// A commit's encoded row changes.
    Commit(&'a [u8]),
    /// Encoded row changes that a comparison found.
    Difference(&'a [u8]),
    /// The whole schema from here on, as JSON.
    Schema(&'a [u8]),
    /// No row changed.
    Mark,
    SuspectedGap(Cause),
    /// The database, as of record `through`, was compared with the log. That closes the suspected
    /// gaps from record `from` to there.
    Compared {
        from: u64,
        through: u64,
        finding: Finding,
    },
}

/// What the next daemon needs in order to go on after a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// The two names of the database's state; 0 if one is not known.
    commit: u64,
    file: u64,
    /// How the writer's SQLite makes trigrams; see `sqlite/trigram.rs`.
    pub nul_ends_trigrams: bool,
}

impl Context {
    pub fn knows(&self, version: Version) -> bool {
        match version {
            Version::Commit(name) => name == self.commit,
            Version::File(name) => name == self.file,
        }
    }

    pub fn has_file_version(&self) -> bool {
        self.file != 0
    }

    /// Adds a name of the same state.
    pub fn learn(&mut self, version: Version) {
        match version {
            Version::Commit(name) => self.commit = name,
            Version::File(name) => self.file = name,
        }
    }

    /// Moves on to another state.
    pub fn advance(&mut self, version: Option<Version>) {
        (self.commit, self.file) = (0, 0);
        version.into_iter().for_each(|version| self.learn(version));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub seq: u64,
    /// Microseconds since 1970.
    pub at: i64,
    pub context: Context,
    pub event: Event<'a>,
}

impl<'a> Record<'a> {
    /// Its row changes, if it has any.
    pub fn changes(&self) -> Result<Vec<RowChange<'a>>> {
        let (Event::Commit(rows) | Event::Difference(rows)) = self.event else {
            return Ok(Vec::new());
        };
        RowChange::decode_all(rows).ok_or_else(|| misfit(self.seq, "it is malformed"))
    }

    /// The schema from here on, if it gives one.
    pub fn schema(&self) -> Result<Option<Schema>> {
        let Event::Schema(json) = self.event else { return Ok(None) };
        serde_json::from_slice(json).map(Some).map_err(|why| misfit(self.seq, why))
    }

    /// Adds the record to `out`, and returns its checksum, which is the next one's `seed`.
    fn encode(&self, seed: u64, out: &mut Vec<u8>) -> u64 {
        let start = out.len() + 4;
        out.resize(start, 0);
        for field in [self.seq, self.at as u64, self.context.commit, self.context.file] {
            out.extend_from_slice(&field.to_le_bytes());
        }
        out.push(self.context.nul_ends_trigrams.into());
        let mut add = |letter: u8, body: &[u8]| {
            out.push(letter);
            out.extend_from_slice(body);
        };
        match self.event {
            Event::Commit(rows) => add(b'C', rows),
            Event::Difference(rows) => add(b'F', rows),
            Event::Schema(json) => add(b'S', json),
            Event::Mark => add(b'M', &[]),
            Event::SuspectedGap(cause) => add(b'D', &[cause as u8]),
            Event::Compared { from, through, finding } => {
                let range = [from, through].map(u64::to_le_bytes);
                add(b'K', &[&[finding as u8], range.as_flattened()].concat());
            }
        }
        let (length, checksum) = (out.len() - start, xxh3_64_with_seed(&out[start..], seed));
        out[start - 4..start].copy_from_slice(&(length as u32).to_le_bytes());
        out.extend_from_slice(&checksum.to_le_bytes());
        checksum
    }

    fn decode(mut fields: &'a [u8]) -> Option<Self> {
        let number = |rest: &mut &[u8]| take(rest).map(u64::from_le_bytes);
        let small = |rest: &mut &[u8]| take(rest).map(|[byte]| usize::from(byte));
        let rest = &mut fields;
        let (seq, at) = (number(rest)?, number(rest)? as i64);
        let (commit, file) = (number(rest)?, number(rest)?);
        let context = Context { commit, file, nul_ends_trigrams: small(rest)? != 0 };
        let event = match &take(rest)? {
            b"C" => Event::Commit(rest),
            b"F" => Event::Difference(rest),
            b"S" => Event::Schema(rest),
            b"M" => Event::Mark,
            b"D" => Event::SuspectedGap(*Cause::ALL.get(small(rest)?)?),
            b"K" => {
                let finding =
                    *[Finding::Unlogged, Finding::Same, Finding::Logged].get(small(rest)?)?;
                Event::Compared { finding, from: number(rest)?, through: number(rest)? }
            }
            _ => return None,
        };
        Some(Self { seq, at, context, event })
    }
}

/// The error for a record that cannot be applied.
pub fn misfit(seq: u64, why: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!(
        "the history cannot be applied up to record {seq}: {why}; \
         try an earlier time, or a snapshot from `hermes-sidecar backup list`"
    ))
}

/// Writes a segment, each record with one call of `write_all`.
pub struct Writer<W> {
    out: W,
    /// `None` before the first record.
    seed: Option<u64>,
    bytes: u64,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> Self {
        Self { out, seed: None, bytes: 0 }
    }

    pub fn write(&mut self, record: &Record) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(256);
        if self.seed.is_none() {
            bytes.extend_from_slice(MAGIC);
        }
        self.seed = Some(record.encode(self.seed.unwrap_or(record.seq), &mut bytes));
        self.bytes += bytes.len() as u64;
        self.out.write_all(&bytes)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn into_inner(self) -> W {
        self.out
    }
}

/// Gives a segment's records, up to its end or the first that is torn or damaged.
pub struct Reader<R> {
    source: R,
    buffer: Vec<u8>,
    next_seq: u64,
    seed: u64,
    is_damaged: bool,
}

impl<R: Read> Reader<R> {
    pub fn new(mut source: R, first_seq: u64) -> Self {
        let mut magic = [0; MAGIC.len()];
        let is_damaged = source.read_exact(&mut magic).is_err()
            || ![MAGIC, MAGIC_OF_VERSION_1].contains(&&magic);
        Self { source, buffer: Vec::new(), next_seq: first_seq, seed: first_seq, is_damaged }
    }

    /// Whether reading has stopped before the end.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged
    }

    pub fn next_record(&mut self) -> Option<Record<'_>> {
        if self.is_damaged {
            return None;
        }
        self.is_damaged = true;
        if self.fill(4)? == 0 {
            self.is_damaged = false;
            return None;
        }
        let length = u32::from_le_bytes(*self.buffer.first_chunk()?) as usize;
        self.fill(length + 8)?;
        let (fields, checksum) = self.buffer.split_at_checked(length)?;
        let checksum = u64::from_le_bytes(checksum.try_into().ok()?);
        if checksum != xxh3_64_with_seed(fields, self.seed) {
            return None;
        }
        let record = Record::decode(fields).filter(|record| record.seq == self.next_seq)?;
        (self.seed, self.next_seq) = (checksum, record.seq.checked_add(1)?);
        self.is_damaged = false;
        Some(record)
    }

    /// The buffer grows as bytes arrive, so a damaged length allocates nothing.
    fn fill(&mut self, bytes: usize) -> Option<usize> {
        self.buffer.clear();
        self.source.by_ref().take(bytes as u64).read_to_end(&mut self.buffer).ok()
    }
}
