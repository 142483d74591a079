//! Choosing the moment to restore, and saying what that would change.

use serde::{Deserialize, Serialize};

use super::log::Doubt;
use super::owned::OwnedRows;
use super::report::Gap;
use super::time::{self, Moment};
use super::timeline::Timeline;
use super::{History, replay};
use crate::hermes::schema::conversation::{self, SESSIONS};
use crate::hermes::schema::{self, MESSAGES};
use crate::state::db::Cancel;
use crate::state::error::{Error, Result};
use crate::state::sqlite::{self, Access, Action};
use crate::sys::sync::lock;

/// What the user asks to have back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Wanted {
    /// In microseconds since 1970; `None` for the latest.
    pub at: Option<i64>,
    /// `None` for the whole database.
    pub session: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub sessions: i64,
    pub messages: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    pub wanted: Wanted,
    pub moment: Moment,
    /// Set if the database may have changed, unseen, before the time that is wanted.
    pub gap: Option<Gap>,
    /// Of the database or of the one session. `None` if `state.db` is missing or unreadable.
    pub present: Option<Counts>,
    pub after: Counts,
}

impl History {
    /// `None` if there is no history.
    pub fn plan(&self, wanted: Wanted) -> Result<Option<Plan>> {
        if self.is_on() && self.db.file().path().exists() {
            // A database that cannot be looked at is a common reason to be here.
            let _ = self.look();
        }
        let present = self.db.read(&Cancel::default(), |conn| match &wanted.session {
            Some(id) => conversation::counts(conn, id),
            None => schema::totals(conn).map(|(sessions, messages, _)| (sessions, messages)),
        });
        let present =
            present.ok().flatten().map(|(sessions, messages)| Counts { sessions, messages });

        let _files = lock(&self.files);
        let timeline = self.timeline()?;
        let Some(oldest) = timeline.generations.first() else { return Ok(None) };
        let until = wanted.at.unwrap_or(i64::MAX);
        let (index, latest) = timeline.at_or_before(until).ok_or_else(|| {
            let start = time::text(oldest.base.at);
            Error::NotFound(format!(
                "the history starts at {start}; `hermes-sidecar backup list` may have an older snapshot"
            ))
        })?;
        let (moment, after) = match &wanted.session {
            None => (latest, self.totals_at(&timeline, latest)?),
            Some(id) if wanted.at.is_some() => {
                let found = self.last_held(&timeline, latest, id)?.filter(|(at, _)| *at == latest);
                found.ok_or_else(|| {
                    let at = time::text(until);
                    Error::NotFound(format!("there was no session {id:?} at {at}"))
                })?
            }
            Some(id) if present.is_some_and(|counts| counts.sessions > 0) => {
                return Err(Error::Invalid(format!(
                    "session {id:?} is in state.db; add --at for an earlier state of it"
                )));
            }
            Some(id) => self.last_held_anywhere(&timeline, id)?,
        };
        let index = timeline.holding(moment).unwrap_or(index);
        let gap = self.gap_before(&timeline, index, moment, until);
        Ok(Some(Plan { wanted, moment, gap, present, after }))
    }

    fn gap_before(
        &self,
        timeline: &Timeline,
        index: usize,
        moment: Moment,
        until: i64,
    ) -> Option<Gap> {
        let (generation, next) =
            (&timeline.generations[index], timeline.generations.get(index + 1));
        let is_last = moment == generation.last_commit();
        let (from, cause) = match (generation.stop, generation.unconfirmed_after) {
            (Some(stop), _) if is_last => (generation.end, stop.cause()),
            (_, Some(from)) => (from, Doubt::FileChanged.cause()),
            _ if is_last && next.is_none() && !self.is_on() => {
                (generation.end, "the history is turned off")
            }
            _ => return None,
        };
        let to = next.map(|next| time::text(next.base.at));
        (from.at < until).then(|| Gap { from: time::text(from.at), to, cause: cause.into() })
    }

    fn totals_at(&self, timeline: &Timeline, moment: Moment) -> Result<Counts> {
        let base = self.base_for(timeline, moment)?;
        // A database that is not Hermes's, or not yet, has none.
        let totals = schema::totals(&sqlite::open(&base.path, Access::ReadOnly)?);
        let (sessions, messages, _) = totals.unwrap_or_default();
        let mut counts = Counts { sessions, messages };
        self.store.visit(base.seq, moment.seq, |record| {
            for change in replay::changes(&record)? {
                let added = match change.action {
                    Action::Insert => 1,
                    Action::Update => 0,
                    Action::Delete => -1,
                };
                counts.sessions += if change.table == SESSIONS { added } else { 0 };
                counts.messages += if change.table == MESSAGES { added } else { 0 };
            }
            Ok(())
        })?;
        Ok(counts)
    }

    fn last_held_anywhere(&self, timeline: &Timeline, id: &str) -> Result<(Moment, Counts)> {
        let mut generations = timeline.generations.iter().rev();
        let found =
            generations.find_map(|it| self.last_held(timeline, it.last_commit(), id).transpose());
        found.unwrap_or_else(|| Err(Error::NotFound(format!("the history has no session {id:?}"))))
    }

    /// The last moment at which the session existed, from the snapshot before `end` up to `end`.
    fn last_held(
        &self,
        timeline: &Timeline,
        end: Moment,
        id: &str,
    ) -> Result<Option<(Moment, Counts)>> {
        let base = self.base_for(timeline, end)?;
        let mut rows = OwnedRows::in_snapshot(&base.path, id)?;
        let held = |rows: &OwnedRows, moment| {
            let counts = Counts { sessions: rows.count(SESSIONS), messages: rows.count(MESSAGES) };
            (counts.sessions > 0).then_some((moment, counts))
        };
        let mut last = held(&rows, Moment { seq: base.seq, at: base.at });
        self.store.visit(base.seq, end.seq, |record| {
            let changes = replay::changes(&record)?;
            changes.iter().for_each(|change| _ = rows.follow(change));
            if !changes.is_empty() || record.seq == end.seq {
                last = held(&rows, Moment { seq: record.seq, at: record.at }).or(last);
            }
            Ok(())
        })?;
        Ok(last)
    }
}
