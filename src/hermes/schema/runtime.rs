//! Rows that belong to the Hermes that runs now, and so must outlast a restore.
//!
//! `runtime_epoch` and the admissions are upstream's from 0.23, and were read in its source.

use rusqlite::types::Value;
use rusqlite::{Connection, Result, params_from_iter};

use crate::sys::sql::quoted;

/// A gateway refuses all input once this table's one row is not the one that it wrote at its start.
const EPOCH: &str = "runtime_epoch";
/// Its counters must never go back.
const GENERATIONS: &str = "conversation_generations";
/// Each table of work, with its id. A row that is not `terminal` is run again, or waited for.
const WORK: [(&str, &str); 2] =
    [("session_admissions", "admission_id"), ("worker_executions", "execution_id")];

type Rows = Vec<Vec<Value>>;

#[derive(Default)]
pub struct Runtime {
    /// The table's definition, its columns and its rows.
    epoch: Option<(String, String, Rows)>,
    generations: Rows,
    /// For each of [`WORK`], the ids of what is under way, as a JSON list.
    under_way: [String; 2],
}

impl Runtime {
    pub fn read(conn: &Connection) -> Result<Self> {
        let mut runtime = Self::default();
        if has(conn, EPOCH)? {
            let sql = "SELECT sql FROM main.sqlite_master WHERE type = 'table' AND name = ?";
            let definition = conn.query_row(sql, [EPOCH], |row| row.get(0))?;
            let all = format!("SELECT * FROM {EPOCH}");
            let columns = Vec::from_iter(conn.prepare(&all)?.column_names().map(quoted)).join(", ");
            runtime.epoch = Some((definition, columns, rows(conn, &all)?));
        }
        if has(conn, GENERATIONS)? {
            let all = format!("SELECT source, session_key, generation FROM {GENERATIONS}");
            runtime.generations = rows(conn, &all)?;
        }
        for ((table, id), ids) in WORK.iter().zip(&mut runtime.under_way) {
            let sql =
                format!("SELECT json_group_array({id}) FROM {table} WHERE status <> 'terminal'");
            *ids = if has(conn, table)? {
                conn.query_row(&sql, [], |row| row.get(0))?
            } else {
                "[]".into()
            };
        }
        Ok(runtime)
    }

    /// Puts these rows into a restored database, and ends the work that it has brought back.
    pub fn carry_into(&self, conn: &Connection) -> Result<()> {
        if let Some((definition, columns, rows)) = &self.epoch {
            let empty = format!("DELETE FROM {EPOCH}");
            conn.execute(if has(conn, EPOCH)? { &empty } else { definition }, [])?;
            for row in rows {
                let marks = vec!["?"; row.len()].join(", ");
                let insert = format!("INSERT INTO {EPOCH} ({columns}) VALUES ({marks})");
                conn.execute(&insert, params_from_iter(row))?;
            }
        }
        let raise = format!(
            "INSERT INTO {GENERATIONS} (source, session_key, generation) VALUES (?, ?, ?)
             ON CONFLICT DO UPDATE SET generation = max(generation, excluded.generation)"
        );
        for row in self.generations.iter().filter(|_| has(conn, GENERATIONS) == Ok(true)) {
            conn.execute(&raise, params_from_iter(row))?;
        }
        for ((table, id), ids) in WORK.iter().zip(&self.under_way) {
            let outcome = match conn.column_exists(Some("main"), *table, "outcome") {
                Ok(true) => ", outcome = iif(status = 'queued', 'cancelled', 'interrupted')",
                _ => "",
            };
            let end = format!(
                "UPDATE {table} SET status = 'terminal' {outcome}
                 WHERE status <> 'terminal' AND {id} NOT IN (SELECT value FROM json_each(?))"
            );
            if has(conn, table)? {
                conn.execute(&end, [if ids.is_empty() { "[]" } else { ids }])?;
            }
        }
        Ok(())
    }
}

fn has(conn: &Connection, table: &str) -> Result<bool> {
    conn.table_exists(Some("main"), table)
}

fn rows(conn: &Connection, sql: &str) -> Result<Rows> {
    let mut query = conn.prepare(sql)?;
    let columns = query.column_count();
    query.query_map([], |row| (0..columns).map(|column| row.get(column)).collect())?.collect()
}
