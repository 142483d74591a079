//! Carrying a session's own row from one database to another, without its messages.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row, params_from_iter};
use serde::{Deserialize, Serialize};

use crate::sys::sql::quoted;

/// Columns that count other rows, refer to them, or must differ from theirs.
const LEFT_BEHIND: [&str; 5] =
    ["message_count", "tool_call_count", "parent_session_id", "system_prompt_hash", "title"];

/// A row of `sessions`, as far as it holds in any database.
#[derive(Serialize, Deserialize)]
pub struct SessionRow {
    pub id: String,
    columns: Vec<(String, Value)>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Value {
    Integer(i64),
    Real(f64),
    Text(String),
}

impl Value {
    fn as_ref(&self) -> ValueRef<'_> {
        match self {
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Real(number) => ValueRef::Real(*number),
            Self::Text(text) => text.as_str().into(),
        }
    }
}

impl SessionRow {
    /// The newest sessions that have not ended.
    pub fn unfinished(conn: &Connection, limit: u32) -> rusqlite::Result<Vec<Self>> {
        conn.prepare("SELECT * FROM sessions WHERE ended_at IS NULL ORDER BY rowid DESC LIMIT ?")?
            .query_map([limit], Self::read)?
            .collect()
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        let mut columns = Vec::new();
        for (index, name) in row.as_ref().column_names().enumerate() {
            let value = match row.get_ref(index)? {
                _ if LEFT_BEHIND.contains(&name) => continue,
                ValueRef::Integer(number) => Value::Integer(number),
                ValueRef::Real(number) if number.is_finite() => Value::Real(number),
                ValueRef::Text(bytes) => Value::Text(String::from_utf8_lossy(bytes).into()),
                _ => continue,
            };
            columns.push((name.into(), value));
        }
        Ok(Self { id: row.get("id")?, columns })
    }

    pub fn is_in(&self, conn: &Connection) -> rusqlite::Result<bool> {
        conn.prepare_cached("SELECT 1 FROM sessions WHERE id = ?")?.exists([&self.id])
    }

    /// Inserts the row. The database may be from a Hermes with fewer columns.
    pub fn insert(&self, conn: &Connection) -> rusqlite::Result<()> {
        let (names, values): (Vec<_>, Vec<_>) = (self.columns.iter())
            .filter(|(name, _)| conn.column_exists(None::<&str>, "sessions", name) == Ok(true))
            .map(|(name, value)| (quoted(name), value.as_ref()))
            .unzip();
        let (marks, names) = (vec!["?"; names.len()].join(", "), names.join(", "));
        let sql = format!("INSERT INTO sessions ({names}) VALUES ({marks})");
        conn.execute(&sql, params_from_iter(values)).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_goes_into_a_database_that_lacks_what_it_refers_to() {
        let database = |more: &str| {
            let db = Connection::open_in_memory().unwrap();
            let tables = format!(
                "PRAGMA foreign_keys = ON;
                 CREATE TABLE system_prompts (hash TEXT PRIMARY KEY);
                 CREATE TABLE sessions (id TEXT PRIMARY KEY, source, ended_at, {more}
                     system_prompt_hash REFERENCES system_prompts (hash))"
            );
            db.execute_batch(&tables).unwrap();
            db
        };
        let (newer, older) = (database("pinned,"), database(""));
        let rows = "INSERT INTO system_prompts VALUES ('h');
                    INSERT INTO sessions VALUES ('live', 'cli', NULL, 1, 'h'), ('over', 'cli', 5, 0, 'h')";
        newer.execute_batch(rows).unwrap();
        let [live] = &SessionRow::unfinished(&newer, 9).unwrap()[..] else { panic!() };
        assert_eq!(live.is_in(&older), Ok(false));
        live.insert(&older).unwrap();
        let stored = older.query_row("SELECT id || source FROM sessions", [], |row| row.get(0));
        assert_eq!(stored, Ok("livecli".to_owned()));
    }
}
