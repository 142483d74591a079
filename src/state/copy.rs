//! Copying one database into another through SQLite's backup interface.

use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};

use super::actor::Actor;
use super::error::{Error, Result};

const PAGES_PER_STEP: i32 = 1024;

/// Copies one snapshot of `source`, in one transaction of `target`.
/// `progress` gets the pages done and their total after each step.
pub fn pages(
    source: &Connection,
    target: &mut Connection,
    actor: &Actor,
    mut progress: impl FnMut(u64, u64) -> Result<()>,
) -> Result<()> {
    // Without a read transaction around it, the copy starts over after every write.
    let _snapshot = source.is_autocommit().then(|| source.unchecked_transaction()).transpose()?;
    source.execute_batch("PRAGMA schema_version")?;
    let backup = Backup::new(source, target)?;
    loop {
        let step = backup.step(PAGES_PER_STEP)?;
        let state = backup.progress();
        let (left, total) = (state.remaining.unsigned_abs(), state.pagecount.unsigned_abs());
        progress((total - left).into(), total.into())?;
        match step {
            StepResult::Done => return Ok(()),
            StepResult::More if actor.should_stop() || actor.is_abandoned() => {
                return Err(Error::interrupted());
            }
            StepResult::More => {}
            _ => return Err(Error::locked()),
        }
    }
}
