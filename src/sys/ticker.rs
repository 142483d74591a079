//! The pace of a background thread that looks for work at intervals.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::sync::lock;

#[derive(Default)]
pub struct Ticker {
    is_stopped: Mutex<bool>,
    stopping: Condvar,
}

impl Ticker {
    /// Sleeps for this long. False, and at once, when it has been stopped.
    pub fn sleep(&self, time: Duration) -> bool {
        let waited = self.stopping.wait_timeout_while(lock(&self.is_stopped), time, |it| !*it);
        !*waited.unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn stop(&self) {
        *lock(&self.is_stopped) = true;
        self.stopping.notify_all();
    }
}
