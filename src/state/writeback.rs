//! Getting a long checkpoint's pages to the disk while it runs.
//!
//! SQLite syncs the main file once, in the checkpoint that reaches the end of the WAL. Under
//! steady writes that is the one in a writer's turn, which would then wait for every page that
//! the checkpoints before it copied. One large sync also holds up each commit's own.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use super::sqlite::{self, Access};

const PAUSE: Duration = Duration::from_millis(2);

/// Runs `checkpoint` while another thread syncs `database` again and again.
///
/// This only moves work forward in time. A failure is left for SQLite's own sync to report,
/// which Linux does once for each descriptor.
pub fn alongside<T>(database: &Path, checkpoint: impl FnOnce() -> T) -> T {
    let done = AtomicBool::new(false);
    let sync_until_done = || {
        let Ok(db) = sqlite::open(database, Access::ReadOnly) else { return };
        loop {
            let is_last = done.load(SeqCst);
            if sqlite::sync_database(&db).is_err() || is_last {
                return;
            }
            thread::sleep(PAUSE);
        }
    };
    thread::scope(|scope| {
        let _ =
            thread::Builder::new().name("writeback".into()).spawn_scoped(scope, sync_until_done);
        let _done = SetOnDrop(&done);
        checkpoint()
    })
}

/// Ends the thread after a panic too, since the scope waits for it.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}
