//! Copying one database into another through SQLite's backup interface.

use std::fs::File;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};

use crate::state::db::Control;
use crate::state::error::{Error, Result};
use crate::state::sqlite::{self, Access, Conn, CopyTarget};

const PAGES_PER_STEP: i32 = 1024;

/// Copies one snapshot of `source`, in one transaction of `target`.
/// `progress` gets the pages done and their total after each step.
pub fn pages(
    source: &Connection,
    target: &mut impl CopyTarget,
    control: &Control,
    progress: impl FnMut(u64, u64) -> Result<()>,
) -> Result<()> {
    // Without a read transaction around it, the copy starts over after every write.
    let _snapshot = source.is_autocommit().then(|| source.unchecked_transaction()).transpose()?;
    source.execute_batch("PRAGMA schema_version")?;
    finish(&target.start_copy(source)?, control, progress)
}

/// Overwrites a live database with `source`, in one transaction.
///
/// `when_locked` runs once no other process can write, and may still read `target` and change
/// `source` through other connections. Without a WAL the lock keeps readers out too, so there it
/// runs just before.
pub fn over(
    source: &Connection,
    target: &mut Conn,
    control: &Control,
    when_locked: impl FnOnce() -> Result<()>,
    progress: impl Fn(u64, u64),
) -> Result<()> {
    let mode: String = target.query_row("PRAGMA journal_mode", [], |row| row.get(0))?;
    let backup = target.start_copy(source)?;
    if mode == "wal" && backup.step(0)? != StepResult::More {
        return Err(Error::locked());
    }
    when_locked()?;
    finish(&backup, control, |done, total| {
        progress(done, total);
        Ok(())
    })
}

fn finish(
    backup: &Backup,
    control: &Control,
    mut progress: impl FnMut(u64, u64) -> Result<()>,
) -> Result<()> {
    loop {
        if control.must_stop() {
            return Err(Error::interrupted());
        }
        let step = backup.step(PAGES_PER_STEP)?;
        let state = backup.progress();
        let (left, total) = (state.remaining.unsigned_abs(), state.pagecount.unsigned_abs());
        progress((total - left).into(), total.into())?;
        match step {
            StepResult::Done => return Ok(()),
            StepResult::More => {}
            _ => return Err(Error::locked()),
        }
    }
}

/// Copies a database into the empty file at `path`, as one self-contained file on disk.
pub fn to_file(
    source: &Connection,
    path: &Path,
    control: &Control,
    progress: impl Fn(u64, u64),
) -> Result<()> {
    let file = File::options().write(true).open(path).map_err(Error::io("open", path))?;
    let sync = || file.sync_data().map_err(Error::io("write", path));
    let mut target = sqlite::open(path, Access::ReadWrite)?;
    target.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    pages(source, &mut target, control, |done, total| {
        progress(done, total);
        // One large sync at the end would hold up every commit's own.
        sync()
    })?;
    drop(target);
    // Bytes 18 and 19 of the header say "WAL", and even a reader would then add two files.
    if file.metadata().is_ok_and(|about| about.len() > 0) {
        std::os::unix::fs::FileExt::write_all_at(&file, &[1, 1], 18)
            .map_err(Error::io("write", path))?;
    }
    sync()
}
