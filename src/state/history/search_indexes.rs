//! Making search indexes follow rows that are written in any order.
//!
//! Hermes's triggers count on the order in which Hermes writes, and what the others did is among
//! the logged rows already. So triggers are off, and an index is made from what it covers.

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row, Rows, params_from_iter};

use super::schema::{Schema, SearchIndex, Source};
use crate::hermes::schema::search;
use crate::state::error::Result;
use crate::state::sqlite::{classify, quoted};

/// Turns a connection's triggers off, apart from those that are the only source of an index.
/// Temporary triggers stay on, so those are copied. They look at nothing but their own row.
pub fn silence_triggers(conn: &Connection, schema: &Schema) -> Result<()> {
    conn.set_db_config(SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    // A row that is replaced then leaves the index too.
    conn.execute_batch("PRAGMA recursive_triggers = ON")?;
    for trigger in schema.objects("trigger") {
        let feeds = |index: &SearchIndex| {
            index.source == Source::Triggers && classify::names(&trigger.sql, &index.name)
        };
        if schema.search_indexes.iter().any(feeds) {
            conn.execute(&trigger.sql.replacen("CREATE", "CREATE TEMP", 1), [])?;
        }
    }
    Ok(())
}

/// Fills the empty indexes that triggers do not.
pub fn build(conn: &Connection, schema: &Schema) -> Result<()> {
    for index in schema.search_indexes.iter().filter(|index| index.source != Source::Triggers) {
        match search::awaiting_backfill(conn, &index.name)? {
            Some(_) if index.source == Source::External => update_documents(None, conn, index)?,
            _ => rebuild(conn, index)?,
        }
    }
    Ok(())
}

/// Brings the indexes of `after` up to its rows. `before` sees the rows that they were made from.
pub fn update(before: &Connection, after: &Connection, schema: &Schema) -> Result<()> {
    for index in &schema.search_indexes {
        let is_named = |sql: &str| classify::names(sql, &index.name);
        match index.source {
            Source::Triggers => {}
            Source::OwnRows => rebuild(after, index)?,
            // Without triggers the index may be stale, and removing other text than it has breaks it.
            Source::External if !schema.objects("trigger").any(|it| is_named(&it.sql)) => {
                rebuild(after, index)?;
            }
            Source::External => update_documents(Some(before), after, index)?,
        }
    }
    Ok(())
}

/// Makes anew each index that still has a document whose row has left it. Hermes's triggers miss
/// that when a session's kind changes, and its words would stay for good.
pub fn drop_strays(conn: &Connection, schema: &Schema) -> Result<()> {
    for index in schema.search_indexes.iter().filter(|index| index.source == Source::External) {
        let (name, sizes) = (quoted(&index.name), quoted(&format!("{}_docsize", index.name)));
        let strays = format!("SELECT id FROM main.{sizes} EXCEPT SELECT rowid FROM main.{name}");
        // An index that keeps no sizes cannot be asked.
        if conn.prepare(&strays).map_or(Ok(true), |mut query| query.exists([]))? {
            conn.execute(&format!("INSERT INTO main.{name}({name}) VALUES('delete-all')"), [])?;
            update_documents(None, conn, index)?;
        }
    }
    Ok(())
}

fn rebuild(conn: &Connection, index: &SearchIndex) -> Result<()> {
    let name = quoted(&index.name);
    Ok(conn.execute(&format!("INSERT INTO main.{name}({name}) VALUES('rebuild')"), []).map(drop)?)
}

/// Walks the documents of both sides in the order of their ids. A scan of an index's table gives
/// the rows of the table or view that it is made from.
fn update_documents(
    before: Option<&Connection>,
    after: &Connection,
    index: &SearchIndex,
) -> Result<()> {
    let name = quoted(&index.name);
    let scan = format!("SELECT rowid, * FROM main.{name} ORDER BY rowid");
    let (mut old, mut new) =
        (before.map(|conn| conn.prepare(&scan)).transpose()?, after.prepare(&scan)?);
    let columns = Vec::from_iter(new.column_names().skip(1).map(quoted));
    let (marks, columns) = (vec!["?"; columns.len() + 1].join(", "), columns.join(", "));
    let mut insert =
        after.prepare(&format!("INSERT INTO main.{name}(rowid, {columns}) VALUES ({marks})"))?;
    let mut delete = after.prepare(&format!(
        "INSERT INTO main.{name}({name}, rowid, {columns}) VALUES ('delete', {marks})"
    ))?;
    // An index that keeps no sizes cannot be asked which documents it has.
    let sizes = quoted(&format!("{}_docsize", index.name));
    let mut has = after.prepare(&format!("SELECT 1 FROM main.{sizes} WHERE id = ?")).ok();
    let waiting = search::awaiting_backfill(after, &index.name)?;

    let (mut old, mut new) =
        (old.as_mut().map(|query| query.query([])).transpose()?, new.query([])?);
    let mut old_row = old.as_mut().map(Rows::next).transpose()?.flatten();
    let mut new_row = new.next()?;
    let id_of = |row: Option<&Row>| row.map(|row| row.get::<_, i64>(0)).transpose();
    while let Some(id) = id_of(old_row)?.into_iter().chain(id_of(new_row)?).min() {
        let (is_old, is_new) = (id_of(old_row)? == Some(id), id_of(new_row)? == Some(id));
        let was = old_row.filter(|_| is_old).map(values);
        let wanted = new_row
            .filter(|_| is_new && waiting.as_ref().is_none_or(|ids| !ids.contains(&id)))
            .map(values);
        let is_indexed = has.as_mut().map_or(Ok(is_old), |has| has.exists([id]))?;
        match (was.filter(|_| is_indexed), wanted) {
            (was, wanted) if was == wanted => {}
            // What it was indexed with is not known.
            (None, _) if is_indexed => {}
            (was, wanted) => {
                was.map(|values| delete.execute(params_from_iter(values))).transpose()?;
                wanted.map(|values| insert.execute(params_from_iter(values))).transpose()?;
            }
        }
        if is_old {
            old_row = old.as_mut().map(Rows::next).transpose()?.flatten();
        }
        if is_new {
            new_row = new.next()?;
        }
    }
    Ok(())
}

fn values<'r>(row: &'r Row) -> Vec<ValueRef<'r>> {
    (0..row.as_ref().column_count()).map(|column| row.get_ref_unwrap(column)).collect()
}
