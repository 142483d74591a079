//! Noting how `state.db` is left. Otherwise the next client would find the file changed, and all
//! its rows would have to be compared with the log.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::History;
use crate::state::db::Slot;
use crate::state::error::Result;
use crate::state::sqlite::Conn;

/// Enough for a background checkpoint to end. A long merge must not hold up a client's close.
const PATIENCE: Duration = Duration::from_secs(1);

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
        // This connection is the last to close. If that were a client's read-only one, the WAL
        // would be left, and copied into the file once more.
        let note = |slot: &_, conn: &_| self.note_rest(slot, conn);
        if let Err(error) = self.db.with_maintenance_connection_by(Instant::now() + PATIENCE, note)
        {
            tracing::debug!(%error, "cannot note how state.db was left");
        }
    }

    fn note_rest(&self, slot: &Arc<Slot>, conn: &Conn) -> Result<()> {
        self.checkpointer.before_last_close(slot, conn)?;
        self.watch(conn);
        self.before_write(conn);
        if let Some(versions) = conn.versions_at_rest() {
            self.with_recorder(|recorder| recorder.rest(versions));
        }
        Ok(())
    }
}
