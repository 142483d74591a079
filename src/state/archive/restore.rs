//! Bringing one conversation back, whole and linked.

use serde::{Deserialize, Serialize};

use super::catalog::Family;
use super::source::{Origin, Source, catch_up, with_source};
use crate::hermes::schema::runtime::Runtime;
use crate::hermes::schema::{conversation, resuming};
use crate::state::db::{Cancel, Progress};
use crate::state::error::{Error, Result};
use crate::state::history::{Moment, time};
use crate::state::recovery::{self, Compare, Counts, Gap, Live, Recovery};

/// Sessions, by the moment that each is taken from. The oldest moment comes first.
pub type Parts = Vec<(Moment, Vec<String>)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionPlan {
    pub origin: Origin,
    /// That of the conversation's first session.
    pub id: String,
    pub title: String,
    pub parts: Parts,
    /// Each session whose link to its parent may need putting right, with the parent that it last had.
    pub links: Vec<(String, Option<String>)>,
    /// The sessions that Hermes does not delete along with another.
    pub main: Vec<String>,
    /// Of the whole conversation.
    pub present: Counts,
    pub after: Counts,
    pub gap: Option<Gap>,
    /// The caller's to set: it is pinned if Hermes would prune it again within a day.
    pub pruned_after_days: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RestoredSession {
    pub undo: Undo,
    /// The sessions that continued it after a compression which is now undone.
    pub split_off: Vec<String>,
    pub is_pinned: bool,
}

/// How the restore of a conversation can be undone.
#[derive(Debug, Serialize, Deserialize)]
pub enum Undo {
    /// By restoring it as it was at this time.
    At(String),
    /// By deleting what came back.
    Delete,
}

/// The parts that existed at the time `at`. Without a time, those that are gone, as each last was,
/// and if `with_live` the others as they are.
pub fn parts_at(
    source: &Source,
    family: &Family,
    at: Option<i64>,
    with_live: bool,
) -> Result<Parts> {
    let moment = source.past().map(|past| recovery::moment_at(past, at)).transpose()?;
    let (moment, mut parts) = (moment.flatten().unwrap_or_default(), Parts::new());
    for part in family.parts() {
        let taken_from = match at {
            Some(_) => part.existed_at(moment).then_some(moment),
            None => part.deleted_after().or(with_live.then_some(moment)),
        };
        match (taken_from, parts.iter_mut().find(|(other, _)| Some(*other) == taken_from)) {
            (_, Some((_, sessions))) => sessions.push(part.id.clone()),
            (moment, None) => parts.extend(moment.map(|moment| (moment, vec![part.id.clone()]))),
        }
    }
    parts.sort_by_key(|(moment, _)| moment.seq);
    match (at, parts.is_empty()) {
        (Some(at), true) => Err(Error::NotFound(format!(
            "there was no session {:?} at {}",
            family.id(),
            time::text(at)
        ))),
        _ => Ok(parts),
    }
}

/// For the conversation that has a session whose id is, or starts with, `id`.
pub fn plan(
    recovery: &Recovery,
    origin: Origin,
    (id, at): (&str, Option<i64>),
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<SessionPlan> {
    catch_up(recovery);
    let is_own_history = matches!(origin, Origin::History);
    let (mut plan, all) = with_source(recovery, &origin, cancel, |source| {
        let catalog = source.catalog(None, progress)?;
        let family = catalog.require(id)?;
        let (parts, mut after) =
            (parts_at(source, &family, at, !is_own_history)?, Counts::default());
        for (moment, sessions) in &parts {
            after += counts(source.rows(*moment, sessions)?.as_ref(), sessions)?;
        }
        let is_restored =
            |id: &str| parts.iter().any(|(_, sessions)| sessions.iter().any(|it| it == id));
        let linked = catalog.parts().filter(|it| {
            is_restored(&it.id) || it.facts.parent.as_deref().is_some_and(is_restored)
        });
        let links = linked.map(|part| (part.id.clone(), part.facts.parent.clone())).collect();
        let main =
            family.main.iter().map(|part| part.id.clone()).filter(|id| is_restored(id)).collect();
        let gap = source.past().filter(|_| at.is_some()).zip(parts.first());
        let gap =
            gap.and_then(|(past, (moment, _))| past.timeline.gap_at(*moment, at?)).map(Gap::from);
        let all =
            Vec::from_iter(family.parts().map(|part| (part.id.clone(), is_restored(&part.id))));
        let (origin, id, title) = (origin.clone(), family.id().into(), family.title().into());
        Ok((
            SessionPlan {
                origin,
                id,
                title,
                parts,
                links,
                main,
                present: Counts::default(),
                after,
                gap,
                pruned_after_days: None,
            },
            all,
        ))
    })?;
    if plan.parts.is_empty() {
        let advice =
            "add --at for an earlier state of it, which `hermes-sidecar history show` lists";
        return Err(Error::Invalid(format!("session {id:?} is in state.db; {advice}")));
    }
    recovery.db.require_file()?;
    for (session, is_restored) in all {
        let now = recovery.db.read(cancel, |conn| counts(conn, &[session]))?.unwrap_or_default();
        plan.present += now;
        plan.after += if is_restored { Counts::default() } else { now };
    }
    Ok(plan)
}

fn counts(conn: &rusqlite::Connection, sessions: &[String]) -> Result<Counts> {
    let mut sum = Counts::default();
    for session in sessions {
        let (sessions, messages) = conversation::counts(conn, session)?;
        sum += Counts { sessions, messages };
    }
    Ok(sum)
}

/// Copies the conversation in one transaction, which is logged like any other.
pub fn restore(
    recovery: &Recovery,
    plan: &SessionPlan,
    cancel: &Cancel,
) -> Result<RestoredSession> {
    recovery.db.require_file()?;
    let turn = recovery.catch_up.turn();
    // What stands in the way of this matters only if something is replaced, and shows below.
    let _ = recovery.catch_up.now(&turn, Compare::IfSuspected);
    let sources = with_source(recovery, &plan.origin, cancel, |source| {
        plan.parts
            .iter()
            .map(|(moment, sessions)| source.rows(*moment, sessions))
            .collect::<Result<Vec<_>>>()
    })?;
    let live = Live::hold(recovery, cancel)?;
    live.with_connection(|conn| {
        let before = live.reader(conn)?;
        conn.execute_batch("BEGIN IMMEDIATE")?;
        let sessions = Vec::from_iter(plan.parts.iter().flat_map(|(_, sessions)| sessions.clone()));
        let undo = match counts(conn, &sessions)? == Counts::default() {
            true => Undo::Delete,
            false => Undo::At(live.log_present(&turn, &before).map_err(|error| {
                Error::Unavailable(format!(
                    "the history lacks the session's present state ({error}), so this could not \
                     be undone. Nothing was changed"
                ))
            })?),
        };
        drop(before);
        let runtime = Runtime::read(conn)?;
        let continuations = resuming::continuations(conn, &sessions)?;
        // The newest part comes first, since it has the best claim to the title.
        for ((_, sessions), source) in plan.parts.iter().zip(&sources).rev() {
            conversation::carry(source, conn, sessions)?;
        }
        plan.links
            .iter()
            .try_for_each(|(id, parent)| conversation::link(conn, id, parent.as_deref()))?;
        let split_off = resuming::split_off(conn, continuations)?;
        let cutoff = |days: f64| (time::now() as f64 - (days - 1.0) * time::DAY as f64) / 1e6;
        let pin = |days| resuming::pin_if_old(conn, &sessions, cutoff(days));
        let is_pinned = plan.pruned_after_days.map_or(Ok(false), pin)?;
        runtime.carry_into(conn)?;
        live.commit(conn).map(|()| RestoredSession { undo, split_off, is_pinned })
    })
}
