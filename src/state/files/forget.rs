//! Masking a secret in the kept files and in all their versions.

use std::collections::BTreeMap;
use std::fs;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params};

use super::database;
use super::index::{Content, Index, Kind, State};
use super::restore::{self, put};
use super::store::{Store, hash};
use crate::hermes::contents;
use crate::hermes::home::Home;
use crate::state::error::{Error, Result};
use crate::state::sqlite::quoted;
use crate::sys::mask::Mask;

/// A kept file that holds a secret, or did.
#[derive(Debug, PartialEq)]
pub struct Holder {
    pub path: String,
    /// How many of its versions hold it.
    pub versions: usize,
    /// Whether the file in the home does.
    pub is_present: bool,
}

/// What still holds a secret that was to be masked.
#[derive(Debug, Default, PartialEq)]
pub struct Left {
    /// The files in which it may be a key in use. They stay as they are, with their present version.
    pub in_use: Vec<String>,
    /// The others, each with the cause.
    pub failures: Vec<(String, String)>,
}

/// Keeps the present, and returns the index with it. `None` if the home's files were never kept.
fn catch_up(home: &Home) -> Result<Option<(Store, fs::File, Index)>> {
    if Store::of(home).revision().is_none() {
        return Ok(None);
    }
    let (store, turn) = Store::enter(home)?;
    let index = restore::catch_up(home, &store, 0)?;
    Ok(Some((store, turn, index)))
}

pub fn find_text(home: &Home, mask: &Mask) -> Result<Vec<Holder>> {
    let Some((store, _turn, index)) = catch_up(home)? else { return Ok(Vec::new()) };
    let holding = holding(&store, &index, mask);
    let holders = index.files.iter().map(|(path, versions)| {
        let holds =
            |it: &super::Version| it.content().is_some_and(|it| holding.contains_key(&it.sha256));
        let is_present = versions.0.last().is_some_and(holds);
        Holder {
            path: path.clone(),
            versions: versions.0.iter().filter(|it| holds(it)).count(),
            is_present,
        }
    });
    Ok(holders.filter(|holder| holder.versions > 0).collect())
}

/// The contents that hold the secret, by their hashes. One that cannot be read may, and counts.
fn holding(store: &Store, index: &Index, mask: &Mask) -> BTreeMap<String, Content> {
    let contents = index.versions().filter_map(|version| version.content());
    let mut all = BTreeMap::from_iter(contents.map(|it| (it.sha256.clone(), it.clone())));
    let holds = |content: &Content| -> Result<bool> {
        let bytes = store.read(content)?;
        let is_found = mask.finds(&bytes);
        if is_found || content.kind != Kind::Database {
            return Ok(is_found);
        }
        // A long value is split over several pages.
        let file = store.scratch(&bytes)?;
        Ok(!cells_with(&database::open_copy(&file)?, mask)?.is_empty())
    };
    all.retain(|hash, content| store.has(hash) && holds(content).unwrap_or(true));
    all
}

/// Masks the secret in the home's files and in every version.
///
/// One new index replaces all versions at once. After a kill, the next look removes the old contents.
pub fn mask_text(home: &Home, mask: &Mask) -> Result<Left> {
    let Some((store, _turn, mut index)) = catch_up(home)? else { return Ok(Left::default()) };
    let (mut left, mut in_use, mut masked) = (Vec::new(), Vec::new(), BTreeMap::new());
    for (old, content) in holding(&store, &index, mask) {
        masked.insert(old, mask_content(&store, &content, mask));
    }
    for (path, versions) in &mut index.files {
        let mut leave =
            |why: String| left.push((home.root().join(path).display().to_string(), why));
        let present = versions.0.last().map(|version| version.state.clone());
        match &present {
            Some(state @ State::Kept(content)) => match masked.get(&content.sha256) {
                None => {}
                Some(_) if contents::may_hold_keys(path) => in_use.push(path.clone()),
                Some(_) if content.kind == Kind::Database => {
                    let done = database::open_to_write(&home.root().join(path));
                    done.and_then(|it| mask_database(&it, mask))
                        .unwrap_or_else(|it| leave(it.to_string()));
                }
                Some(Ok(new)) => {
                    let new = Content { sha256: new.0.clone(), ..content.clone() };
                    let done = put(home, &store, path, Some(state), Some(&new));
                    done.map(drop).unwrap_or_else(|error| leave(error.to_string()));
                }
                Some(Err(error)) => leave(error.to_string()),
            },
            Some(State::Damaged) => leave("it is damaged".into()),
            _ => {}
        }
        let stays = present.filter(|_| in_use.contains(path));
        for version in versions.0.iter_mut().filter(|it| Some(&it.state) != stays.as_ref()) {
            let State::Kept(content) = &mut version.state else { continue };
            match masked.get(&content.sha256) {
                Some(Ok(new)) => (content.sha256, content.bytes) = new.clone(),
                Some(Err(error)) => {
                    let copy = format!("a version of {path} in {}", store.folder().display());
                    left.push((copy, error.to_string()));
                }
                None => {}
            }
        }
    }
    store.save(&index)?;
    store.sweep(&index)?;
    left.dedup();
    Ok(Left { in_use, failures: left })
}

/// Stores the content with the secret masked, and returns its hash and its length.
fn mask_content(store: &Store, content: &Content, mask: &Mask) -> Result<(String, u64)> {
    let mut bytes = store.read(content)?;
    if content.kind == Kind::Database {
        let file = store.scratch(&bytes)?;
        mask_database(&database::open_to_write(&file)?, mask)?;
        bytes = database::copy(&file, store)?.0;
        if mask.finds(&bytes) {
            return Err(Error::Unavailable("it is in the schema or in a search index".into()));
        }
    }
    let bytes = mask.apply(&bytes).unwrap_or(bytes);
    let sha256 = hash(&bytes);
    store.write(&sha256, &bytes).and_then(|()| store.sync(&sha256))?;
    Ok((sha256, bytes.len() as u64))
}

/// A value that holds the secret.
struct Cell {
    table: String,
    column: String,
    is_text: bool,
    bytes: Vec<u8>,
}

fn names(conn: &Connection, sql: &str) -> Result<Vec<String>> {
    Ok(conn.prepare(sql)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// Of a search index only the text is read, since its other tables are built from that.
fn cells_with(conn: &Connection, mask: &Mask) -> Result<Vec<Cell>> {
    let tables = "SELECT name FROM pragma_table_list WHERE schema = 'main' \
                  AND (type = 'table' AND name NOT GLOB 'sqlite_*' \
                       OR type = 'shadow' AND name GLOB '*_content')";
    let mut cells = Vec::new();
    for table in names(conn, tables)? {
        let mut statement = conn.prepare(&format!("SELECT * FROM {}", quoted(&table)))?;
        let columns = Vec::from_iter(statement.column_names().map(String::from));
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            for (place, column) in columns.iter().enumerate() {
                let value = row.get_ref(place)?;
                let (ValueRef::Text(bytes) | ValueRef::Blob(bytes)) = value else { continue };
                if mask.finds(bytes) {
                    let (table, column) = (table.clone(), column.clone());
                    let is_text = matches!(value, ValueRef::Text(_));
                    cells.push(Cell { table, column, is_text, bytes: bytes.into() });
                }
            }
        }
    }
    Ok(cells)
}

fn mask_database(conn: &Connection, mask: &Mask) -> Result<()> {
    conn.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    conn.execute_batch("PRAGMA secure_delete = ON; BEGIN IMMEDIATE")?;
    for Cell { table, column, is_text, bytes } in cells_with(conn, mask)? {
        let (table, column, masked) = (quoted(&table), quoted(&column), mask.apply(&bytes));
        let value = if is_text { "CAST(? AS TEXT)" } else { "?" };
        let sql = format!(
            "UPDATE {table} SET {column} = {value} WHERE {column} = {value} COLLATE BINARY"
        );
        conn.execute(&sql, params![masked, bytes])?;
    }
    let indexes = "SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL TABLE%USING fts%'";
    for index in names(conn, indexes)? {
        let index = quoted(&index);
        conn.execute(&format!("INSERT INTO {index}({index}) VALUES('rebuild')"), [])?;
    }
    // Deleted rows may have left it in free pages.
    conn.execute_batch("COMMIT; VACUUM")?;
    match conn.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
        true => Err(Error::Unavailable("a reader keeps its WAL from being emptied".into())),
        false => Ok(()),
    }
}
