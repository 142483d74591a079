//! The format of a log segment, and its reader.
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

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::state::sqlite::{Uncaptured, Version, take, take_sized};

pub const MAGIC: &[u8] = b"hermes-sidecar log 1\n";

/// Why the log may lack a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Doubt {
    /// The file is not as it was left. It may only have been touched, or damaged.
    FileChanged,
    /// There is a commit that was not logged.
    OutsideCommit,
    Unsure,
    Schema,
    Rewrite,
    Rows,
    Index,
    Forgotten,
}

impl Doubt {
    const ALL: [Self; 8] = [
        Self::FileChanged,
        Self::OutsideCommit,
        Self::Unsure,
        Self::Schema,
        Self::Rewrite,
        Self::Rows,
        Self::Index,
        Self::Forgotten,
    ];

    /// Whether the database's digest shows if anything is missing.
    pub fn can_be_checked(self) -> bool {
        !matches!(self, Self::Rows | Self::Index | Self::Forgotten)
    }

    pub fn cause(self) -> &'static str {
        match self {
            Self::FileChanged => "state.db changed while the daemon was not watching",
            Self::OutsideCommit => "a write to state.db was not seen by the daemon",
            Self::Unsure => "a statement failed half-way",
            Self::Schema => "the schema changed",
            Self::Rewrite => "state.db was restored or rewritten",
            Self::Rows => "a transaction was too large or too unusual to log",
            Self::Index => "a search index was rebuilt",
            Self::Forgotten => "a conversation was forgotten",
        }
    }
}

impl From<Uncaptured> for Doubt {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// A commit's encoded row changes.
    Commit(&'a [u8]),
    /// No row changed.
    Mark,
    Doubt(Doubt),
    /// The database, as of record `through`, was compared with the log. That settles the doubts
    /// from record `from` to there.
    Checked {
        from: u64,
        through: u64,
        agrees: bool,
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
    /// Adds the record to `out`, and returns its checksum, which is the next one's `seed`.
    pub fn encode(&self, seed: u64, out: &mut Vec<u8>) -> u64 {
        let start = out.len() + 4;
        out.resize(start, 0);
        for field in [self.seq, self.at as u64, self.context.commit, self.context.file] {
            out.extend_from_slice(&field.to_le_bytes());
        }
        out.push(self.context.nul_ends_trigrams.into());
        match self.event {
            Event::Commit(rows) => {
                out.push(b'C');
                out.extend_from_slice(rows);
            }
            Event::Mark => out.push(b'M'),
            Event::Doubt(doubt) => out.extend([b'D', doubt as u8]),
            Event::Checked { from, through, agrees } => {
                out.extend([b'K', agrees.into()]);
                out.extend([from, through].map(u64::to_le_bytes).as_flattened());
            }
        }
        let (length, checksum) = (out.len() - start, xxh3_64_with_seed(&out[start..], seed));
        out[start - 4..start].copy_from_slice(&(length as u32).to_le_bytes());
        out.extend_from_slice(&checksum.to_le_bytes());
        checksum
    }

    fn decode(mut fields: &'a [u8]) -> Option<Self> {
        let number = |rest: &mut &[u8]| take(rest).map(u64::from_le_bytes);
        let flag = |rest: &mut &[u8]| take(rest).map(|[byte]| byte != 0);
        let rest = &mut fields;
        let (seq, at) = (number(rest)?, number(rest)? as i64);
        let context =
            Context { commit: number(rest)?, file: number(rest)?, nul_ends_trigrams: flag(rest)? };
        let event = match &take(rest)? {
            b"C" => Event::Commit(rest),
            b"M" => Event::Mark,
            b"D" => Event::Doubt(*Doubt::ALL.get(usize::from(*rest.first()?))?),
            b"K" => {
                Event::Checked { agrees: flag(rest)?, from: number(rest)?, through: number(rest)? }
            }
            _ => return None,
        };
        Some(Self { seq, at, context, event })
    }
}

/// Gives a segment's records, up to its end or the first that is torn or damaged.
pub struct Reader<'a> {
    rest: &'a [u8],
    has_magic: bool,
    next_seq: u64,
    seed: u64,
}

impl<'a> Reader<'a> {
    pub fn new(segment: &'a [u8], first_seq: u64) -> Self {
        let records = segment.strip_prefix(MAGIC);
        let (rest, has_magic) = (records.unwrap_or(segment), records.is_some());
        Self { rest, has_magic, next_seq: first_seq, seed: first_seq }
    }

    /// The bytes that have not been read. After the last record, these are the damaged part.
    pub fn unread(&self) -> usize {
        self.rest.len()
    }
}

impl<'a> Iterator for Reader<'a> {
    type Item = Record<'a>;

    fn next(&mut self) -> Option<Record<'a>> {
        let mut rest = self.rest;
        let (fields, checksum) = (take_sized(&mut rest)?, u64::from_le_bytes(take(&mut rest)?));
        if !self.has_magic || checksum != xxh3_64_with_seed(fields, self.seed) {
            return None;
        }
        let record = Record::decode(fields).filter(|record| record.seq == self.next_seq)?;
        (self.rest, self.seed, self.next_seq) = (rest, checksum, record.seq.checked_add(1)?);
        Some(record)
    }
}
