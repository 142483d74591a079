//! Comparing the database's rows with the log, and the newest snapshot with its checksum. This
//! finds overwritten values, which pass SQLite's own checks.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::Connection;

use super::store::Base;
use super::timeline::{Need, Timeline};
use super::{History, digest, replay};
use crate::hermes::schema;
use crate::state::error::Result;
use crate::state::sqlite::{self, Access, TableKind, Tables, looks_overwritten, quoted};
use crate::sys::files;
use crate::sys::sync::lock;

pub(super) const ROWS_DIFFER: &str = "rows of state.db differ from what was committed";
const SNAPSHOT_CHECK_INTERVAL: Duration = Duration::from_secs(24 * 3600);

/// How the database's rows compare with the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Same,
    /// It has no new message, and text that looks overwritten and was not committed so.
    Overwritten,
    Different,
}

impl History {
    /// Has a difference looked into, if the log should lead to the database.
    pub(super) fn audit(&self) -> Result<()> {
        let _keep_open = self.db.file().keep_open();
        if self.rows_differ()? {
            self.db.damage().record(ROWS_DIFFER);
            // The second look gives the healer its try.
            if self.rows_differ()? {
                self.keep_last_commit()?;
                self.note_replacement();
            }
        }
        Ok(())
    }

    fn rows_differ(&self) -> Result<bool> {
        let Some(base) = self.store.bases().pop() else { return Ok(false) };
        let differs = self.view(false).and_then(|view| {
            let through = view.moment.seq;
            let timeline = Timeline::read(&self.store, std::slice::from_ref(&base), through)?;
            Ok(matches!(timeline.need, Need::Nothing)
                && self.compare_as_of(&view.conn, &base, through)? != Comparison::Same)
        });
        differs.inspect_err(|error| self.db.damage().note(error))
    }

    /// Whether the file of `base` has changed since it was taken. It is read at most once a day.
    pub(super) fn finds_damage_in(&self, base: &Base) -> bool {
        let stamp = self.check_stamp();
        let age = stamp.metadata().and_then(|about| about.modified()).map(|at| at.elapsed());
        if matches!(age, Ok(Ok(age)) if age < SNAPSHOT_CHECK_INTERVAL) {
            return false;
        }
        if !base.is_sound() {
            tracing::error!(path = %base.path.display(), "a snapshot is damaged; taking another");
            return true;
        }
        // Without the stamp, the check only comes again sooner.
        let _ = files::replace_unsynced(&stamp, b"", files::PRIVATE);
        false
    }

    /// Makes the next [`Self::finds_damage_in`] read the file.
    pub(super) fn check_snapshot_again(&self) {
        let _ = std::fs::remove_file(self.check_stamp());
    }

    /// A file, because most daemons live for less than a day.
    fn check_stamp(&self) -> PathBuf {
        self.db.home().cache_dir().join("history-checked")
    }

    /// Compares with the last logged commit. Nobody may write meanwhile.
    pub fn compare(&self, conn: &Connection) -> Result<Comparison> {
        let _files = lock(&self.files);
        let timeline = self.timeline()?;
        let last_seq = self.with_recorder(|recorder| recorder.last_seq());
        self.compare_as_of(conn, &timeline.newest()?.base, last_seq)
    }

    pub(super) fn compare_as_of(
        &self,
        conn: &Connection,
        base: &Base,
        through: u64,
    ) -> Result<Comparison> {
        if digest::of(conn)? == replay::expected_digest(&self.store, base, through)? {
            return Ok(Comparison::Same);
        }
        let is_overwritten = base.is_sound()
            && schema::last_message_id(conn)? == self.last_message_id_at(base, through)?
            && match odd_texts(conn)? {
                0 => false,
                found => found > self.odd_texts_committed(base, through)?,
            };
        Ok(if is_overwritten { Comparison::Overwritten } else { Comparison::Different })
    }

    /// A tool's output can look overwritten too. This counts all such, deleted since or not.
    fn odd_texts_committed(&self, base: &Base, through: u64) -> Result<usize> {
        let mut count = odd_texts(&sqlite::open(&base.path, Access::ReadOnly)?)?;
        self.store.visit(base.seq, through, |record| {
            let values = replay::changes(&record)?.into_iter().flat_map(|change| change.values);
            count += values.filter(|(_, value)| looks_overwritten(value)).count();
            Ok(())
        })?;
        Ok(count)
    }
}

fn odd_texts(conn: &Connection) -> Result<usize> {
    let mut count = 0;
    for (table, _) in Tables::read(conn)?.iter().filter(|(_, kind)| *kind == TableKind::Rows) {
        let mut query = conn.prepare(&format!("SELECT * FROM {}", quoted(table)))?;
        let (columns, mut rows) = (query.column_count(), query.query([])?);
        while let Some(row) = rows.next()? {
            count += (0..columns).filter(|at| looks_overwritten(&row.get_ref_unwrap(*at))).count();
        }
    }
    Ok(count)
}
