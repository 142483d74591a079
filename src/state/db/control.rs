//! The part of a connection that other threads may touch while it works: what it is doing,
//! and whether it must stop.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::cancel::Cancel;
use super::lifecycle::{Lifecycle, Phase};
use crate::state::sqlite::Supervisor;
use crate::sys::sync::lock;

/// Asking whether a client has hung up costs a system call, so most checks skip it.
const CHECKS_PER_CANCEL_CHECK: u32 = 200;

/// For whom a connection works.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// A client, whose settings are its own.
    #[default]
    Client,
    /// The layer, for a command such as `vacuum` or `restore`. It queues as a client does.
    Command,
    /// The layer, for maintenance or a read. It gives way to clients, and to a shutdown.
    Background,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Running,
    /// Between two statements, since then.
    Idle(Instant),
    /// Waiting for a lock that another process holds, since then.
    Blocked(Instant),
}

/// How long SQLite may wait for a lock.
#[derive(Clone, Copy)]
struct LockWait {
    until: Instant,
    yields_to_writers: bool,
}

pub struct Control {
    lifecycle: Arc<Lifecycle>,
    role: Role,
    cancel: Cancel,
    checks: AtomicU32,
    in_bulk_work: AtomicBool,
    interrupted: AtomicBool,
    /// The lifecycle's epoch when the connection was opened.
    epoch: AtomicU64,
    activity: Mutex<Activity>,
    lock_wait: Mutex<LockWait>,
}

impl Control {
    pub fn new(lifecycle: &Arc<Lifecycle>, role: Role, cancel: Cancel) -> Arc<Self> {
        Arc::new(Self {
            lifecycle: lifecycle.clone(),
            role,
            cancel,
            checks: AtomicU32::new(0),
            in_bulk_work: AtomicBool::new(false),
            interrupted: AtomicBool::new(false),
            epoch: AtomicU64::new(lifecycle.epoch()),
            activity: Mutex::new(Activity::Running),
            lock_wait: Mutex::new(LockWait { until: Instant::now(), yields_to_writers: false }),
        })
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn is_background(&self) -> bool {
        self.role == Role::Background
    }

    pub fn activity(&self) -> Activity {
        *lock(&self.activity)
    }

    pub fn set_activity(&self, activity: Activity) {
        *lock(&self.activity) = activity;
    }

    /// Marks the start of a request. An interrupt that came for an earlier one is forgotten.
    pub fn begin_request(&self) {
        self.interrupted.store(false, SeqCst);
        self.set_activity(Activity::Running);
    }

    /// Stops the request that is running.
    pub fn interrupt(&self) {
        self.interrupted.store(true, SeqCst);
    }

    /// Marks the start or the end of work such as VACUUM.
    pub fn set_bulk_work(&self, is_bulk: bool) {
        self.in_bulk_work.store(is_bulk, SeqCst);
    }

    /// Whether the work in hand can be done again later, so that a shutdown does not wait for it.
    pub fn is_upkeep(&self) -> bool {
        self.is_background() || self.in_bulk_work.load(SeqCst)
    }

    /// Records that the connection is to the file that is in place now.
    pub(super) fn note_opened(&self) {
        self.epoch.store(self.lifecycle.epoch(), SeqCst);
    }

    /// Whether the connection has been told to close.
    pub fn is_stale(&self) -> bool {
        self.epoch.load(SeqCst) != self.lifecycle.epoch()
    }

    pub fn are_writers_waiting(&self) -> bool {
        self.lifecycle.writers_waiting() > 0
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_requested()
    }

    /// Whether to give up between two steps of long work.
    pub fn must_stop(&self) -> bool {
        self.is_told_to_stop() || self.is_cancelled()
    }

    fn is_told_to_stop(&self) -> bool {
        self.interrupted.load(SeqCst)
            || self.lifecycle.reached(Phase::Interrupting)
            || (self.is_upkeep() && (self.lifecycle.reached(Phase::Draining) || self.is_stale()))
    }

    /// Sets how long the next statement waits for SQLite's locks.
    pub fn wait_for_locks(&self, until: Instant) {
        *lock(&self.lock_wait) = LockWait { until, yields_to_writers: false };
    }

    /// Like [`Self::wait_for_locks`], but the wait ends as soon as a client wants to write.
    pub fn wait_for_locks_unless_writers_queue(&self, until: Instant) {
        *lock(&self.lock_wait) = LockWait { until, yields_to_writers: true };
    }
}

impl Supervisor for Control {
    fn should_stop(&self) -> bool {
        self.is_told_to_stop()
            || (self.checks.fetch_add(1, SeqCst) % CHECKS_PER_CANCEL_CHECK
                == CHECKS_PER_CANCEL_CHECK - 1
                && self.is_cancelled())
    }

    fn wait_for_lock(&self, attempts: u32) -> bool {
        let (wait, now) = (*lock(&self.lock_wait), Instant::now());
        let give_up = now >= wait.until
            || (wait.yields_to_writers && self.are_writers_waiting())
            || self.is_stale()
            || self.must_stop();
        if give_up {
            return false;
        }
        let waited = Duration::from_millis(u64::from(attempts) * 5);
        self.set_activity(Activity::Blocked(now.checked_sub(waited).unwrap_or(now)));
        std::thread::sleep(
            Duration::from_millis(u64::from(attempts + 1).min(10)).min(wait.until - now),
        );
        self.set_activity(Activity::Running);
        true
    }
}
