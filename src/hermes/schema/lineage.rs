//! What a row of `sessions` or `messages` says of its conversation.
//!
//! A conversation, as a person sees it, is a session with those that continue it after a
//! compression, and with its subagents. A branch or a reset also has a parent, but is a new one.

use rusqlite::types::ValueRef;

use super::text;

/// Gives a column's value by name; `None` if the row, or the change to it, does not have that column.
pub type Columns<'c, 'v> = &'c dyn Fn(&str) -> Option<ValueRef<'v>>;

/// How Hermes ends a session whose child is a conversation of its own.
const BOUNDARIES: [&str; 8] = [
    "branched",
    "new_session",
    "session_reset",
    "session_switch",
    "idle",
    "daily",
    "suspended",
    "resume_pending_expired",
];
/// The columns of a message in which a person may look for a word.
pub const TEXT_COLUMNS: [&str; 3] = ["content", "tool_calls", "reasoning"];

/// What a session is to its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Continuation,
    Subagent,
    Separate,
}

/// A session's row, as far as it has been seen.
#[derive(Clone, Debug, Default)]
pub struct SessionFacts {
    pub title: Option<String>,
    pub source: String,
    pub started_at: f64,
    /// The last that it had. Hermes clears the column when it deletes the parent.
    pub parent: Option<String>,
    pub was_compressed: bool,
    ended_at_a_boundary: bool,
    /// The sessions that its marks name. A continuation inherits them, so each counts only for
    /// the parent that it names.
    delegated_by: Option<String>,
    split_from: Vec<String>,
}

pub fn session_id(columns: Columns) -> Option<String> {
    string(columns("id"))
}

impl SessionFacts {
    /// Takes in a new row, or the columns that a change has set.
    pub fn update(&mut self, columns: Columns) {
        self.title = string(columns("title")).or(self.title.take());
        self.parent = string(columns("parent_session_id")).or(self.parent.take());
        self.source = string(columns("source")).unwrap_or(std::mem::take(&mut self.source));
        self.started_at = seconds(columns("started_at")).unwrap_or(self.started_at);
        if let Some(reason) = string(columns("end_reason")) {
            self.was_compressed |= reason == "compression";
            self.ended_at_a_boundary |= BOUNDARIES.contains(&&*reason);
        }
        if let Some(config) = string(columns("model_config")).filter(|it| it.contains("_from\"")) {
            let config: serde_json::Value = serde_json::from_str(&config).unwrap_or_default();
            let marks = ["_delegate_from", "_branched_from", "_reset_from"];
            let [delegated_by, split_from @ ..] =
                marks.map(|key| config[key].as_str().map(String::from));
            self.delegated_by = delegated_by;
            self.split_from = split_from.into_iter().flatten().collect();
        }
    }

    /// The session that it belongs to or was split from.
    pub fn origin(&self) -> Option<&str> {
        self.parent.as_deref().or(self.delegated_by.as_deref())
    }

    /// `parent` is the session that [`Self::origin`] names.
    pub fn relation_to(&self, parent: &Self) -> Relation {
        let is_helper =
            ["subagent", "tool"].contains(&&*self.source) && self.source != parent.source;
        match self.origin() {
            Some(id) if self.split_from.iter().any(|it| it == id) => Relation::Separate,
            origin if origin == self.delegated_by.as_deref() || is_helper => Relation::Subagent,
            _ if parent.was_compressed => Relation::Continuation,
            _ if parent.ended_at_a_boundary => Relation::Separate,
            _ => Relation::Subagent,
        }
    }
}

/// What a new message's row, or a change to one, sets.
pub struct MessageFacts<'v> {
    pub session: Option<&'v str>,
    pub content: Option<&'v [u8]>,
    pub at: Option<f64>,
    /// False once a compression or a rewind has taken it out of what the model sees.
    pub is_active: Option<bool>,
    pub is_compacted: bool,
    is_from_user: bool,
}

impl<'v> MessageFacts<'v> {
    pub fn of(columns: Columns<'_, 'v>) -> Self {
        let flag = |name| columns(name).and_then(|it| it.as_i64().ok()).map(|number| number != 0);
        let bytes = |value: ValueRef<'v>| match value {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes,
            _ => &[],
        };
        Self {
            session: columns("session_id").and_then(|it| str::from_utf8(bytes(it)).ok()),
            content: columns("content").map(bytes),
            at: seconds(columns("timestamp")),
            is_active: flag("active"),
            is_compacted: flag("compacted") == Some(true),
            is_from_user: columns("role") == Some(ValueRef::Text(b"user")),
        }
    }

    /// What a person, or the agent that delegated, typed.
    pub fn prompt(&self) -> Option<String> {
        let content = String::from_utf8_lossy(self.content.filter(|_| self.is_from_user)?);
        let plain = text::plain(&content);
        let own = text::as_typed(text::split(&plain).own).trim();
        (!own.is_empty() && !text::is_injected(own)).then(|| own.into())
    }
}

fn string(value: Option<ValueRef>) -> Option<String> {
    Some(String::from_utf8_lossy(value?.as_bytes().ok()?).into_owned())
}

fn seconds(value: Option<ValueRef>) -> Option<f64> {
    value?.as_f64().ok().or_else(|| Some(value?.as_i64().ok()? as f64))
}

#[cfg(test)]
mod tests {
    use super::Relation::{Continuation, Separate, Subagent};
    use super::*;

    fn session(row: &[(&str, &str)]) -> SessionFacts {
        let mut facts = SessionFacts::default();
        let value = |name: &str| row.iter().find(|(column, _)| *column == name);
        facts.update(&|name| value(name).map(|(_, text)| ValueRef::Text(text.as_bytes())));
        facts
    }

    #[test]
    fn a_child_continues_helps_or_starts_anew() {
        for (end_reason, config, source, expected) in [
            ("compression", "{}", "cli", Continuation),
            ("compression", r#"{"_branched_from": "other"}"#, "cli", Continuation),
            ("compression", r#"{"_branched_from": "p"}"#, "cli", Separate),
            ("compression", r#"{"_delegate_from": "p"}"#, "cli", Subagent),
            ("compression", "{}", "subagent", Subagent),
            ("session_reset", "{}", "telegram", Separate),
            ("session_reset", r#"{"_delegate_from": "p"}"#, "cli", Subagent),
            ("branched", "{}", "cli", Separate),
            ("cli_close", r#"{"_reset_from": "p"}"#, "cli", Separate),
            ("cli_close", "not JSON _from\"", "cli", Subagent),
        ] {
            let parent = session(&[("end_reason", end_reason), ("source", "cli")]);
            let child = session(&[
                ("parent_session_id", "p"),
                ("model_config", config),
                ("source", source),
            ]);
            assert_eq!(child.relation_to(&parent), expected, "{end_reason}, {config}, {source}");
        }
    }
}
