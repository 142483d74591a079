//! The `checkpoint` and `vacuum` commands, as a proxy runs them.

use super::request::NoRows;
use super::{Job, Proxy, Request};
use crate::state::checkpoint::{Caller, CheckpointReason, CheckpointRequest};
use crate::state::db::space;
use crate::state::error::{Error, Result};
use crate::state::sqlite::{CheckpointMode, Checkpointed, Conn, FtsIndex, IndexGap};

impl Proxy {
    pub fn checkpoint(&self, mode: CheckpointMode) -> Result<Checkpointed> {
        self.checkpoint_for(CheckpointReason::Unstated, mode)
    }

    /// The same steps as Hermes's own vacuum, after making anew each index that lacks rows.
    pub fn vacuum(&mut self) -> Result<()> {
        let gaps = self.with_conn(|conn| {
            space::require_for_vacuum(conn, self.db().file().path())?;
            IndexGap::all(conn)
        })?;
        for gap in &gaps {
            self.run_script(gap.index.rebuild_command())?;
            self.db().damage().withdraw(IndexGap::WORDS);
        }
        self.with_conn(|conn| {
            FtsIndex::all(conn)?.iter().try_for_each(|index| {
                self.services.merger.optimize(&self.slot, conn, index, self.timeout())
            })
        })?;
        self.checkpoint_for(CheckpointReason::BeforeVacuum, CheckpointMode::Truncate)?;
        self.run_script("VACUUM".into())
    }

    fn run_script(&mut self, sql: String) -> Result<()> {
        self.serve(Request::new(Job::Script(sql)), &mut NoRows).error.map_or(Ok(()), Err)
    }

    fn checkpoint_for(
        &self,
        reason: CheckpointReason,
        mode: CheckpointMode,
    ) -> Result<Checkpointed> {
        let request = CheckpointRequest {
            mode,
            reason,
            hook_says_passive: false,
            is_routine: false,
            backup_running: self.services.recovery.backups.is_running(),
            schema: None,
            timeout: self.timeout(),
        };
        self.with_conn(|conn| {
            // A connection finds the WAL only by reading.
            conn.execute_batch("PRAGMA schema_version")?;
            let caller = Caller { slot: &self.slot, conn, has_turn: false };
            self.services.checkpointer.on_request(caller, request)
        })
    }

    fn with_conn<T>(&self, work: impl FnOnce(&Conn) -> Result<T>) -> Result<T> {
        let state = self.slot.lock();
        let conn = state.conn().ok_or_else(Error::interrupted)?;
        work(conn).inspect_err(|error| self.db().damage().note(error))
    }
}
