//! Building the database of a moment: a copy of a snapshot, with the log applied.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};

use super::log::{Event, Record};
use super::store::{self, Base, Store};
use super::time::Moment;
use super::timeline::Timeline;
use super::{History, digest};
use crate::state::db::{Cancel, Control, Role};
use crate::state::error::{Error, Result};
use crate::state::recovery::{Progress, space};
use crate::state::sqlite::{Access, Action, Conn, FtsIndex, RowChange, quoted};

/// The progress is reported once in this many records.
const RECORDS_PER_STEP: u64 = 64;

/// The row changes in a record.
pub fn changes<'a>(record: &Record<'a>) -> Result<Vec<RowChange<'a>>> {
    let Event::Commit(rows) = record.event else { return Ok(Vec::new()) };
    RowChange::decode_all(rows).ok_or_else(|| misfit(record.seq, "it is malformed"))
}

fn misfit(seq: u64, why: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!(
        "the history cannot be applied up to record {seq}: {why}; \
         try an earlier time, or a snapshot from `hermes-sidecar backup list`"
    ))
}

/// The digest that the database has at record `through`, if the log lacks nothing.
pub fn expected_digest(store: &Store, base: &Base, through: u64) -> Result<u64> {
    let mut digest = base.digest;
    store.visit(base.seq, through, |record| {
        digest = changes(&record)?.iter().fold(digest, |sum, it| sum.wrapping_add(it.delta));
        Ok(())
    })?;
    Ok(digest)
}

impl History {
    /// The newest undamaged snapshot from which the log leads to `moment`.
    pub(super) fn base_for<'t>(&self, timeline: &'t Timeline, moment: Moment) -> Result<&'t Base> {
        let own = timeline.holding(moment).ok_or_else(|| {
            Error::NotFound("that moment is no longer in the history; try again".into())
        })?;
        let earlier = timeline.generations[..own].iter().rev().take_while(|it| it.stop.is_none());
        for generation in [&timeline.generations[own]].into_iter().chain(earlier) {
            if generation.base.is_sound() {
                return Ok(&generation.base);
            }
            tracing::error!(path = %generation.base.path.display(), "a snapshot is damaged");
        }
        Err(Error::Unavailable(format!(
            "the snapshot {} is damaged; remove it, and `hermes-sidecar history` shows what is left",
            timeline.generations[own].base.path.display()
        )))
    }

    /// Opens a file that nobody else uses, for changes that a crash may leave half done.
    pub(super) fn open_scratch(&self, path: &Path, cancel: &Cancel) -> Result<Conn> {
        let control = Control::new(self.db.lifecycle(), Role::Command, cancel.clone());
        let conn = Conn::open(path, Access::ReadWrite, control)?;
        conn.execute_batch(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -32768",
        )?;
        if self.nul_ends_trigrams() {
            conn.end_trigrams_at_nul()?;
        }
        Ok(conn)
    }

    /// Writes the database as it was at `moment` to `target`. The caller holds `self.files`.
    pub(super) fn rebuild(
        &self,
        timeline: &Timeline,
        moment: Moment,
        target: &Path,
        cancel: &Cancel,
        progress: &dyn Fn(Progress),
    ) -> Result<()> {
        let base = self.base_for(timeline, moment)?;
        let total = moment.seq - base.seq;
        progress(Progress::Replaying { done: 0, total });
        space::require("a restore", target.parent().unwrap_or(target), store::size(&base.path))?;
        fs::copy(&base.path, target).map_err(Error::io("write", target))?;
        let conn = self.open_scratch(target, cancel)?;
        conn.execute_batch("BEGIN")?;
        let (mut applier, mut expected) = (Applier::new(&conn)?, base.digest);
        self.store.visit(base.seq, moment.seq, |record| {
            for change in changes(&record)? {
                applier.apply(&change).map_err(|error| match error {
                    Error::Invalid(why) => misfit(record.seq, why),
                    other => other,
                })?;
                expected = expected.wrapping_add(change.delta);
            }
            if record.seq % RECORDS_PER_STEP == 0 {
                progress(Progress::Replaying { done: record.seq - base.seq, total });
            }
            Ok(())
        })?;
        applier.finish()?;
        conn.execute_batch("COMMIT")?;
        progress(Progress::Verifying);
        if digest::of(&conn)? != expected {
            return Err(misfit(moment.seq, "the result differs from what was recorded"));
        }
        drop(conn);
        File::open(target).and_then(|file| file.sync_all()).map_err(Error::io("write", target))
    }
}

/// The names of a table's columns, in order.
pub fn columns(conn: &Connection, table: &str) -> Result<Vec<String>> {
    let mut query = conn.prepare_cached("SELECT name FROM pragma_table_info(?, 'main')")?;
    Ok(query.query_map([table], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// Applies row changes. Only the triggers that keep a search index current fire meanwhile:
/// what the others did is in the log.
struct Applier<'c> {
    conn: &'c Connection,
    /// Each trigger's name and definition, in the order that decides which fires first.
    triggers: Vec<(String, String)>,
    columns: HashMap<String, Vec<String>>,
}

impl<'c> Applier<'c> {
    fn new(conn: &'c Connection) -> Result<Self> {
        let triggers: Vec<(String, String)> = conn
            .prepare("SELECT name, sql FROM sqlite_master WHERE type = 'trigger' ORDER BY rowid")?
            .query_map([], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        let indexes = FtsIndex::all(conn)?;
        for (name, sql) in &triggers {
            if !indexes.iter().any(|index| index.is_named_in(sql)) {
                conn.execute(&format!("DROP TRIGGER {}", quoted(name)), [])?;
            }
        }
        Ok(Self { conn, triggers, columns: HashMap::new() })
    }

    /// Fails with [`Error::Invalid`] if the change does not fit the database.
    fn apply(&mut self, change: &RowChange) -> Result<()> {
        if !self.columns.contains_key(change.table) {
            let names = columns(self.conn, change.table)?;
            self.columns.insert(change.table.into(), names.iter().map(|it| quoted(it)).collect());
        }
        let (known, table) = (&self.columns[change.table], quoted(change.table));
        let unfit = |what: &str| Error::Invalid(format!("{table} lacks a {what} that it changes"));
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for (column, value) in &change.values {
            names.push(known.get(usize::from(*column)).ok_or_else(|| unfit("column"))?.as_str());
            values.push(*value);
        }
        if change.action == Action::Insert || change.new_rowid != change.rowid {
            names.push("_rowid_");
            values.push(ValueRef::Integer(change.new_rowid));
        }
        let (marks, names) = (vec!["?"; names.len()].join(", "), names.join(", "));
        let sql = match change.action {
            Action::Insert => format!("INSERT INTO {table} ({names}) VALUES ({marks})"),
            Action::Update => format!("UPDATE {table} SET ({names}) = ({marks}) WHERE _rowid_ = ?"),
            Action::Delete => format!("DELETE FROM {table} WHERE _rowid_ = ?"),
        };
        values.extend((change.action != Action::Insert).then_some(ValueRef::Integer(change.rowid)));
        let values = params_from_iter(values);
        match self.conn.prepare_cached(&sql)?.execute(values).map_err(Error::from) {
            Ok(1) => Ok(()),
            Ok(_) => Err(unfit("row")),
            Err(error) if error.is(rusqlite::ffi::SQLITE_CONSTRAINT) => {
                Err(Error::Invalid(error.to_string()))
            }
            Err(error) => Err(error),
        }
    }

    fn finish(self) -> Result<()> {
        for (name, sql) in &self.triggers {
            self.conn.execute(&format!("DROP TRIGGER IF EXISTS {}", quoted(name)), [])?;
            self.conn.execute(sql, [])?;
        }
        Ok(())
    }
}
