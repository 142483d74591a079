//! Removing a deleted conversation from `state.db`'s other tables, the history and every snapshot.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::copies::{self, Cleaned};
use super::owned::{OwnedRows, value_of};
use super::source::{Origin, catch_up, with_source};
use crate::hermes::schema::lineage::MessageFacts;
use crate::hermes::schema::ownership::{Extent, Ownership};
use crate::hermes::schema::{MESSAGES, conversation};
use crate::state::db::{Cancel, Progress};
use crate::state::error::{Error, Result};
use crate::state::history::{
    self, Counters, Editor, Fingerprints, Schema, counters, search_indexes,
};
use crate::state::recovery::{Compare, Live, Recovery};
use crate::state::sqlite::{Action, RowChange};

/// A prompt is looked for in other files by its start, if that is long enough to be its own.
/// The least is in bytes, since a few Chinese characters say as much as a line of letters.
const MIN_PHRASE_BYTES: usize = 16;
const MAX_PHRASE_CHARS: usize = 60;
const MAX_PHRASES: usize = 200;

#[derive(Debug, Serialize, Deserialize)]
pub struct Forgettable {
    pub title: String,
    /// The conversation's first session comes first.
    pub sessions: Vec<String>,
}

/// Finds the conversation, and changes nothing. It refuses one that no copy has, and one that is
/// in `state.db`, from where the history would take it again.
pub fn check_forgettable(
    recovery: &Recovery,
    id: &str,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Forgettable> {
    catch_up(recovery);
    let snapshots = copies::databases(recovery).into_iter().rev().map(Origin::Snapshot);
    let mut found = None::<Forgettable>;
    for origin in [Origin::History].into_iter().chain(snapshots) {
        let catalog = match with_source(recovery, &origin, cancel, |it| it.catalog(None, progress))
        {
            // One that cannot be read is named when it cannot be cleaned.
            Err(Error::NotFound(_) | Error::Invalid(_)) => continue,
            other => other?,
        };
        // An older copy may have parts that the history has never seen.
        for id in found.as_ref().map_or(vec![id.into()], |it| it.sessions.clone()) {
            let is_known = found.is_none() || catalog.parts().any(|part| part.id == id);
            let Some(family) = is_known.then(|| catalog.find(&id)).transpose()?.flatten() else {
                continue;
            };
            let found = found
                .get_or_insert(Forgettable { title: family.title().into(), sessions: Vec::new() });
            let new = Vec::from_iter(
                family
                    .parts()
                    .map(|part| part.id.clone())
                    .filter(|it| !found.sessions.contains(it)),
            );
            found.sessions.extend(new);
        }
    }
    require_deleted(recovery, found.as_ref().map_or(&[id.into()], |it| &it.sessions))?;
    found.ok_or_else(|| {
        Error::NotFound(format!(
            "no snapshot or log that could be read has a session {id:?}; check the id"
        ))
    })
}

fn require_deleted(recovery: &Recovery, sessions: &[String]) -> Result<()> {
    let mut live = Vec::new();
    for id in sessions {
        let counts = recovery.db.read(&Cancel::default(), |conn| conversation::counts(conn, id))?;
        live.extend(counts.is_some_and(|counts| counts != (0, 0)).then(|| format!("{id:?}")));
    }
    match &live[..] {
        [] => Ok(()),
        _ => Err(Error::Invalid(format!(
            "session {} of that conversation is still in state.db; delete it first, with `hermes sessions delete`",
            live.join(", ")
        ))),
    }
}

/// `scrub` runs once no row of `state.db` is left, clears what else may hold the conversation, and
/// says how many entries of our logs it removed. It is given how the conversation's prompts began,
/// which is also returned. The copies come last, so that a second run after a kill finds the id.
pub fn forget(
    recovery: &Recovery,
    sessions: &[String],
    scrub: &dyn Fn(&[String]) -> Result<usize>,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<(Cleaned, Vec<String>)> {
    let turn = recovery.catch_up.turn();
    // This only makes more of the log worth keeping.
    let _ = recovery.catch_up.now(&turn, Compare::IfSuspected);
    let _alone = recovery.backups.run_alone(cancel)?;
    require_deleted(recovery, sessions)?;
    progress(Progress::Verifying);
    let mut owned = OwnedRows::new(Ownership::new(sessions, Extent::AllTraces));
    let phrases = read_history(recovery, &mut owned, cancel)?;
    if recovery.db.file().path().exists() {
        // Hermes leaves some rows behind, such as a subagent's task and a turn's result.
        let live = Live::hold(recovery, cancel)?;
        live.with_connection(|conn| {
            conn.execute_batch("BEGIN IMMEDIATE")?;
            conversation::remove(conn, &mut owned.ownership)?;
            search_indexes::drop_strays(conn, &Schema::read(conn)?)?;
            live.commit(conn)
        })?;
    }
    let entries = scrub(&phrases)?;
    let _ = recovery.catch_up.now(&turn, Compare::IfSuspected);
    owned.forget_schema();
    let mut eraser = Eraser(owned);
    let rewritten = history::rewrite(&recovery.history, &mut eraser, &Cancel::default())?;
    let mut done = Cleaned { entries, ..rewritten.into() };
    copies::clean(recovery, &mut done, progress, |conn| {
        Ok(conversation::remove(conn, &mut eraser.0.ownership)? > 0)
    });
    recovery.backups.forget_orphans(|orphan| sessions.iter().any(|id| id == orphan))?;
    let _ = recovery.catch_up.now(&turn, Compare::IfSuspected);
    Ok((done, phrases))
}

/// Returns how the conversation's prompts began. A row can come before the one through which it
/// belongs to the conversation, so the history is read until that teaches `owned` nothing new.
fn read_history(
    recovery: &Recovery,
    owned: &mut OwnedRows,
    cancel: &Cancel,
) -> Result<Vec<String>> {
    let (past, mut phrases) = (recovery.history.past(cancel)?, BTreeSet::new());
    loop {
        let known = owned.ownership.known_ids();
        for generation in &past.timeline.generations {
            let mut schema = Schema::default();
            past.visit_generation(generation, &mut |record| {
                if let Some(new) = record.schema()? {
                    owned.use_schema(&new)?;
                    schema = new;
                }
                for change in record.changes()?.iter().filter(|it| owned.follow(it)) {
                    let table = schema.table(MESSAGES).filter(|_| change.table == MESSAGES);
                    let prompt = table.and_then(|table| {
                        MessageFacts::of(&|column| value_of(table, change, column)).prompt()
                    });
                    phrases.extend(prompt.as_deref().and_then(phrase));
                }
                Ok(())
            })?;
        }
        if owned.ownership.known_ids() == known {
            return Ok(phrases.into_iter().take(MAX_PHRASES).collect());
        }
    }
}

fn phrase(prompt: &str) -> Option<String> {
    let start: String = prompt.lines().next()?.chars().take(MAX_PHRASE_CHARS).collect();
    (start.len() >= MIN_PHRASE_BYTES).then_some(start)
}

/// Turns each change to the conversation's rows into a deletion, so that any mix of old and new
/// files still makes a database.
struct Eraser(OwnedRows);

impl Editor for Eraser {
    fn start_over(&mut self) {
        self.0.rows.clear();
    }

    fn use_schema(&mut self, schema: &Schema) -> Result<()> {
        self.0.use_schema(schema)
    }

    fn edit(
        &mut self,
        before: &Fingerprints,
        change: &RowChange,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        let is_owned = self.0.follow(change);
        // An update of a row that a gap hides may be the conversation's, and cannot be applied anyway.
        let is_stray = change.action == Action::Update
            && !before.hashes(change.table).contains_key(&change.rowid);
        if change.action == Action::Delete || !(is_owned || is_stray) {
            return Ok(false);
        }
        RowChange::delete(change.table, change.rowid).encode(out);
        let Some(table) = before.schema.table(change.table) else { return Ok(true) };
        if table.has_counter
            && before.counters.get(change.table).is_none_or(|last| *last < change.rowid)
        {
            // The id stays used up.
            let raised = Counters::from([(change.table.into(), change.rowid)]);
            counters::encode_changes(&Counters::new(), &raised, out);
        }
        Ok(true)
    }
}
