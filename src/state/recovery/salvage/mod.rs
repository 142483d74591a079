//! Getting every readable row out of a damaged database, and into a new one.
//!
//! SQLite stops at the first page that it cannot read, and its recovery extension is not part of
//! the source that we bundle. So this reads the pages itself, by <https://sqlite.org/fileformat2.html>.
//!
//! | Term | Meaning |
//! |---|---|
//! | Tree | The pages of one table or index, from its root down to its leaves. |
//! | Gap | A range of rowids whose part of a tree cannot be reached. |
//! | Stray | A leaf that is neither free nor reached from a root: its parent is lost. |
//!
//! A stray's rows are taken only if something vouches for them, since a deleted row looks the same.

mod btree;
mod pages;
mod rebuild;
mod record;
mod source;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use tempfile::TempPath;

use crate::state::db::{Cancel, Control, Role};
use crate::state::error::{Error, Result};
use crate::state::sqlite::{Access, Conn, format};
use crate::sys::files;
use pages::Pages;
use source::Source;

/// The first SQLite whose trigrams go on after a NUL; see `sqlite/trigram.rs`.
const SKIPS_NUL_SINCE: u32 = 3_048_000;

/// What is in the new database, and what is not.
#[derive(Debug, Default, Serialize)]
pub struct Inventory {
    pub sessions: u64,
    pub messages: u64,
    /// `None` if no index is left to tell, or the WAL is damaged and the rest is whole.
    pub lost_messages: Option<u64>,
    /// How many of those each session lost, as far as an index tells.
    pub lost_by_session: BTreeMap<String, u64>,
    /// The ids of messages that were kept although part of their text looks overwritten.
    pub garbled_messages: Vec<i64>,
    /// Sessions whose own row is lost, and was made anew for their messages.
    pub remade_sessions: Vec<String>,
    /// Tables that had unreadable parts, and so may lack rows.
    pub damaged_tables: Vec<String>,
    /// Tables, indexes and triggers that could not be made again.
    pub left_out: Vec<String>,
    /// Whether the commits in the file's `-wal` are included.
    pub used_wal: bool,
    /// Whether it has commits that were left out, because the file is sounder without them.
    pub ignored_wal: bool,
    /// Whether it is damaged, so that its newest commits cannot be read.
    pub damaged_wal: bool,
}

impl Inventory {
    /// Whether every row and the whole schema were read.
    pub fn is_whole(&self) -> bool {
        self.damaged_tables.is_empty() && self.left_out.is_empty()
    }
}

/// A sound database, synced and with no WAL, that is removed unless it is given a name.
pub struct Salvaged {
    pub file: TempPath,
    pub report: Inventory,
}

/// Makes a new database in `folder` from `damaged`, which is only read. This process must not
/// have that open through SQLite. `nul_ends_trigrams` is the rule of Hermes's SQLite, if known.
pub fn salvage(damaged: &Path, folder: &Path, nul_ends_trigrams: bool) -> Result<Salvaged> {
    let pages = Pages::open(damaged).map_err(Error::io("read", damaged))?;
    let attempt = |pages: &Pages| attempt(pages, folder, nul_ends_trigrams);
    let wal = files::companion(damaged, "-wal");
    let mut best = match pages.with_wal(&wal).map_err(Error::io("read", &wal))? {
        None => attempt(&pages)?,
        Some(newer) => match attempt(&newer)? {
            whole if whole.report.is_whole() => whole,
            // A WAL that belongs to another version of the file may be the very damage.
            first => match attempt(&pages)? {
                mut alone
                    if alone.report.damaged_tables.len() < first.report.damaged_tables.len() =>
                {
                    alone.report.ignored_wal = true;
                    alone
                }
                _ => first,
            },
        },
    };
    if best.report.sessions + best.report.messages == 0 && !best.report.is_whole() {
        let path = damaged.display();
        return Err(Error::Invalid(format!("{path} holds no session or message that can be read")));
    }
    let is_damaged = File::open(&wal).and_then(|wal| format::has_unreachable_commits(&wal));
    if wal.exists() && is_damaged.map_err(Error::io("read", &wal))? {
        best.report.damaged_wal = true;
        best.report.lost_messages.take_if(|count| *count == 0);
    }
    Ok(best)
}

/// The highest id of a message that can be reached in `damaged` or its WAL; 0 if there is none.
pub fn last_message_id(damaged: &Path) -> Result<i64> {
    let pages = Pages::open(damaged).map_err(Error::io("read", damaged))?;
    let wal = files::companion(damaged, "-wal");
    let newer = pages.with_wal(&wal).map_err(Error::io("read", &wal))?;
    Ok(Source::survey(newer.as_ref().unwrap_or(&pages)).last_message_id())
}

fn attempt(pages: &Pages, folder: &Path, nul_ends_trigrams: bool) -> Result<Salvaged> {
    let file = tempfile::Builder::new().prefix(".partial-").tempfile_in(folder);
    let file = file.map_err(Error::io("write in", folder))?.into_temp_path();
    let control = Control::new(&Arc::default(), Role::Command, Cancel::default());
    let conn = Conn::open(&file, Access::ReadWrite, control)?;
    conn.execute_batch(
        "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA cache_size = -32768",
    )?;
    let header = pages.header();
    if nul_ends_trigrams || header.is_some_and(|it| it.sqlite_version() < SKIPS_NUL_SINCE) {
        conn.end_trigrams_at_nul()?;
    }
    if let Some(header) = header {
        conn.pragma_update(None::<&str>, "user_version", header.user_version())?;
        conn.pragma_update(None::<&str>, "application_id", header.application_id())?;
    }
    let report = rebuild::fill(&conn, Source::survey(pages))?;
    let check: String = conn.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if check != "ok" {
        return Err(Error::Unavailable(format!("the new database fails its check: {check}")));
    }
    drop(conn);
    File::open(&file).and_then(|open| open.sync_all()).map_err(Error::io("write", &file))?;
    Ok(Salvaged { file, report: Inventory { used_wal: pages.has_wal(), ..report } })
}
