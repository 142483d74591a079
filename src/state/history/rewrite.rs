//! Editing the rows in every base and segment.

use tempfile::TempPath;

use super::base::{self, Base};
use super::fingerprints::Fingerprints;
use super::log::{Cause, Event, Record};
use super::past::stop_if_asked;
use super::schema::Schema;
use super::store::Segment;
use super::{History, Past};
use crate::state::db::Cancel;
use crate::state::error::{Error, Result};
use crate::state::sqlite::RowChange;

/// Is shown each logged change in order.
pub trait Editor {
    /// A base begins, and what was seen before it no longer counts.
    fn start_over(&mut self);

    /// The schema from here on.
    fn use_schema(&mut self, _schema: &Schema) -> Result<()> {
        Ok(())
    }

    /// Writes what takes the change's place to `out`, and returns true; or leaves it, and returns
    /// false. `before` is the database as the unedited log has it just before the change.
    fn edit(
        &mut self,
        before: &Fingerprints,
        change: &RowChange,
        out: &mut Vec<u8>,
    ) -> Result<bool>;
}

/// How many bases, and how many records of the log, were changed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rewritten {
    pub bases: usize,
    pub records: usize,
}

enum Replacement {
    Base(Base, TempPath),
    Segment(Segment, TempPath),
}

/// Writes all new files first, and then names them from the newest to the oldest. If that is cut
/// short, the older files still show a second run which rows are meant.
pub fn rewrite(history: &History, editor: &mut dyn Editor, cancel: &Cancel) -> Result<Rewritten> {
    history.recorder().close_segment();
    let mut past = history.past(cancel)?;
    past.clear_cache();
    let mut bases = past.store.bases().into_iter().peekable();
    let mut work = Work {
        past: &past,
        editor,
        before: Fingerprints::default(),
        files: Vec::new(),
        done: Rewritten::default(),
    };
    for segment in past.store.segments().into_iter().filter(|it| it.first_seq <= past.last_seq()) {
        // The recorder may have begun another before the files were locked.
        if Some(segment.first_seq) == past.position.open_segment {
            history.recorder().close_segment();
        }
        let (mut packer, mut reader, mut is_changed) =
            (past.store.packer()?, segment.reader()?, false);
        while let Some(record) = reader.next_record() {
            while let Some(base) = bases.next_if(|base| base.moment.seq < record.seq) {
                work.base(base)?;
            }
            let rows = work.rows(&record)?;
            is_changed |= rows.is_some();
            packer.write(&Record { event: with_rows(record.event, rows.as_deref()), ..record })?;
        }
        // What lies beyond damage cannot be edited, and so must go.
        if is_changed || (reader.is_damaged() && segment.first_seq < past.last_seq()) {
            work.files.push(Replacement::Segment(segment, packer.finish()?));
        }
    }
    bases.try_for_each(|base| work.base(base))?;
    for file in work.files.into_iter().rev() {
        match file {
            Replacement::Base(base, file) => past.store.put_base(file, &base)?,
            Replacement::Segment(segment, file) => past.store.put_segment(file, &segment)?,
        }
    }
    // A row that was taken out, such as a lock's, may still be in the database.
    history.suspect(Cause::Forgotten);
    Ok(work.done)
}

struct Work<'w> {
    past: &'w Past<'w>,
    editor: &'w mut dyn Editor,
    before: Fingerprints,
    files: Vec<Replacement>,
    done: Rewritten,
}

impl Work<'_> {
    fn base(&mut self, base: Base) -> Result<()> {
        self.editor.start_over();
        self.before = Fingerprints::default();
        let (mut packer, mut is_changed) = (self.past.store.packer()?, false);
        let written = base::write(&mut packer, |add| {
            base.visit(&mut |record| {
                let rows = self.edited(record)?;
                is_changed |= rows.is_some();
                add(with_rows(record.event, rows.as_deref()))
            })
        });
        written.map_err(|error| match base::is_damage(&error) {
            true => Error::Unavailable(format!("{error}; remove it and try again")),
            false => error,
        })?;
        self.done.bases += usize::from(is_changed);
        // Version 1 also has text in its free pages and search indexes.
        if is_changed || base.checksum.is_some() {
            self.files.push(Replacement::Base(base, packer.finish()?));
        }
        Ok(())
    }

    /// The new rows of a record of the log; `None` if it stays as it is.
    fn rows(&mut self, record: &Record) -> Result<Option<Vec<u8>>> {
        let is_reachable = self.past.timeline.generations.iter().any(|it| {
            // Those that came after the files were locked follow on from the last.
            (it.base.moment.seq + 1..=it.end.seq).contains(&record.seq)
                || (record.seq > self.past.last_seq() && it.end.seq == self.past.last_seq())
        });
        if !is_reachable {
            // There is no telling whose a row is, and no use for it either.
            return Ok((!record.changes()?.is_empty()).then(Vec::new));
        }
        let rows = self.edited(record)?;
        self.done.records += usize::from(rows.is_some());
        Ok(rows)
    }

    fn edited(&mut self, record: &Record) -> Result<Option<Vec<u8>>> {
        stop_if_asked(self.past.cancel())?;
        let (mut rows, mut is_changed) = (Vec::new(), false);
        for change in record.changes()? {
            match self.editor.edit(&self.before, &change, &mut rows)? {
                true => is_changed = true,
                false => change.encode(&mut rows),
            }
            self.before.change(&change);
        }
        if matches!(record.event, Event::Schema(_)) {
            self.before.apply(record)?;
            self.editor.use_schema(&self.before.schema)?;
        }
        Ok(is_changed.then_some(rows))
    }
}

fn with_rows<'a>(event: Event<'a>, rows: Option<&'a [u8]>) -> Event<'a> {
    match (event, rows) {
        (Event::Commit(_), Some(rows)) => Event::Commit(rows),
        (Event::Difference(_), Some(rows)) => Event::Difference(rows),
        _ => event,
    }
}
