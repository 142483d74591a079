//! Noting how `state.db` is left. Otherwise the next client would find the file changed, and all
//! its rows would have to be compared with the log.

use std::sync::Arc;

use super::History;
use crate::state::db::{Cancel, Role, Slot};
use crate::state::error::Result;
use crate::state::sqlite::Access;

impl History {
    /// The caller still keeps the file open, and holds no slot.
    pub fn last_client_left(&self) {
        let file = self.db.file();
        if !self.is_on() || self.with_recorder(|recorder| recorder.knows_the_file()) {
            return;
        }
        // Opening a damaged file again could cost it its WAL.
        if !file.passes_check() || !file.companion("-wal").exists() {
            return;
        }
        // The client's connection may be read-only, and the maintenance one busy with a merge.
        let slot = file.new_slot(Role::Background, Cancel::default());
        if let Err(error) = self.note_rest(&slot) {
            tracing::debug!(%error, "cannot note how state.db was left");
        }
        file.close_slot(&slot);
    }

    fn note_rest(&self, slot: &Arc<Slot>) -> Result<()> {
        let mut state = slot.lock();
        let (conn, _) = state.connect(|| self.db.file().open(slot, Access::ReadWrite))?;
        // A connection finds the WAL only by reading.
        conn.execute_batch("PRAGMA schema_version")?;
        self.checkpointer.before_last_close(slot, conn)?;
        self.watch(conn);
        self.before_write(conn);
        if let Some(versions) = conn.versions_at_rest() {
            self.with_recorder(|recorder| recorder.rest(versions));
        }
        Ok(())
    }
}
