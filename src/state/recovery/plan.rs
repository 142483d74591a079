//! Choosing the moment to restore, and saying what that would change.

use serde::{Deserialize, Serialize};

use super::{Compare, Gap, Recovery};
use crate::hermes::schema::conversation::SESSIONS;
use crate::hermes::schema::{self, MESSAGES};
use crate::state::db::Cancel;
use crate::state::error::{Error, Result};
use crate::state::history::{History, Moment, Past, time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub sessions: i64,
    pub messages: i64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.sessions += more.sessions;
        self.messages += more.messages;
    }
}

/// What a restore from the history would do.
#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    pub moment: Moment,
    /// Set if the database may have changed, unseen, before the time that is wanted.
    pub gap: Option<Gap>,
    /// `None` if `state.db` is missing or unreadable.
    pub present: Option<Counts>,
    pub after: Counts,
}

/// For the whole database at the time `at`, or at the last commit. `None` if there is no history.
pub fn plan(recovery: &Recovery, at: Option<i64>) -> Result<Option<Plan>> {
    let Recovery { db, history, catch_up, .. } = recovery;
    // A database that cannot be read is a common reason to be here.
    let _ = catch_up.now(&catch_up.turn(), Compare::IfSuspected);
    let present = db.read(&Cancel::default(), |conn| schema::totals(conn)).ok().flatten();
    let present = present.map(|(sessions, messages, _)| Counts { sessions, messages });
    let mut past = history.past(&Cancel::default())?;
    let Some(moment) = moment_at(&past, at)? else { return Ok(None) };
    let then = past.fingerprints(moment.seq)?;
    let count = |table| then.hashes(table).len() as i64;
    let after = Counts { sessions: count(SESSIONS), messages: count(MESSAGES) };
    past.keep(then);
    Ok(Some(Plan { moment, gap: gap_at(history, &past, moment, at), present, after }))
}

/// The moment that the time `at` means, or the last. `None` if there is no history.
pub fn moment_at(past: &Past, at: Option<i64>) -> Result<Option<Moment>> {
    let Some((oldest, at)) = past.timeline.moments().next().zip(at) else {
        return Ok(past.timeline.moments().next_back());
    };
    past.timeline.at_or_before(at, time::now()).map(Some).ok_or_else(|| {
        Error::NotFound(format!(
            "the history starts at {}; `hermes-sidecar backup list` may have an older snapshot",
            time::text(oldest.at)
        ))
    })
}

/// Why `moment` may lack a change from before the time `at`, if it may.
fn gap_at(history: &History, past: &Past, moment: Moment, at: Option<i64>) -> Option<Gap> {
    let until = at.unwrap_or(i64::MAX);
    past.timeline.gap_at(moment, until).map(Gap::from).or_else(|| {
        let end = past.timeline.newest().ok()?.end;
        let is_last = past.timeline.moments().next_back() == Some(moment) && end.at < until;
        let cause = "the history is turned off".into();
        (is_last && !history.is_on()).then(|| Gap { from: time::text(end.at), to: None, cause })
    })
}
