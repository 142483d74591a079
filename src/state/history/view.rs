//! A read transaction on `state.db` that is known to match one record of the log.

use std::sync::Arc;
use std::time::Instant;

use super::History;
use super::log::{Cause, Event};
use super::schema::Schema;
use super::time::Moment;
use crate::state::db::{Cancel, OpenConnection, Role, Slot, WaitLimit};
use crate::state::error::{Error, Result};
use crate::state::schedule::TURN_TIMEOUT;
use crate::state::sqlite::Access;

/// It sees each commit up to `moment`, and no later one. Whoever has it must not open or check
/// `state.db` again, and must stop when [`Self::cancel`] says so.
pub struct View<'h> {
    history: &'h History,
    pub conn: OpenConnection,
    slot: Arc<Slot>,
    pub moment: Moment,
}

impl<'h> View<'h> {
    /// Takes the write turn for an instant. A commit that the log lacks becomes a suspected gap.
    pub fn open(history: &'h History) -> Result<Self> {
        let file = history.db.file();
        file.check();
        let slot = file.new_slot(Role::Background, Cancel::default());
        let conn = file.open(&slot, Access::ReadOnly)?;
        slot.control().wait_for_locks(Instant::now() + TURN_TIMEOUT);
        // A connection finds the WAL only by reading.
        conn.execute_batch("PRAGMA schema_version")?;
        conn.start_capture();
        conn.prepare_capture(0);
        let mut view = Self { history, conn, slot, moment: Moment::default() };
        view.renew(|_| Ok(())).map(|()| view)
    }

    /// Moves on to the present, for a comparison: the recorder keeps the later commits in mind.
    /// With `for_base` a segment ends here, so that the log before can be removed one day.
    pub fn begin_comparison(&mut self, for_base: bool) -> Result<()> {
        let history = self.history;
        self.renew(|_| {
            let mut recorder = history.recorder();
            recorder.keep_recent_rows(true);
            if for_base {
                recorder.try_log(Event::Mark)?;
                recorder.close_segment();
            }
            Ok(())
        })
    }

    /// Moves on to the present, and logs the schema as it is there.
    pub fn log_schema(&mut self) -> Result<()> {
        let history = self.history;
        self.renew(|conn| {
            let (schema, mut recorder) = (Schema::read(conn)?, history.recorder());
            recorder.suspect(Cause::Schema);
            recorder.try_log(Event::Schema(&schema.to_json()))
        })
    }

    /// `in_turn` runs before any further commit is logged.
    fn renew(&mut self, in_turn: impl FnOnce(&OpenConnection) -> Result<()>) -> Result<()> {
        let (conn, control) = (&self.conn, self.slot.control());
        conn.roll_back();
        let _turn = self.history.db.queue().wait(&self.slot, WaitLimit::Timeout(TURN_TIMEOUT))?;
        control.wait_for_locks_unless_writers_queue(Instant::now() + TURN_TIMEOUT);
        let version = conn.version();
        conn.execute_batch("BEGIN; PRAGMA schema_version")?;
        if version.is_none() || conn.version() != version {
            // Another process committed meanwhile.
            return Err(Error::locked());
        }
        self.history.recorder().observe(version);
        in_turn(conn)?;
        self.moment = Moment::now(self.history.recorder().position().last_seq);
        Ok(())
    }

    /// It is requested when the file must close.
    pub fn cancel(&self) -> Cancel {
        let control = self.slot.control().clone();
        Cancel::when(move || control.must_stop())
    }
}
