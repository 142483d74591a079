//! A base: all rows of the database at one moment, from which the log goes on.
//!
//! It is a compressed segment of its own: the schema, the rows as inserts, and a mark that ends it.
//! Indexes are left out, since they follow from the rows. In version 1 it was a whole SQLite file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use xxhash_rust::xxh3::Xxh3;

use super::counters::{self, Counters};
use super::log::{Context, Event, Reader, Record};
use super::packing::{self, Packer};
use super::schema::Schema;
use super::time::Moment;
use crate::state::error::{Error, Result};
use crate::state::sqlite::{self, Access, RowChange};

/// Rows are gathered into records of about this size.
pub const RECORD_BYTES: usize = 256 << 10;

/// Is given one record after another.
pub type Visit<'v> = dyn FnMut(&Record) -> Result<()> + 'v;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Base {
    pub path: PathBuf,
    pub moment: Moment,
    /// For `history` to show.
    pub messages: i64,
    /// The size of the database that it was made from.
    pub database_bytes: u64,
    /// Set for version 1: the checksum of the file's bytes.
    pub checksum: Option<u64>,
}

impl Base {
    /// Reads a name: `SEQ-TIME-MESSAGES-BYTES.base`, or in version 1
    /// `SEQ-TIME-MESSAGES-DIGEST-CHECKSUM.db`.
    pub fn at(path: &Path) -> Option<Self> {
        let parts: Vec<_> = path.file_name()?.to_str()?.split(['-', '.']).collect();
        let (database_bytes, checksum) = match parts[..] {
            [_, _, _, bytes, "base"] => (bytes.parse().ok()?, None),
            [_, _, _, _, checksum, "db"] => {
                (path.metadata().ok()?.len(), Some(u64::from_str_radix(checksum, 16).ok()?))
            }
            _ => return None,
        };
        let moment = Moment { seq: parts[0].parse().ok()?, at: parts[1].parse().ok()? };
        Some(Self {
            path: path.into(),
            moment,
            messages: parts[2].parse().ok()?,
            database_bytes,
            checksum,
        })
    }

    /// Its name in the present format.
    pub fn name(&self) -> String {
        let Self { moment: Moment { seq, at }, messages, database_bytes, .. } = self;
        format!("{seq:012}-{at}-{messages}-{database_bytes}.base")
    }

    /// Visits its records, which all have the base's own number and time.
    pub fn visit(&self, visit: &mut Visit) -> Result<()> {
        let Moment { seq, at } = self.moment;
        let mut give =
            |event: Event| visit(&Record { seq, at, context: Context::default(), event });
        if let Some(expected) = self.checksum {
            return match checksum(&self.path).map_err(Error::io("read", &self.path))? {
                found if found != expected => Err(self.damage()),
                _ => dump(&sqlite::open(&self.path, Access::ReadOnly)?, &mut give),
            };
        }
        let file = packing::open(&self.path).map_err(Error::io("read", &self.path))?;
        let mut reader = Reader::new(file, 0);
        loop {
            match reader.next_record().ok_or_else(|| self.damage())?.event {
                Event::Mark => return Ok(()),
                event => give(event)?,
            }
        }
    }

    fn damage(&self) -> Error {
        let cause = io::Error::new(io::ErrorKind::InvalidData, "it is damaged");
        Error::io("use", &self.path)(cause)
    }
}

/// Whether this is what [`Base::visit`] says of a damaged base.
pub fn is_damage(error: &Error) -> bool {
    matches!(error, Error::Io { cause, .. } if cause.kind() == io::ErrorKind::InvalidData)
}

/// Fills the file of a new base with the events that `source` gives.
pub fn write(
    packer: &mut Packer,
    source: impl FnOnce(&mut dyn FnMut(Event) -> Result<()>) -> Result<()>,
) -> Result<()> {
    let mut numbers = 0..;
    let mut add = |event: Event| {
        let seq = numbers.next().unwrap_or_default();
        packer.write(&Record { seq, at: 0, context: Context::default(), event })
    };
    source(&mut add)?;
    add(Event::Mark)
}

/// Visits the records that a base of this database would have.
pub fn visit_database(conn: &Connection, visit: &mut Visit) -> Result<()> {
    dump(conn, &mut |event| visit(&Record { seq: 0, at: 0, context: Context::default(), event }))
}

/// Gives the events that make a database. On a live one, call it inside a transaction.
pub fn dump(conn: &Connection, give: &mut dyn FnMut(Event) -> Result<()>) -> Result<()> {
    let (schema, mut rows) = (Schema::read(conn)?, Vec::new());
    give(Event::Schema(&schema.to_json()))?;
    for table in &schema.tables {
        table.scan(conn, i64::MIN, &mut |key, values| {
            RowChange::insert(&table.name, key, values).encode(&mut rows);
            if rows.len() >= RECORD_BYTES {
                give(Event::Commit(&rows))?;
                rows.clear();
            }
            Ok(())
        })?;
    }
    counters::encode_changes(&Counters::new(), &counters::read(conn)?, &mut rows);
    give(Event::Commit(&rows))
}

fn checksum(path: &Path) -> io::Result<u64> {
    let (mut file, mut hash, mut block) = (File::open(path)?, Xxh3::new(), vec![0; 1 << 20]);
    loop {
        match file.read(&mut block)? {
            0 => return Ok(hash.digest()),
            length => hash.update(&block[..length]),
        }
    }
}
