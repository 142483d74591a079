//! The `checkpoint` and `vacuum` commands, as a session runs them.

use super::request::NoRows;
use super::{Job, Request, Session};
use crate::state::checkpoint::{Caller, CheckpointReason, CheckpointRequest};
use crate::state::error::{Error, Result};
use crate::state::recovery::space;
use crate::state::sqlite::{CheckpointMode, Checkpointed, Conn, FtsIndex};

impl Session {
    pub fn checkpoint(&self, mode: CheckpointMode) -> Result<Checkpointed> {
        self.checkpoint_for(CheckpointReason::Unstated, mode)
    }

    /// The same steps as Hermes's own vacuum.
    pub fn vacuum(&mut self) -> Result<()> {
        self.with_conn(|conn| {
            space::require_for_vacuum(conn, self.db().file().path())?;
            FtsIndex::all(conn)?.iter().try_for_each(|index| {
                self.services.merger.optimize(&self.slot, conn, index, self.timeout())
            })
        })?;
        self.checkpoint_for(CheckpointReason::BeforeVacuum, CheckpointMode::Truncate)?;
        let outcome = self.serve(Request::new(Job::Script("VACUUM".into())), &mut NoRows);
        outcome.error.map_or(Ok(()), Err)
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
            backup_running: self.services.backups.is_running(),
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
