//! Statements and requests that work on a whole index or the whole database.

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use rusqlite::ffi;

use super::run::{NoRows, Run};
use crate::state::checkpoint::{Occasion, Wish};
use crate::state::error::{Error, Result};
use crate::state::merge::Index;
use crate::state::sqlite::{self, Access, CheckpointMode, Prepared};
use crate::state::{copy, space};
use crate::testing::pause;

impl Run<'_> {
    /// Runs work that a shutdown interrupts at once.
    fn expendably<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.session.seat.actor.expendable.store(true, SeqCst);
        let result = work(self);
        self.session.seat.actor.expendable.store(false, SeqCst);
        result
    }

    pub fn optimize(&mut self, index: Index) -> Result<()> {
        if self.request.deferrable {
            self.session.core.maintenance.merge_later(index);
            return Ok(());
        }
        self.expendably(|run| {
            run.session.core.merge_whole(&run.session.seat, &run.open.conn, &index, run.timeout())
        })
    }

    pub fn vacuum(&mut self, prepared: &Prepared) -> Result<u64> {
        space::require_for_vacuum(&self.open.conn, self.session.core.file.path())?;
        self.sync_in_commit()?;
        let result = self.expendably(|run| {
            pause::point("vacuum");
            let stopped = run.session.seat.actor.should_stop();
            if stopped { Err(Error::interrupted()) } else { run.step(prepared, &mut NoRows) }
        });
        // Even a VACUUM that failed may have filled the WAL.
        let returned = self.return_space();
        result.and_then(|changes| returned.map(|()| changes))
    }

    /// Empties a WAL that holds a whole copy of the database.
    fn return_space(&mut self) -> Result<()> {
        let wish = Wish::new(CheckpointMode::Truncate, Occasion::AfterVacuum, self.timeout());
        self.session.core.checkpoint(&self.session.seat, &self.open.conn, true, wish).map(drop)
    }

    pub fn copy_to(&mut self, path: &Path) -> Result<()> {
        // A client in a container may mean another file by this name, so nothing is overwritten.
        if !path.metadata().is_ok_and(|about| about.len() == 0) {
            return Err(sqlite::error_of(ffi::SQLITE_CANTOPEN));
        }
        let mut target = sqlite::open(path, Access::ReadWrite)?;
        self.session.seat.actor.wait_for_locks(Instant::now() + self.timeout(), false);
        copy::pages(&self.open.conn, &mut target, &self.session.seat.actor, |_, _| Ok(()))
    }

    pub fn copy_from(&mut self, path: &Path) -> Result<()> {
        let source = sqlite::open(path, Access::ReadOnly)?;
        let result = self.sync_in_commit().and_then(|()| self.take_turn(true)).and_then(|()| {
            self.announce_unsettleable()?;
            self.session.seat.actor.wait_for_locks(Instant::now() + self.timeout(), false);
            copy::pages(&source, self.open.conn.exclusive(), &self.session.seat.actor, |_, _| {
                Ok(())
            })?;
            self.return_space()
        });
        result.and(self.finish())
    }
}
