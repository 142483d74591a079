//! All the rows of some sessions: counting them, removing them, and carrying them over.

use std::collections::HashMap;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result, params_from_iter};

use super::ownership::{Extent, Key, META, Ownership};
use crate::sys::sql::quoted;

pub const SESSIONS: &str = "sessions";

/// How many rows the session has in `sessions`, and how many messages.
pub fn counts(conn: &Connection, id: &str) -> Result<(i64, i64)> {
    let sql = "SELECT (SELECT count(*) FROM sessions WHERE id = ?1),
                      (SELECT count(*) FROM messages WHERE session_id = ?1)";
    conn.query_row(sql, [id], |row| row.try_into())
}

/// Deletes every row that `owned` claims, and returns how many there were.
pub fn remove(conn: &Connection, owned: &mut Ownership) -> Result<usize> {
    owned.read_schema(conn)?;
    owned.learn_from(conn)?;
    let mut removed = 0;
    // The triggers of the search index look at a deleted message's session, so that goes last.
    for table in owned.tables().iter().rev() {
        let (condition, ids) = owned.condition(table);
        let delete = format!("DELETE FROM {} WHERE {condition}", quoted(table));
        removed += conn.execute(&delete, params_from_iter(ids))?;
    }
    // One entry can be the only link to another.
    for _ in 0..2 {
        removed += remove_meta(conn, |name, value| {
            let text = |column: &str| {
                Some(ValueRef::Text(if column == "key" { name } else { value }.as_bytes()))
            };
            owned.claims(META, &text) == Some(true)
        })?;
    }
    Ok(removed)
}

fn remove_meta(conn: &Connection, mut goes: impl FnMut(&str, &str) -> bool) -> Result<usize> {
    let Ok(mut all) = conn.prepare(
        "SELECT key, ifnull(CAST(value AS TEXT), '') FROM state_meta WHERE typeof(key) = 'text'",
    ) else {
        return Ok(0);
    };
    let entries: Vec<(String, String)> =
        all.query_map([], |row| row.try_into())?.flatten().collect();
    let going = entries.iter().filter(|(name, value)| goes(name, value));
    going.map(|(name, _)| conn.execute("DELETE FROM state_meta WHERE key = ?", [name])).sum()
}

/// Makes the sessions in `to` what they are in `from`, which may be of another Hermes version.
/// `to` must not enforce foreign keys, and [`link`] must follow.
pub fn carry(from: &Connection, to: &Connection, sessions: &[String]) -> Result<()> {
    remove(to, &mut Ownership::new(sessions, Extent::Content))?;
    let mut owned = Ownership::new(sessions, Extent::Content);
    owned.read_schema(to)?;
    owned.learn_from(from)?;
    let mut copier = Copier { from, to, owned: &owned, new_ids: HashMap::new() };
    for link in owned.shared() {
        let ((table, column), (condition, ids)) = (&link.from, owned.condition(&link.from.0));
        let used = format!("SELECT {} FROM {} WHERE {condition}", quoted(column), quoted(table));
        copier.copy(&link.to.0, &format!("{} IN ({used})", quoted(&link.to.1)), &ids, false)?;
    }
    for table in owned.tables() {
        let (condition, ids) = owned.condition(table);
        copier.copy(table, &condition, &ids, true)?;
    }
    remove_meta(to, |name, value| owned.is_tombstone(name, value)).map(drop)
}

/// Gives a session its parent back, if both are there. One that names a missing parent loses that.
pub fn link(conn: &Connection, session: &str, parent: Option<&str>) -> Result<()> {
    let sql = "UPDATE sessions SET parent_session_id = found
               FROM (SELECT (SELECT id FROM sessions WHERE id = ifnull(
                   (SELECT parent_session_id FROM sessions WHERE id = ?1), ?2)) AS found)
               WHERE id = ?1 AND parent_session_id IS NOT found";
    conn.execute(sql, (session, parent)).map(drop)
}

struct Copier<'c> {
    from: &'c Connection,
    to: &'c Connection,
    owned: &'c Ownership,
    /// For each column whose numbers other rows have taken by now, the old ones with the new.
    new_ids: HashMap<Key, HashMap<i64, i64>>,
}

impl Copier<'_> {
    /// Copies the rows that meet `condition`, in the columns that both databases have.
    fn copy(&mut self, table: &str, condition: &str, ids: &[String], is_owned: bool) -> Result<()> {
        let (name, to) = (quoted(table), self.to);
        // Either database may be from a Hermes without that table or column.
        let select = format!("SELECT * FROM {name} WHERE {condition}");
        let Ok(mut query) = self
            .from
            .prepare(&format!("{select} ORDER BY rowid"))
            .or_else(|_| self.from.prepare(&select))
        else {
            return Ok(());
        };
        let names = Vec::from_iter(query.column_names().map(str::to_owned));
        let has = |column: &str| to.column_exists(Some("main"), table, column) == Ok(true);
        let renumbered = if is_owned { self.taken_number(table, condition, ids)? } else { None };
        // Hermes's triggers work out the display order anew, from the new ids.
        let is_left_out = |column: &str| {
            renumbered.as_deref().is_some_and(|id| [id, "display_order"].contains(&column))
        };
        let columns =
            Vec::from_iter(names.iter().enumerate().filter(|(_, it)| has(it) && !is_left_out(it)));
        if columns.is_empty() {
            return Ok(());
        }
        let list = Vec::from_iter(columns.iter().map(|(_, column)| quoted(column))).join(", ");
        let marks = vec!["?"; columns.len()].join(", ");
        // A shared row may be there still, and another table's key may have gone to a newer row.
        let or_ignore = if [SESSIONS, super::MESSAGES].contains(&table) { "" } else { "OR IGNORE" };
        let mut insert =
            to.prepare(&format!("INSERT {or_ignore} INTO {name} ({list}) VALUES ({marks})"))?;
        let mut rows = query.query(params_from_iter(ids))?;
        while let Some(row) = rows.next()? {
            let values =
                columns.iter().map(|(at, column)| self.value_for(table, column, row.get_ref(*at)?));
            insert.execute(params_from_iter(values.collect::<Result<Vec<_>>>()?))?;
            if let Some(id) = &renumbered {
                let new_ids = self.new_ids.entry((table.into(), id.clone())).or_default();
                new_ids.insert(row.get(id.as_str())?, to.last_insert_rowid());
            }
        }
        Ok(())
    }

    fn value_for<'v>(
        &self,
        table: &str,
        column: &str,
        value: ValueRef<'v>,
    ) -> Result<ValueRef<'v>> {
        // Titles are unique.
        if (table, column) == (SESSIONS, "title") {
            let is_taken = self
                .to
                .prepare_cached("SELECT 1 FROM sessions WHERE title = ?")?
                .exists([value])?;
            return Ok(if is_taken { ValueRef::Null } else { value });
        }
        let mut links =
            self.owned.links().iter().filter(|it| (&*it.from.0, &*it.from.1) == (table, column));
        let new_id = links.find_map(|link| self.new_ids.get(&link.to)?.get(&value.as_i64().ok()?));
        Ok(new_id.map_or(value, |id| ValueRef::Integer(*id)))
    }

    /// The table's INTEGER PRIMARY KEY, if other rows have some of these rows' numbers by now, as
    /// they can after a restore of the whole database.
    fn taken_number(&self, table: &str, condition: &str, ids: &[String]) -> Result<Option<String>> {
        let key = "SELECT max(name) FILTER (WHERE type LIKE 'INTEGER') FROM pragma_table_info(?) WHERE pk HAVING count(*) = 1";
        let column = self.to.query_row(key, [table], |row| row.get::<_, String>(0)).ok();
        let is_link = |column: &String| {
            self.owned.links().iter().any(|it| it.from == (table.into(), column.clone()))
        };
        let Some(column) = column.filter(|column| !is_link(column)) else { return Ok(None) };
        let (name, id) = (quoted(table), quoted(&column));
        let mut is_taken = self.to.prepare(&format!("SELECT 1 FROM {name} WHERE {id} = ?"))?;
        let mut numbers =
            self.from.prepare(&format!("SELECT {id} FROM {name} WHERE {condition}"))?;
        for number in numbers.query_map(params_from_iter(ids), |row| row.get::<_, i64>(0))? {
            if is_taken.exists([number?])? {
                return Ok(Some(column));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Upstream's shapes from 0.23, and tables that no Hermes has.
    const DATABASE: &str = "
        PRAGMA foreign_keys = OFF;
        CREATE TABLE system_prompts (hash TEXT PRIMARY KEY, prompt);
        CREATE TABLE sessions (id TEXT PRIMARY KEY, title UNIQUE, parent_session_id REFERENCES sessions (id),
            system_prompt_hash REFERENCES system_prompts (hash));
        CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, content);
        CREATE TABLE reactions (message REFERENCES Messages, emoji, PRIMARY KEY (message, emoji)) WITHOUT ROWID;
        CREATE TABLE session_admissions (admission_id UNIQUE, target_session_id REFERENCES sessions (id));
        CREATE TABLE receipts (admission REFERENCES session_admissions (admission_id), result);
        CREATE TABLE pointers (name, latest REFERENCES sessions (id) ON DELETE SET NULL);
        CREATE TABLE compression_locks (session_id);
        CREATE TABLE state_meta (key PRIMARY KEY, value);
        INSERT INTO sessions VALUES ('other', 'taken', NULL, NULL);";
    const ROWS: &str = "
        UPDATE sessions SET title = NULL;
        INSERT INTO system_prompts VALUES ('h', 'prompt'), ('unused', '');
        INSERT INTO sessions VALUES ('a', 'taken', 'gone', 'h');
        INSERT INTO messages VALUES (1, 'a', 'hello'), (2, 'other', 'no');
        INSERT INTO reactions VALUES (1, '+1'), (2, '-1');
        INSERT INTO session_admissions VALUES ('turn', 'a'), ('not ours', 'other');
        INSERT INTO receipts VALUES ('turn', 'done'), ('not ours', '');
        INSERT INTO pointers VALUES ('p', 'a');
        INSERT INTO compression_locks VALUES ('a');";
    const META_ROWS: &str = r#"INSERT INTO state_meta VALUES
        ('gateway.retired_session.v1.a', '{}'), ('gateway.admission.result.v1.turn', 'reply'),
        ('gateway.terminal_admission.v1.turn', '{"target_session_id": "a"}'), ('goal:a', 'g'), ('schema', 'a');"#;

    fn database(more: &str) -> Connection {
        let conn = Connection::open_in_memory().unwrap();
        conn.execute_batch(&format!("{DATABASE} {more}")).unwrap();
        conn
    }

    fn column(conn: &Connection, sql: &str) -> String {
        let all =
            format!("WITH found (x) AS ({sql}) SELECT ifnull(group_concat(x, ' '), '') FROM found");
        conn.query_row(&all, [], |row| row.get(0)).unwrap()
    }

    #[test]
    fn a_session_comes_back_with_all_that_refers_to_it() {
        let to =
            database(&format!("INSERT INTO messages VALUES (1, 'other', 'newer'); {META_ROWS}"));
        carry(&database(ROWS), &to, &["a".into()]).unwrap();
        link(&to, "a", None).unwrap();
        for (sql, expected) in [
            (
                "SELECT id || ifnull(title, '-') || ifnull(parent_session_id, '-') FROM sessions WHERE id = 'a'",
                "a--",
            ),
            ("SELECT content || emoji FROM messages JOIN reactions ON message = id", "hello+1"),
            ("SELECT content FROM messages", "newer hello"),
            ("SELECT result FROM receipts", "done"),
            ("SELECT hash FROM system_prompts", "h"),
            ("SELECT name FROM pointers UNION ALL SELECT * FROM compression_locks", ""),
            ("SELECT value FROM state_meta", "reply g a"),
        ] {
            assert_eq!(column(&to, sql), expected, "{sql}");
        }
    }

    #[test]
    fn every_trace_is_removed_and_nothing_else() {
        for rows in [ROWS, ""] {
            let conn = database(&format!("{rows} {META_ROWS}"));
            remove(&conn, &mut Ownership::new(&["a".into()], Extent::AllTraces)).unwrap();
            assert_eq!(column(&conn, "SELECT value FROM state_meta"), "{} a");
            let left = "SELECT content FROM messages UNION ALL SELECT emoji FROM reactions
                        UNION ALL SELECT admission FROM receipts UNION ALL SELECT * FROM compression_locks";
            assert_eq!(column(&conn, left), if rows.is_empty() { "" } else { "no -1 not ours" });
        }
    }
}
