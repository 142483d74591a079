//! Keeping a client from seeing an error that the layer has since put right.
//!
//! Hermes 0.22 stops writing for good once it sees a corruption error, so it gets one only if the
//! database stays damaged.

use rusqlite::ffi;
use rusqlite::types::ValueRef;

use super::{Job, Outcome, Request, RowSink, Session};
use crate::state::error::{Error, Result};

/// The files may be damaged again while a request is repeated, but not for ever.
const ATTEMPTS: usize = 3;

/// Passes rows on, and remembers that it did, since they cannot be taken back.
struct Watched<'a> {
    rows: &'a mut dyn RowSink,
    has_rows: bool,
}

impl RowSink for Watched<'_> {
    fn row(&mut self, values: &mut dyn ExactSizeIterator<Item = ValueRef<'_>>) -> Result<()> {
        self.has_rows = true;
        self.rows.row(values)
    }
}

impl Session {
    /// Carries out one request. Its rows go to `rows`, even if it then fails.
    pub fn serve(&mut self, request: Request, rows: &mut dyn RowSink) -> Outcome {
        let (mut rows, mut attempts) = (Watched { rows, has_rows: false }, 0);
        self.db().file().check();
        let continues_transaction = self.in_transaction();
        loop {
            let mut outcome = self.attempt(&request, &mut rows);
            attempts += 1;
            self.db().file().check_for_new_wal();
            let may_pass = |error: &Error| error.is_damage() || error.is(ffi::SQLITE_BUSY);
            if !outcome.error.as_ref().is_some_and(may_pass)
                || !self.db().file().was_put_right(self.control())
            {
                return outcome;
            }
            // Only a single statement is sure to have left nothing behind.
            let can_repeat = matches!(request.job, Job::Execute(..)) && !rows.has_rows;
            if continues_transaction {
                self.lose_transaction();
            } else if can_repeat && attempts < ATTEMPTS {
                self.slot.lock().set_lost_transaction(false);
                continue;
            }
            // On this error Hermes repeats the whole transaction.
            outcome.error = Some(Error::locked());
            outcome.in_transaction = self.in_transaction();
            return outcome;
        }
    }
}
