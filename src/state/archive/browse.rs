//! Listing, searching and reading conversations.

use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::catalog::Family;
use super::census::{Happening, Occasion};
use super::restore::parts_at;
use super::source::{Origin, catch_up, with_source};
use crate::hermes::clock;
use crate::hermes::schema::reading::{self, Said};
use crate::state::db::{Cancel, Progress};
use crate::state::error::{Error, Result};
use crate::state::history::time;
use crate::state::recovery::Recovery;
use crate::sys::mask::spellings;

const MAX_SEARCH_BYTES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Live,
    /// It is there, but has lost messages or parts.
    Rewritten,
    Deleted,
}

/// Times are RFC 3339 in UTC.
#[derive(Debug, Serialize, Deserialize)]
pub struct Conversation {
    /// That of its first session.
    pub id: String,
    pub title: String,
    pub source: String,
    pub started_at: Option<String>,
    pub last_message_at: Option<String>,
    /// In all its sessions.
    pub messages: u32,
    pub sessions: Vec<String>,
    pub state: Standing,
    /// When it was rewritten or deleted.
    pub changed_at: Option<String>,
    /// What `restore --at` needs to bring back what was lost, unless it needs no time.
    pub restore_at: Option<String>,
    /// For a search: the text around a hit, and whether the conversation still has that.
    pub excerpt: Option<String>,
    pub is_hit_current: Option<bool>,
}

/// A conversation with its messages.
#[derive(Debug, Serialize, Deserialize)]
pub struct Shown {
    #[serde(flatten)]
    pub conversation: Conversation,
    pub parts: Vec<ShownPart>,
    pub events: Vec<Event>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ShownPart {
    pub session: String,
    pub is_subagent: bool,
    pub messages: Vec<Said>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Event {
    pub what: Happening,
    pub at: String,
    /// The time by which `--at` gives the conversation as it was just before.
    pub before: String,
}

/// Newest first. With `text`, those that hold it in any letter case, now or in the past.
pub fn list(
    recovery: &Recovery,
    text: Option<&str>,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Vec<Conversation>> {
    let needle = text.map(needle).transpose()?;
    catch_up(recovery);
    let catalog = with_source(recovery, &Origin::History, cancel, |it| {
        it.catalog(needle.as_ref(), progress)
    })?;
    let mut families = catalog.families();
    // Hermes deletes a session in which nothing was said.
    families
        .retain(|family| family.parts().any(|part| part.exists || part.last_message_at.is_some()));
    let mut all = Vec::from_iter(families.iter().map(|it| (last_activity(it), describe(it))));
    all.retain(|(_, conversation)| needle.is_none() || conversation.excerpt.is_some());
    all.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    Ok(all.into_iter().map(|(_, conversation)| conversation).collect())
}

/// Hermes stores a call's arguments and many results as JSON, in which the text is spelt otherwise.
fn needle(text: &str) -> Result<Regex> {
    if text.trim().is_empty() || text.len() > MAX_SEARCH_BYTES {
        return Err(Error::Invalid(format!(
            "the text to look for must have 1 to {MAX_SEARCH_BYTES} bytes"
        )));
    }
    let any_spelling = |letter: char| {
        let cases =
            [letter.into(), letter.to_lowercase().collect(), letter.to_uppercase().collect()];
        let mut all = Vec::from_iter(cases.iter().flat_map(|it: &String| spellings(it)));
        all.retain(|spelling| !cases.contains(spelling));
        all.push(letter.into());
        format!("(?:{})", Vec::from_iter(all.iter().map(|it| regex::escape(it))).join("|"))
    };
    let pattern: String = text.chars().map(any_spelling).collect();
    RegexBuilder::new(&pattern)
        .case_insensitive(true)
        .build()
        .map_err(|it| Error::Invalid(it.to_string()))
}

fn last_activity(family: &Family) -> f64 {
    let times = family.parts().map(|part| part.last_message_at.unwrap_or(part.facts.started_at));
    times.fold(0.0, f64::max)
}

/// Oldest first, and one for each moment.
fn occasions(family: &Family) -> Vec<Occasion> {
    let mut all = Vec::from_iter(family.parts().flat_map(|part| part.occasions.iter().copied()));
    all.sort_by_key(|it| (it.after.seq, std::cmp::Reverse(it.what)));
    all.dedup_by_key(|it| it.after.seq);
    all
}

fn describe(family: &Family) -> Conversation {
    let occasions = occasions(family);
    let last = |what| occasions.iter().rfind(|it| it.what == what);
    let (state, change) = match last(Happening::Rewritten) {
        _ if family.main.iter().all(|part| !part.exists) => {
            (Standing::Deleted, last(Happening::Deleted))
        }
        _ if family.parts().any(|part| !part.exists) => {
            (Standing::Rewritten, last(Happening::Deleted))
        }
        Some(rewrite) => (Standing::Rewritten, Some(rewrite)),
        None => (Standing::Live, None),
    };
    let hits = family.parts().filter_map(|part| Some((part, part.hit.as_ref()?)));
    let hit = hits.max_by_key(|(_, hit)| hit.until.map_or(u64::MAX, |moment| moment.seq));
    let restore_at = match hit.and_then(|(part, hit)| Some((part, hit.until?))) {
        Some((part, until)) => Some(until).filter(|_| part.deleted_after() != Some(until)),
        None => change.filter(|it| it.what == Happening::Rewritten).map(|it| it.before),
    };
    let in_title = family.parts().filter_map(|part| part.title_hit.clone()).last();
    let excerpt = hit.map(|(_, hit)| hit.excerpt.clone()).or(in_title);
    let first = &family.main[0].facts;
    Conversation {
        id: family.id().into(),
        title: family.title().into(),
        source: first.source.clone(),
        started_at: clock::text(first.started_at),
        last_message_at: clock::text(last_activity(family)),
        messages: family.parts().map(|part| part.messages).sum(),
        sessions: family.parts().map(|part| part.id.clone()).collect(),
        state,
        changed_at: change.map(|it| time::text(it.after.at)),
        restore_at: restore_at.map(|moment| time::text(moment.at)),
        is_hit_current: excerpt
            .as_ref()
            .map(|_| hit.map_or(state != Standing::Deleted, |(_, hit)| hit.until.is_none())),
        excerpt,
    }
}

/// As it was at the time `at`, or else each part as it last was.
pub fn show(
    recovery: &Recovery,
    id: &str,
    at: Option<i64>,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Shown> {
    catch_up(recovery);
    with_source(recovery, &Origin::History, cancel, |source| {
        let catalog = source.catalog(None, progress)?;
        let (family, mut parts) = (catalog.require(id)?, Vec::new());
        for (moment, sessions) in parts_at(source, &family, at, true)? {
            let rows = source.rows(moment, &sessions)?;
            for session in sessions {
                let is_subagent = family.subagents.iter().any(|part| part.id == session);
                parts.push(ShownPart {
                    messages: reading::messages(&rows, &session)?,
                    session,
                    is_subagent,
                });
            }
        }
        parts.sort_by_key(|shown| family.parts().position(|part| part.id == shown.session));
        // A compression copies the messages that it keeps.
        let mut seen = std::collections::HashSet::new();
        for part in parts.iter_mut().filter(|part| !part.is_subagent) {
            part.messages.retain(|it| {
                seen.insert((
                    it.at.map(f64::to_bits),
                    it.role.clone(),
                    it.text.clone(),
                    it.calls.clone(),
                ))
            });
        }
        let event = |it: Occasion| Event {
            what: it.what,
            at: time::text(it.after.at),
            before: time::text(it.before.at),
        };
        let events = occasions(&family).into_iter().map(event).collect();
        Ok(Shown { conversation: describe(&family), parts, events })
    })
}
