//! Where conversations are read from: a history or a snapshot.

use std::ops::Deref;
use std::path::PathBuf;

use regex::bytes::Regex;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::census::Census;
use super::owned::OwnedRows;
use crate::hermes::home::Home;
use crate::hermes::schema::MESSAGES;
use crate::hermes::schema::ownership::{Extent, Ownership};
use crate::state::db::{Cancel, Database, Progress};
use crate::state::error::{Error, Result};
use crate::state::history::{self, Fingerprints, History, Moment, Past};
use crate::state::recovery::{Compare, Recovery};
use crate::state::sqlite::{self, Access};

/// Progress is reported once in this many records.
const RECORDS_PER_STEP: u64 = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Origin {
    History,
    /// The home that a copy of a history was fetched into.
    CopiedHistory(PathBuf),
    Snapshot(PathBuf),
}

pub enum Source<'h> {
    History(Box<Past<'h>>),
    Snapshot(PathBuf),
}

/// Runs `work` with the history's files locked, so it must leave `state.db` alone.
pub fn with_source<T>(
    recovery: &Recovery,
    origin: &Origin,
    cancel: &Cancel,
    work: impl FnOnce(&Source) -> Result<T>,
) -> Result<T> {
    let copied;
    let history = match origin {
        Origin::Snapshot(path) => return work(&Source::Snapshot(path.clone())),
        Origin::CopiedHistory(home) => {
            copied = History::new(Database::new(Home::at(home)));
            &copied
        }
        Origin::History => &recovery.history,
    };
    let past = history.past(cancel)?;
    if past.timeline.newest().is_err() {
        return Err(Error::NotFound(
            "there is no history; `hermes-sidecar backup list` shows the snapshots".into(),
        ));
    }
    work(&Source::History(Box::new(past)))
}

/// Has the history take in what another program has written. If it cannot, it is read as it is.
pub fn catch_up(recovery: &Recovery) {
    let _ = recovery.catch_up.now(&recovery.catch_up.turn(), Compare::IfSuspected);
}

impl Source<'_> {
    pub fn past(&self) -> Option<&Past<'_>> {
        if let Self::History(past) = self { Some(past) } else { None }
    }

    /// Reads all of it once. With `needle`, it notes which sessions have that text.
    pub fn catalog(&self, needle: Option<&Regex>, progress: &dyn Fn(Progress)) -> Result<Catalog> {
        let mut census = Census::new(needle);
        match self {
            Self::History(past) => read_history(past, &mut census, progress)?,
            Self::Snapshot(path) => {
                let conn = sqlite::open(path, Access::ReadOnly);
                let read = conn
                    .and_then(|conn| history::visit_database(&conn, &mut |it| census.apply(it)));
                read.map_err(|error| {
                    Error::Invalid(format!("cannot read {}: {error}", path.display()))
                })?;
                census.reach(Moment::default());
            }
        }
        Ok(census.into())
    }

    /// A database that has at least the rows of these sessions, as they were at `moment`.
    pub fn rows(
        &self,
        moment: Moment,
        sessions: &[String],
    ) -> Result<Box<dyn Deref<Target = Connection>>> {
        let past = match self {
            Self::History(past) => past,
            Self::Snapshot(path) => {
                return Ok(Box::new(Box::new(sqlite::open(path, Access::ReadOnly)?)));
            }
        };
        let (mut then, mut owned) =
            (Fingerprints::default(), OwnedRows::new(Ownership::new(sessions, Extent::Content)));
        past.visit(moment.seq, &mut |record| {
            then.apply(record)?;
            record.schema()?.map(|schema| owned.use_schema(&schema)).transpose()?;
            record
                .changes()?
                .iter()
                .filter(|it| it.table == MESSAGES)
                .for_each(|it| _ = owned.follow(it));
            Ok(())
        })?;
        // The other tables are small beside that of messages, and SQL then picks from them.
        let mut rows = owned.rows;
        for (table, kept) in then.tables.iter().filter(|(table, _)| *table != MESSAGES) {
            rows.insert(table.clone(), kept.hashes.keys().copied().collect());
        }
        Ok(Box::new(past.extract(&then, &rows)?))
    }
}

fn read_history(past: &Past, census: &mut Census, progress: &dyn Fn(Progress)) -> Result<()> {
    let (mut moments, mut follows_on) = (past.timeline.moments().peekable(), false);
    let first = moments.peek().map_or(0, |moment| moment.seq);
    for generation in &past.timeline.generations {
        let base = generation.base.moment;
        if !follows_on {
            census.start_over();
            past.visit(base.seq, &mut |record| census.apply(record))?;
            census.reach(base);
        }
        past.visit_log(base.seq, generation.end.seq, &mut |record| {
            census.apply(record)?;
            while moments.next_if(|moment| moment.seq < record.seq).is_some() {}
            moments
                .next_if(|moment| moment.seq == record.seq)
                .into_iter()
                .for_each(|it| census.reach(it));
            if record.seq % RECORDS_PER_STEP == 0 {
                progress(Progress::Replaying {
                    done: record.seq - first,
                    total: past.last_seq() - first,
                });
            }
            Ok(())
        })?;
        follows_on = generation.is_unbroken;
    }
    Ok(())
}
