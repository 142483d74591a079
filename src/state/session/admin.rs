//! The `checkpoint` and `vacuum` commands, as a session runs them.

use super::{Job, Request, Session};
use crate::state::checkpoint::{Occasion, Wish};
use crate::state::error::{Error, Result};
use crate::state::merge::Index;
use crate::state::sqlite::{CheckpointMode, Checkpointed, Conn};

impl Session {
    pub fn checkpoint(&mut self, mode: CheckpointMode) -> Result<Checkpointed> {
        self.checkpoint_for(mode, Occasion::Request)
    }

    /// The same steps as Hermes's `SessionDB.vacuum`.
    pub fn vacuum(&mut self) -> Result<()> {
        let timeout = self.settings.busy_timeout;
        self.with_conn(|session, conn| {
            crate::state::space::require_for_vacuum(conn, session.core.file.path())?;
            Index::all(conn)?
                .iter()
                .try_for_each(|index| session.core.merge_whole(&session.seat, conn, index, timeout))
        })?;
        self.checkpoint_for(CheckpointMode::Truncate, Occasion::BeforeVacuum)?;
        self.collect(Request::new(Job::Script("VACUUM".into()))).map(drop)
    }

    fn checkpoint_for(&mut self, mode: CheckpointMode, occasion: Occasion) -> Result<Checkpointed> {
        let wish = Wish::new(mode, occasion, self.settings.busy_timeout);
        self.with_conn(|session, conn| {
            conn.execute_batch("PRAGMA schema_version")?;
            session.core.checkpoint(&session.seat, conn, false, wish)
        })
    }

    fn with_conn<T>(&self, work: impl FnOnce(&Self, &Conn) -> Result<T>) -> Result<T> {
        let place = self.seat.lock();
        let open = place.open.as_ref().ok_or_else(Error::interrupted)?;
        work(self, &open.conn).inspect_err(|error| self.core.note_damage(error))
    }
}
