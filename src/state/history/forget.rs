//! Removing a conversation from every snapshot and log.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::log::{Doubt, Event, MAGIC, Reader, Record};
use super::owned::OwnedRows;
use super::store::{self, Segment};
use super::time::Moment;
use super::timeline::Timeline;
use super::{History, replay};
use crate::hermes::schema::conversation;
use crate::state::db::Cancel;
use crate::state::error::{Error, Result};
use crate::state::recovery::{Progress, RESERVE_BYTES, check_file, space};
use crate::state::sqlite::{FtsIndex, TableKind, Tables, quoted};
use crate::sys::files;
use crate::sys::sync::lock;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Forgotten {
    /// How many snapshots, and how many records of the log, had rows of the session.
    pub snapshots: usize,
    pub records: usize,
    /// What may still hold it, each with the reason.
    pub left: Vec<(String, String)>,
}

impl History {
    /// Refuses a session that is in `state.db`, from where the next snapshot would take it.
    pub fn check_forgettable(&self, id: &str) -> Result<()> {
        match self.db.read(&Cancel::default(), |conn| conversation::counts(conn, id))? {
            None | Some((0, 0)) => Ok(()),
            Some(_) => Err(Error::Invalid(format!(
                "session {id:?} is still in state.db; delete it first, with `hermes sessions delete`"
            ))),
        }
    }

    pub fn forget(&self, id: &str, progress: &dyn Fn(Progress)) -> Result<Forgotten> {
        self.check_forgettable(id)?;
        // This only makes more of the log worth keeping.
        let _ = self.catch_up_now();
        let _keeping = lock(&self.keeping);
        let _alone = self.backups.run_alone(&Cancel::default())?;
        let (mut done, others) = (Forgotten::default(), self.other_copies()?);
        progress(Progress::Verifying);
        self.forget_in_history(id, &mut done)?;
        for (index, path) in (0..).zip(&others) {
            progress(Progress::Copying { done: index, total: others.len() as u64 });
            match self.forget_in_copy(id, path) {
                Ok(had_rows) => done.snapshots += usize::from(had_rows),
                Err(error) => done.left.push((path.display().to_string(), error.to_string())),
            }
        }
        Ok(done)
    }

    /// All in `backups/` but the history.
    fn other_copies(&self) -> Result<Vec<PathBuf>> {
        let folder = self.db.home().backups_dir();
        self.store.create()?;
        let list = || fs::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect();
        let mut paths: Vec<PathBuf> = Result::map_err(list(), Error::io("list", &folder))?;
        paths.retain(|path| path != self.store.path());
        paths.sort();
        Ok(paths)
    }

    fn forget_in_copy(&self, id: &str, path: &Path) -> Result<bool> {
        let is_snapshot = path.is_file() && path.extension().is_some_and(|it| it == "db");
        if !is_snapshot || files::with_suffix(path, "-wal").exists() {
            return Err(Error::Invalid("it is not a snapshot that can be edited".into()));
        }
        let (clean, had_rows) = self.without(id, path)?;
        replace(clean, path).map(|()| had_rows)
    }

    fn forget_in_history(&self, id: &str, done: &mut Forgotten) -> Result<()> {
        let _files = lock(&self.files);
        let last_seq = self.with_recorder(|recorder| {
            recorder.close_segment();
            recorder.last_seq()
        });
        let timeline = Timeline::read(&self.store, &self.store.bases(), last_seq)?;
        let (mut bases, mut segments, mut rows) = (Vec::new(), Vec::new(), None);
        for base in timeline.generations.iter().map(|generation| &generation.base) {
            if !base.is_sound() {
                let path = base.path.display();
                return Err(Error::Unavailable(format!(
                    "{path} is damaged; remove it and try again"
                )));
            }
            let (clean, had_rows) = self.without(id, &base.path)?;
            let moment = Moment { seq: base.seq, at: base.at };
            bases.push((base, self.describe(&clean, moment, &Cancel::default())?, clean));
            done.snapshots += usize::from(had_rows);
        }
        for segment in self.store.segments().into_iter().filter(|it| it.first_seq <= last_seq) {
            if let Some((base, ..)) = bases.iter().find(|(base, ..)| base.seq == segment.first_seq)
            {
                rows = Some(OwnedRows::in_snapshot(&base.path, id)?);
            }
            let clean = self.segment_without(&segment, rows.as_mut(), &timeline, done)?;
            segments.extend(clean.map(|clean| (clean, segment.path)));
        }
        // Newest first and snapshots last: if this is cut short, a second run still finds the rest.
        segments.into_iter().rev().try_for_each(|(clean, path)| replace(clean, &path))?;
        for (old, new, clean) in bases {
            if self.store.add_base(clean, &new)? != old.path {
                fs::remove_file(&old.path).map_err(Error::io("remove", &old.path))?;
            }
        }
        // The log now lacks the ids that the session used up, and perhaps a row such as its lock.
        self.with_recorder(|recorder| recorder.doubt(Doubt::Forgotten));
        Ok(())
    }

    /// A segment without the session's changes; `None` if it would be the same.
    fn segment_without(
        &self,
        segment: &Segment,
        mut rows: Option<&mut OwnedRows>,
        timeline: &Timeline,
        done: &mut Forgotten,
    ) -> Result<Option<TempPath>> {
        let (old, mut new, mut seed) = (segment.read()?, MAGIC.to_vec(), segment.first_seq);
        for record in Reader::new(&old, segment.first_seq) {
            let mut kept = Vec::new();
            // In a gap there is no telling whose a row is, and no use for it either.
            if let Some(rows) = rows.as_mut()
                && timeline.holding(Moment { seq: record.seq, at: record.at }).is_some()
            {
                let (owned, others): (Vec<_>, Vec<_>) =
                    replay::changes(&record)?.into_iter().partition(|change| rows.follow(change));
                others.iter().for_each(|change| change.encode(&mut kept));
                done.records += usize::from(!owned.is_empty());
            }
            let event = match record.event {
                Event::Commit(_) if kept.is_empty() => Event::Mark,
                Event::Commit(_) => Event::Commit(&kept),
                other => other,
            };
            seed = Record { event, ..record }.encode(seed, &mut new);
        }
        if new == old || old.is_empty() {
            return Ok(None);
        }
        let file = self.store.partial()?;
        fs::write(&file, new).map_err(Error::io("write", &file))?;
        sync(&file).map(|()| Some(file))
    }

    /// A copy of a snapshot without the session, and whether it had rows there. Even if it had
    /// none, its text may be in free pages and in the search indexes.
    fn without(&self, id: &str, snapshot: &Path) -> Result<(TempPath, bool)> {
        let (scratch, clean) = (self.store.partial()?, self.store.partial()?);
        space::require("forgetting", &scratch, 2 * store::size(snapshot) + RESERVE_BYTES)?;
        fs::copy(snapshot, &scratch).map_err(Error::io("copy", snapshot))?;
        let conn = self.open_scratch(&scratch, &Cancel::default())?;
        let tables = Tables::read(&conn)?;
        let tables = tables.iter().filter(|(_, kind)| *kind == TableKind::Rows);
        let had_rows = conversation::remove(&conn, id, tables.map(|(name, _)| name))? > 0;
        for index in FtsIndex::all(&conn)? {
            let name = quoted(index.name());
            conn.execute(&format!("INSERT INTO {name}({name}) VALUES('optimize')"), [])?;
        }
        // Unlike a plain VACUUM, this keeps every rowid, by which the log knows the rows.
        let target = clean.as_os_str().as_encoded_bytes();
        conn.execute("VACUUM INTO CAST(? AS TEXT)", [target])?;
        if let Some(problem) = check_file(&self.db, &clean, &Cancel::default())?.first() {
            return Err(Error::Unavailable(format!(
                "{} is damaged ({problem})",
                snapshot.display()
            )));
        }
        sync(&clean).map(|()| (clean, had_rows))
    }
}

fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).map_err(Error::io("write", path))
}

fn replace(new: TempPath, path: &Path) -> Result<()> {
    new.persist(path).map_err(|failed| Error::io("replace", path)(failed.error))?;
    path.parent().map_or(Ok(()), sync)
}
