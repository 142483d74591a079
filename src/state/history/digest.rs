//! A database's digest: the sum of the hashes of its rows and of its schema.
//!
//! Each logged change says what it adds to that sum. So the log can be compared with the live
//! database, and a rebuilt one with the log. Search indexes follow from the rows, and are left out.

use rusqlite::Connection;

use crate::state::error::Result;
use crate::state::sqlite::{TableKind, Tables, quoted, row_hash};

const SCHEMA: &str = "
    SELECT 0, type, name, sql FROM main.sqlite_master WHERE name NOT LIKE 'sqlite\\_%' ESCAPE '\\'
    UNION ALL SELECT 1, *, NULL FROM pragma_user_version, pragma_application_id";

/// On a live database, call it inside a transaction.
pub fn of(conn: &Connection) -> Result<u64> {
    let mut digest = sum(conn, "", SCHEMA)?;
    for (table, kind) in Tables::read(conn)?.iter() {
        let rowid = match kind {
            TableKind::Rows => "_rowid_",
            TableKind::Unusual => "0",
            _ => continue,
        };
        let rows = format!("SELECT {rowid}, * FROM main.{} NOT INDEXED", quoted(table));
        digest = digest.wrapping_add(sum(conn, table, &rows)?);
    }
    Ok(digest)
}

/// The sum over a query's rows, each of which starts with a rowid.
fn sum(conn: &Connection, table: &str, sql: &str) -> Result<u64> {
    let mut query = conn.prepare(sql)?;
    let (columns, mut rows, mut sum) = (query.column_count(), query.query([])?, 0u64);
    while let Some(row) = rows.next()? {
        let values = (1..columns).map(|column| row.get_ref_unwrap(column));
        sum = sum.wrapping_add(row_hash(table, row.get(0)?, values));
    }
    Ok(sum)
}
