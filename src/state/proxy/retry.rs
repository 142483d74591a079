//! Keeping a client from seeing an error that the layer has since put right.
//!
//! Hermes 0.22 stops writing for good once it sees a corruption error, so it gets one only if the
//! database stays damaged.

use std::time::{Duration, Instant};

use rusqlite::ffi;
use rusqlite::types::ValueRef;

use super::{Job, Outcome, Proxy, Request, RowSink};
use crate::state::error::{Error, Result};
use crate::state::sqlite::classify;

/// The files may be damaged again while a request is repeated, but not for ever.
const ATTEMPTS: usize = 3;
const CHECK_LIFETIME: Duration = Duration::from_millis(2);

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

impl Proxy {
    /// Carries out one request. Its rows go to `rows`, even if it then fails.
    pub fn serve(&mut self, request: Request, rows: &mut dyn RowSink) -> Outcome {
        let (mut rows, mut attempts) = (Watched { rows, has_rows: false }, 0);
        if !self.can_skip_check(&request) {
            self.db().file().check();
            self.checked_at = Instant::now();
        }
        let continues_transaction = self.in_transaction();
        loop {
            let mut outcome = self.attempt(&request, &mut rows);
            attempts += 1;
            self.db().file().check_for_new_wal();
            if !outcome.error.as_ref().is_some_and(|error| self.is_put_right(error)) {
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

    /// The files are checked as a transaction begins and before it commits. In between that is
    /// needed only if it lasts.
    fn can_skip_check(&self, request: &Request) -> bool {
        matches!(&request.job, Job::Execute(sql, _) if !classify::may_end_transaction(sql))
            && self.checked_at.elapsed() < CHECK_LIFETIME
            && self.in_transaction()
    }

    fn is_put_right(&self, error: &Error) -> bool {
        if error.is(ffi::SQLITE_FULL)
            || matches!(error, Error::Sqlite { code: ffi::SQLITE_IOERR_SHMSIZE, .. })
        {
            return self.services.recovery.room.after_full_disk();
        }
        (error.is_damage() || error.is(ffi::SQLITE_BUSY))
            && self.db().file().was_put_right(self.control())
    }
}
