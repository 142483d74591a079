//! Getting a long checkpoint's pages to the disk while it runs.
//!
//! SQLite syncs the main file once, in the checkpoint that reaches the end of the WAL. Under
//! steady writes that is the one in a writer's turn, which would then wait for every page that
//! the checkpoints before it copied. One large sync also holds up each commit's own.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::state::error::Result;
use crate::state::sqlite::{self, Access};

/// A checkpoint that is over by then has copied little, as when a reader is in its way.
const SHORT: Duration = Duration::from_millis(10);
const PAUSE: Duration = Duration::from_millis(2);

/// Runs `checkpoint` while another thread syncs `database` again and again.
///
/// This only moves work forward in time. SQLite's own sync still decides whether the WAL may be
/// reused, and Linux reports a failed write to each descriptor that was open.
pub fn alongside<T>(database: &Path, checkpoint: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel();
        let _ = thread::Builder::new().name("writeback".into()).spawn_scoped(scope, move || {
            if let Err(error) = sync_until(&ended, database) {
                tracing::warn!(%error, "cannot sync state.db during a checkpoint");
            }
        });
        checkpoint()
    })
}

fn sync_until(ended: &Receiver<()>, database: &Path) -> Result<()> {
    let goes_on_after = |wait| ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
    if !goes_on_after(SHORT) {
        return Ok(());
    }
    let db = sqlite::open(database, Access::ReadOnly)?;
    while goes_on_after(PAUSE) {
        sqlite::sync_database(&db)?;
    }
    sqlite::sync_database(&db)
}
