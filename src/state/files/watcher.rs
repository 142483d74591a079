//! The daemon's thread that looks at the home's files.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::look::{Memory, Purpose, look_if_on};
use crate::state::db::Database;
use crate::state::error::{Error, Result};
use crate::sys::sync::lock;
use crate::sys::ticker::Ticker;

const TICK: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_secs(120);

pub struct Watcher {
    db: Arc<Database>,
    ticker: Ticker,
    /// With the time at which the latest look that went well began.
    memory: Mutex<(Memory, Option<Instant>)>,
}

impl Watcher {
    pub fn new(db: Arc<Database>) -> Self {
        Self { db, ticker: Ticker::default(), memory: Mutex::default() }
    }

    /// Looks at once, when the first client comes or the last goes, and at intervals.
    pub fn run(&self) {
        let mut last: Option<(Instant, bool)> = None;
        loop {
            let is_used = self.db.stats().snapshot().clients > 0;
            if last.is_none_or(|(at, was_used)| at.elapsed() > INTERVAL || is_used != was_used) {
                // A failure is in the log and in `status`.
                let _ = self.look();
                last = Some((Instant::now(), is_used));
            }
            if !self.ticker.sleep(TICK) {
                return;
            }
        }
    }

    pub fn stop(&self) {
        self.ticker.stop();
    }

    /// Returns once every change from before the call is kept. Callers who wait share one look.
    pub fn look(&self) -> Result<()> {
        let asked = Instant::now();
        let (memory, last_began) = &mut *lock(&self.memory);
        if last_began.is_some_and(|began| began > asked) {
            return Ok(());
        }
        let (began, cancel) = (Instant::now(), self.db.on_shutdown());
        match look_if_on(self.db.home(), memory, Purpose::Routine, &cancel) {
            Ok(()) => *last_began = Some(began),
            Err(Error::Cancelled) => return Err(Error::ShuttingDown),
            Err(error) => {
                tracing::warn!(%error, "cannot keep the home's files");
                return Err(error);
            }
        }
        Ok(())
    }
}
