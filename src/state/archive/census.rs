//! Following every session through the records, and noting what happens to each.

use std::collections::{BTreeSet, HashMap, HashSet};

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::owned::value_of;
use crate::hermes::schema::MESSAGES;
use crate::hermes::schema::conversation::SESSIONS;
use crate::hermes::schema::lineage::{self, Columns, MessageFacts, SessionFacts, TEXT_COLUMNS};
use crate::state::error::Result;
use crate::state::history::{Moment, Record, Schema};
use crate::state::sqlite::{Action, RowChange};

/// How much of a text is shown on each side of a hit, and of a prompt that stands in for a title.
const EXCERPT_BYTES: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Happening {
    Compressed,
    /// Messages were removed, changed or rewound.
    Rewritten,
    Deleted,
    Restored,
}

#[derive(Clone, Copy, Debug)]
pub struct Occasion {
    pub what: Happening,
    /// The last moment before it, and the first after.
    pub before: Moment,
    pub after: Moment,
}

/// One of Hermes's sessions, over the whole history.
#[derive(Debug, Default)]
pub struct Part {
    pub id: String,
    pub facts: SessionFacts,
    pub first_prompt: Option<String>,
    pub last_message_at: Option<f64>,
    /// The first moment at which it existed.
    pub since: Option<Moment>,
    pub exists: bool,
    /// As of the last moment at which it existed, with those that a compression hid.
    pub messages: u32,
    pub occasions: Vec<Occasion>,
    pub hit: Option<Hit>,
    /// The last of its titles that has the text that is looked for.
    pub title_hit: Option<String>,
    /// What the records since the last moment have made of it.
    rows: u32,
    message_rows: u32,
    hits: u32,
    pending: Option<Happening>,
    /// While it has lost all its messages: the moment before that, and how many it had.
    emptied: Option<(Moment, u32)>,
}

/// Where a session has the text that is looked for.
#[derive(Clone, Debug)]
pub struct Hit {
    pub excerpt: String,
    /// The last moment at which it had it; `None` if it still does.
    pub until: Option<Moment>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Message {
    part: u32,
    content: u64,
    is_active: bool,
    has_hit: bool,
}

#[derive(Default)]
pub struct Census<'n> {
    needle: Option<&'n Regex>,
    schema: Schema,
    pub parts: Vec<Part>,
    pub by_id: HashMap<String, u32>,
    sessions: HashMap<i64, u32>,
    messages: HashMap<i64, Message>,
    /// The messages that have changed since the last moment, as they were then.
    displaced: HashMap<i64, Message>,
    /// The sessions and contents of the messages that have come in their place.
    replacements: HashSet<(u32, u64)>,
    touched: BTreeSet<u32>,
    last_moment: Option<Moment>,
}

impl<'n> Census<'n> {
    pub fn new(needle: Option<&'n Regex>) -> Self {
        Self { needle, ..Self::default() }
    }

    /// For a base that does not follow from the log: whatever it lacks is gone.
    pub fn start_over(&mut self) {
        [SESSIONS, MESSAGES].into_iter().for_each(|table| self.empty(table));
    }

    fn empty(&mut self, table: &str) {
        match table {
            SESSIONS => Vec::from_iter(self.sessions.keys().copied())
                .into_iter()
                .for_each(|it| _ = self.take_session(it)),
            _ => Vec::from_iter(self.messages.keys().copied())
                .into_iter()
                .for_each(|it| _ = self.take_message(it)),
        }
    }

    pub fn apply(&mut self, record: &Record) -> Result<()> {
        if let Some(schema) = record.schema()? {
            for table in [SESSIONS, MESSAGES] {
                let tables = schema.table(table).zip(self.schema.table(table));
                if !tables.is_some_and(|(new, old)| new.continues(old)) {
                    self.empty(table);
                }
            }
            self.schema = schema;
        }
        let schema = std::mem::take(&mut self.schema);
        for change in record.changes()? {
            let Some(table) = schema.table(change.table) else { continue };
            let columns: Columns = &|column| value_of(table, &change, column);
            match change.table {
                SESSIONS => self.change_session(&change, columns),
                MESSAGES => self.change_message(&change, columns),
                _ => {}
            }
        }
        self.schema = schema;
        Ok(())
    }

    fn part_named(&mut self, id: &str) -> u32 {
        self.by_id.get(id).copied().unwrap_or_else(|| {
            self.parts.push(Part { id: id.into(), ..Part::default() });
            *self.by_id.entry(id.into()).or_insert(self.parts.len() as u32 - 1)
        })
    }

    fn touch(&mut self, part: u32) -> &mut Part {
        self.touched.insert(part);
        &mut self.parts[part as usize]
    }

    fn take_session(&mut self, rowid: i64) -> Option<u32> {
        self.sessions.remove(&rowid).inspect(|part| self.touch(*part).rows -= 1)
    }

    fn take_message(&mut self, rowid: i64) -> Option<Message> {
        let message = self.messages.remove(&rowid)?;
        self.displaced.entry(rowid).or_insert(message);
        let part = self.touch(message.part);
        part.message_rows -= 1;
        part.hits -= u32::from(message.has_hit && message.is_active);
        Some(message)
    }

    fn change_session(&mut self, change: &RowChange, columns: Columns) {
        let known = self.take_session(change.rowid);
        let index = match change.action {
            Action::Insert => lineage::session_id(columns).map(|id| self.part_named(&id)),
            Action::Update => known,
            Action::Delete => None,
        };
        let Some(index) = index else { return };
        self.take_session(change.new_rowid);
        self.sessions.insert(change.new_rowid, index);
        let needle = self.needle;
        let part = self.touch(index);
        let was_compressed = part.facts.was_compressed;
        part.rows += 1;
        part.facts.update(columns);
        let in_title = || excerpt(needle?, part.facts.title.as_ref()?.as_bytes());
        part.title_hit = in_title().or(part.title_hit.take());
        if part.exists && part.facts.was_compressed && !was_compressed {
            part.pending = Some(Happening::Compressed);
        }
    }

    fn change_message(&mut self, change: &RowChange, columns: Columns) {
        let (old, facts) = (self.take_message(change.rowid), MessageFacts::of(columns));
        let old = old.filter(|_| change.action == Action::Update);
        let index = facts.session.map(|id| self.part_named(id)).or(old.map(|it| it.part));
        let Some(index) = index.filter(|_| change.action == Action::Insert || old.is_some()) else {
            return;
        };
        let excerpt = self.needle.and_then(|needle| {
            TEXT_COLUMNS
                .iter()
                .find_map(|column| excerpt(needle, columns(column)?.as_bytes().ok()?))
        });
        let kept = old.filter(|_| facts.content.is_none());
        let message = Message {
            part: index,
            content: kept
                .map_or_else(|| xxh3_64(facts.content.unwrap_or_default()), |it| it.content),
            // A compression keeps what it hides, and a person can still read and search that.
            is_active: facts.is_compacted
                || facts.is_active.or(old.map(|it| it.is_active)).unwrap_or(true),
            has_hit: excerpt.is_some() || kept.is_some_and(|it| it.has_hit),
        };
        self.take_message(change.new_rowid);
        self.messages.insert(change.new_rowid, message);
        if !self.displaced.is_empty() && message.is_active {
            self.replacements.insert((index, message.content));
        }
        let part = self.touch(index);
        part.message_rows += 1;
        part.hits += u32::from(message.has_hit && message.is_active);
        part.last_message_at = facts.at.into_iter().chain(part.last_message_at).reduce(f64::max);
        if part.first_prompt.is_none() {
            part.first_prompt = facts.prompt().map(|it| it.chars().take(EXCERPT_BYTES).collect());
        }
        if let (Some(excerpt), true) =
            (excerpt, part.hit.is_none() || (part.hits == 1 && message.is_active))
        {
            part.hit = Some(Hit { excerpt, until: None });
        }
        if facts.is_compacted && old.is_some() {
            part.pending = Some(Happening::Compressed);
        }
    }

    /// Takes the records so far as one moment. A message that went and came back meanwhile, even
    /// under another id, has not changed.
    pub fn reach(&mut self, now: Moment) {
        let replacements = std::mem::take(&mut self.replacements);
        for old in std::mem::take(&mut self.displaced).into_values() {
            if old.is_active && !replacements.contains(&(old.part, old.content)) {
                self.parts[old.part as usize].pending.get_or_insert(Happening::Rewritten);
            }
        }
        let before = self.last_moment.replace(now).unwrap_or(now);
        for index in std::mem::take(&mut self.touched) {
            let part = &mut self.parts[index as usize];
            let (existed, exists, pending) = (part.exists, part.rows > 0, part.pending.take());
            let what = match (existed, exists) {
                (true, true) => pending,
                (true, false) => Some(Happening::Deleted),
                (false, true) => part.since.map(|_| Happening::Restored),
                (false, false) => None,
            };
            // Another program may delete the messages in one commit and the session in the next.
            let last_whole =
                part.emptied.take_if(|_| !exists || part.message_rows > 0).filter(|_| !exists);
            part.messages = last_whole.map_or(part.messages, |(_, messages)| messages);
            if exists && part.message_rows == 0 && part.messages > 0 {
                part.emptied = Some((before, part.messages));
            }
            let before = last_whole.map_or(before, |(moment, _)| moment);
            part.occasions.extend(what.map(|what| Occasion { what, before, after: now }));
            part.exists = exists;
            if exists {
                part.since.get_or_insert(now);
                part.messages = part.message_rows;
            }
            if let Some(hit) = &mut part.hit {
                hit.until = (part.hits == 0 || !exists).then(|| hit.until.unwrap_or(before));
            }
        }
    }
}

impl Part {
    pub fn existed_at(&self, moment: Moment) -> bool {
        let latest = self.occasions.iter().rfind(|it| it.after.seq <= moment.seq);
        self.since.is_some_and(|since| since.seq <= moment.seq)
            && latest.is_none_or(|last| last.what != Happening::Deleted)
    }

    /// The last moment at which it existed, if it is gone.
    pub fn deleted_after(&self) -> Option<Moment> {
        self.occasions.last().filter(|_| !self.exists).map(|deletion| deletion.before)
    }
}

fn excerpt(needle: &Regex, text: &[u8]) -> Option<String> {
    let found = needle.find(text)?;
    let around = &text
        [found.start().saturating_sub(EXCERPT_BYTES)..text.len().min(found.end() + EXCERPT_BYTES)];
    let around = String::from_utf8_lossy(around);
    Some(
        Vec::from_iter(around.trim_matches(char::REPLACEMENT_CHARACTER).split_whitespace())
            .join(" "),
    )
}
