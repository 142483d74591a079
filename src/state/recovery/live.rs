//! Holding `state.db` for a restore: every other writer waits, and what is there can be read.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Recovery;
use super::catch_up::Turn;
use crate::state::db::{Cancel, KeepOpen, Role, Slot, WaitLimit, WriteTurn};
use crate::state::error::{Error, Result};
use crate::state::history::time;
use crate::state::sqlite::{Access, Conn};

pub const LOCK_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Live<'r> {
    recovery: &'r Recovery,
    pub slot: Arc<Slot>,
    // The turn ends before the file may close.
    _turn: WriteTurn,
    _keep_open: KeepOpen,
}

impl<'r> Live<'r> {
    /// Waits for the write turn.
    pub fn hold(recovery: &'r Recovery, cancel: &Cancel) -> Result<Self> {
        let db = &recovery.db;
        let _keep_open = db.file().keep_open();
        let slot = db.file().new_slot(Role::Command, cancel.clone());
        let _turn = db.queue().wait(&slot, WaitLimit::IdleTimeout(LOCK_TIMEOUT))?;
        Ok(Self { recovery, slot, _turn, _keep_open })
    }

    /// It is requested by the caller, and when the file must close.
    pub fn cancel(&self) -> Cancel {
        let control = self.slot.control().clone();
        Cancel::when(move || control.must_stop() || control.is_stale())
    }

    /// Runs `work` on a connection that stays in its slot, so that its commit is seen even if the
    /// file is deleted. An error leaves its transaction to be rolled back.
    pub fn with_connection<T>(&self, work: impl FnOnce(&mut Conn) -> Result<T>) -> Result<T> {
        let Recovery { db, history, .. } = self.recovery;
        let run = || {
            let mut state = self.slot.lock();
            let conn = state.connect(|| db.file().open(&self.slot, Access::ReadWrite))?.0;
            self.slot.control().wait_for_locks(Instant::now() + LOCK_TIMEOUT);
            if self.recovery.nul_ends_trigrams() {
                conn.end_trigrams_at_nul()?;
            }
            // A connection finds the WAL only by reading.
            conn.execute_batch("PRAGMA schema_version")?;
            history.watch(conn);
            history.before_write(conn);
            work(conn)
        };
        let result = run();
        db.file().close_slot(&self.slot);
        result
    }

    /// Commits a transaction of [`Self::with_connection`], unless the caller has given up.
    pub fn commit(&self, conn: &Conn) -> Result<()> {
        crate::testing::pause::point("restore-copy");
        if self.cancel().is_requested() {
            return Err(Error::interrupted());
        }
        conn.uninterrupted(|| conn.execute_batch("COMMIT"))?;
        self.recovery.history.after_write(conn);
        self.recovery.checkpointer.after_commit(&self.slot, conn);
        Ok(())
    }

    /// A second connection, for use only while the first is open. Opening it through the file
    /// could wait for the healer, which waits for the first.
    pub fn reader(&self, first: &Conn) -> Result<Conn> {
        let path = self.recovery.db.file().path();
        let reader = Conn::open(path, Access::ReadOnly, self.slot.control().clone())?;
        if reader.file() != first.file() {
            return Err(Error::locked());
        }
        reader.execute_batch("PRAGMA schema_version")?;
        reader.start_capture();
        reader.prepare_capture(0);
        Ok(reader)
    }

    /// With SQLite's write lock held: has the history lead to what `reader` sees, and returns the
    /// time by which `restore --at` finds that.
    pub fn log_present(&self, turn: &Turn, reader: &Conn) -> Result<String> {
        let Recovery { history, catch_up, .. } = self.recovery;
        if !history.is_on() {
            return Err(Error::Unavailable("it is turned off".into()));
        }
        catch_up.close_gaps_under_lock(turn, reader, &self.cancel())?;
        let past = history.past(&self.cancel())?;
        match past.timeline.moments().next_back().filter(|_| past.timeline.is_complete()) {
            Some(last) => Ok(time::text(last.at)),
            None => Err(Error::Unavailable("it does not reach the present".into())),
        }
    }
}
