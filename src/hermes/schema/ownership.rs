//! Which rows belong to some sessions. The schema's foreign keys tell, so that tables come along
//! that this release has never seen.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result};
use serde::Serialize;

use super::MESSAGES;
use super::conversation::SESSIONS;
use super::lineage::Columns;
use crate::sys::sql::quoted;

/// Tables of a session's content whose key some version of Hermes does not declare.
const CONTENT: [&str; 2] = [MESSAGES, "session_model_usage"];
/// Columns that name a session without a declared key, as in locks, routes and delegations.
const UNDECLARED: [&str; 5] =
    ["session_id", "conversation_id", "parent_session_id", "origin_session", "origin_session_id"];
/// Upstream keeps a turn's result, and what is left of deleted work, under keys of this table.
pub const META: &str = "state_meta";
const ENDED_WORK: &str = "gateway.terminal_";
const RETIRED: &str = "gateway.retired_session.";
/// The ids by which those keys go, besides a session's.
const WORK_IDS: [(&str, &str); 2] =
    [("session_admissions", "admission_id"), ("worker_executions", "execution_id")];

/// A table and one of its columns.
pub type Key = (String, String);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
enum Id {
    Number(i64),
    Text(String),
}

impl Id {
    fn of(value: ValueRef) -> Option<Self> {
        value
            .as_i64()
            .map(Self::Number)
            .or_else(|_| value.as_str().map(|it| Self::Text(it.into())))
            .ok()
    }
}

/// A column that refers to another.
#[derive(Clone, Debug)]
pub struct Link {
    pub from: Key,
    pub to: Key,
}

/// How much counts as a session's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// What a restore brings back. Locks, leases and routes belong to the present.
    Content,
    /// Every row that names it.
    AllTraces,
}

pub struct Ownership {
    extent: Extent,
    /// The tables that can have such rows, each after those that it refers to.
    tables: Vec<String>,
    /// Those by which a row belongs to the sessions.
    links: Vec<Link>,
    /// From such tables to others, whose rows sessions share.
    shared: Vec<Link>,
    /// What the sessions' rows have in each column that is referred to.
    ids: BTreeMap<Key, BTreeSet<Id>>,
}

fn key(table: &str, column: &str) -> Key {
    (table.into(), column.into())
}

impl Ownership {
    /// It knows no table until [`Self::read_schema`].
    pub fn new(sessions: &[String], extent: Extent) -> Self {
        let mut ids = BTreeMap::from(WORK_IDS.map(|(table, id)| (key(table, id), BTreeSet::new())));
        ids.insert(key(SESSIONS, "id"), sessions.iter().cloned().map(Id::Text).collect());
        Self { extent, tables: Vec::new(), links: Vec::new(), shared: Vec::new(), ids }
    }

    pub fn read_schema(&mut self, conn: &Connection) -> Result<()> {
        let tables =
            "(SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table')";
        // A row that outlives its parent only points at it.
        let declared = format!(
            "SELECT t.name, k.\"from\", p.name, ifnull(k.\"to\", (
                 SELECT name FROM pragma_table_info(p.name) WHERE pk = k.seq + 1))
             FROM {tables} AS t, pragma_foreign_key_list(t.name) AS k, {tables} AS p
             WHERE p.name = k.\"table\" COLLATE NOCASE AND k.on_delete NOT LIKE 'SET%' AND k.seq = 0"
        );
        let mut all: Vec<Link> = (conn.prepare(&declared)?)
            .query_map([], |row| {
                let to = (row.get(2)?, row.get::<_, Option<String>>(3)?.unwrap_or("rowid".into()));
                Ok(Link { from: (row.get(0)?, row.get(1)?), to })
            })?
            .collect::<Result<_>>()?;
        let columns =
            format!("SELECT t.name, c.name FROM {tables} AS t, pragma_table_info(t.name) AS c");
        for column in conn.prepare(&columns)?.query_map([], |row| Key::try_from(row))? {
            let from = column?;
            let to = match (&*from.0, &*from.1) {
                (SESSIONS, "tool_names") => key("system_prompts", "hash"),
                (table, "session_id") if CONTENT.contains(&table) => key(SESSIONS, "id"),
                (_, name) if self.extent == Extent::AllTraces && UNDECLARED.contains(&name) => {
                    key(SESSIONS, "id")
                }
                _ => continue,
            };
            all.push(Link { from, to });
        }
        self.arrange(all);
        Ok(())
    }

    /// Follows the links outwards from `sessions`. One that leads back to an earlier table is left out.
    fn arrange(&mut self, all: Vec<Link>) {
        self.tables = vec![SESSIONS.into()];
        while let Some(link) = all
            .iter()
            .find(|it| self.tables.contains(&it.to.0) && !self.tables.contains(&it.from.0))
        {
            self.tables.push(link.from.0.clone());
        }
        let place = |table: &String| self.tables.iter().position(|it| it == table);
        let (own, others): (Vec<_>, _) =
            all.into_iter().partition(|link| place(&link.to.0).is_some());
        self.links =
            own.into_iter().filter(|link| place(&link.to.0) < place(&link.from.0)).collect();
        self.shared = others.into_iter().filter(|link| place(&link.from.0).is_some()).collect();
        self.links.push(Link { from: key(SESSIONS, "id"), to: key(SESSIONS, "id") });
        self.links.iter().for_each(|link| _ = self.ids.entry(link.to.clone()).or_default());
    }

    pub fn tables(&self) -> &[String] {
        &self.tables
    }

    pub fn links(&self) -> &[Link] {
        &self.links
    }

    pub fn shared(&self) -> &[Link] {
        &self.shared
    }

    /// How many ids are known, which tells whether a pass over some rows has taught any.
    pub fn known_ids(&self) -> usize {
        self.ids.values().map(BTreeSet::len).sum()
    }

    /// An SQL condition for the sessions' rows in one of [`Self::tables`], with its parameters.
    pub fn condition(&self, table: &str) -> (String, Vec<String>) {
        let links = self.links.iter().filter(|link| link.from.0 == table);
        let (tests, ids): (Vec<_>, _) = links
            .map(|link| {
                let test = format!("{} IN (SELECT value FROM json_each(?))", quoted(&link.from.1));
                (test, serde_json::to_string(&self.ids[&link.to]).expect("it is plain data"))
            })
            .unzip();
        (tests.join(" OR "), ids)
    }

    /// Learns the ids of the sessions' rows in a database.
    pub fn learn_from(&mut self, conn: &Connection) -> Result<()> {
        for table in self.tables.clone() {
            let (condition, parameters) = self.condition(&table);
            for ((_, column), ids) in self.ids.iter_mut().filter(|(key, _)| key.0 == table) {
                let sql =
                    format!("SELECT {} FROM {} WHERE {condition}", quoted(column), quoted(&table));
                // The database may be from a Hermes without that table or column.
                let Ok(mut query) = conn.prepare(&sql) else { continue };
                let found = query.query_map(rusqlite::params_from_iter(&parameters), |row| {
                    Ok(Id::of(row.get_ref(0)?))
                })?;
                ids.extend(found.collect::<Result<Vec<_>>>()?.into_iter().flatten());
            }
        }
        Ok(())
    }

    /// Whether a row, or what a change sets in one, makes it the sessions'; `None` if those columns
    /// do not tell. It learns the ids of a row that is theirs.
    pub fn claims(&mut self, table: &str, columns: Columns) -> Option<bool> {
        if table == META && self.extent == Extent::AllTraces {
            let text =
                |name| Some(String::from_utf8_lossy(columns(name)?.as_bytes().ok()?).into_owned());
            return Some(self.claims_meta(&text("key")?, &text("value").unwrap_or_default()));
        }
        let links = self.links.iter().filter(|link| link.from.0 == table);
        let verdicts = links.filter_map(|link| {
            Some(Id::of(columns(&link.from.1)?).is_some_and(|id| self.ids[&link.to].contains(&id)))
        });
        let is_owned = verdicts.max()?;
        for ((_, column), ids) in self.ids.iter_mut().filter(|(key, _)| is_owned && key.0 == table)
        {
            ids.extend(columns(column).and_then(Id::of));
        }
        Some(is_owned)
    }

    /// Whether an entry of [`META`] holds something of the sessions. The mark that says only that
    /// one was deleted must stay.
    fn claims_meta(&mut self, name: &str, value: &str) -> bool {
        let is_owned = self.is_named_by(name, value) && !name.starts_with(RETIRED);
        if let (true, Some((_, id))) =
            (is_owned && name.starts_with(ENDED_WORK), name.split_once(".v1."))
        {
            let (table, column) = WORK_IDS[0];
            self.ids.entry(key(table, column)).or_default().insert(Id::Text(id.into()));
        }
        is_owned
    }

    /// Whether an entry of [`META`] marks the sessions or their work as deleted, so that upstream
    /// would refuse their input.
    pub fn is_tombstone(&self, name: &str, value: &str) -> bool {
        (name.starts_with(RETIRED) || name.starts_with(ENDED_WORK)) && self.is_named_by(name, value)
    }

    fn is_named_by(&self, name: &str, value: &str) -> bool {
        let keys = WORK_IDS.into_iter().chain([(SESSIONS, "id")]);
        keys.flat_map(|(table, column)| &self.ids[&key(table, column)]).any(|id| {
            let Id::Text(id) = id else { return false };
            name.strip_suffix(id).is_some_and(|start| start.ends_with([':', '.']))
                || (name.starts_with(ENDED_WORK) && value.contains(&format!("\"{id}\"")))
        })
    }
}
