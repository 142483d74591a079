//! One user of `state.db` as the others see it: what it is doing, and when it must stop.

use std::sync::atomic::{
    AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering::SeqCst,
};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::sys::sync::lock;

/// Asking whether a client is still there costs a system call, so most checks skip it.
const CHECKS_PER_PROBE: u32 = 200;

/// How far a shutdown has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// No new work starts; open transactions may finish.
    Draining = 1,
    /// Whatever still runs is interrupted.
    Interrupting,
    /// No connection opens any more.
    Closed,
}

/// Facts about the whole layer that every actor watches.
#[derive(Default)]
pub struct Signals {
    phase: AtomicU8,
    /// Once raised, this counts as [`Phase::Draining`].
    pub stop_flag: OnceLock<Arc<AtomicBool>>,
    /// Goes up whenever all connections must close.
    pub generation: AtomicU64,
    /// Clients waiting in the writer queue.
    pub writers_waiting: AtomicUsize,
}

impl Signals {
    pub fn enter(&self, phase: Phase) {
        self.phase.fetch_max(phase as u8, SeqCst);
    }

    pub fn reached(&self, phase: Phase) -> bool {
        self.phase.load(SeqCst) >= phase as u8
            || (phase == Phase::Draining
                && self.stop_flag.get().is_some_and(|flag| flag.load(SeqCst)))
    }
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

/// Tells whether whoever asked for the work has gone away.
pub type Probe = Box<dyn Fn() -> bool + Send + Sync>;

pub struct Actor {
    signals: Arc<Signals>,
    /// The layer's own maintenance, as opposed to a client.
    pub background: bool,
    gone: Option<Probe>,
    checks: AtomicU32,
    /// Set during work that a shutdown does not wait for, such as VACUUM.
    pub expendable: AtomicBool,
    pub interrupted: AtomicBool,
    generation: AtomicU64,
    activity: Mutex<Activity>,
    lock_wait: Mutex<LockWait>,
}

impl Actor {
    pub fn new(signals: &Arc<Signals>, background: bool, gone: Option<Probe>) -> Arc<Self> {
        Arc::new(Self {
            signals: signals.clone(),
            background,
            gone,
            checks: AtomicU32::new(0),
            expendable: AtomicBool::new(background),
            interrupted: AtomicBool::new(false),
            generation: AtomicU64::new(signals.generation.load(SeqCst)),
            activity: Mutex::new(Activity::Running),
            lock_wait: Mutex::new(LockWait { until: Instant::now(), yields_to_writers: false }),
        })
    }

    pub fn activity(&self) -> Activity {
        *lock(&self.activity)
    }

    pub fn set_activity(&self, activity: Activity) {
        *lock(&self.activity) = activity;
    }

    /// Records that the actor's connection is to the file that is in place now.
    pub fn opened(&self) {
        self.generation.store(self.signals.generation.load(SeqCst), SeqCst);
    }

    /// Whether the actor's connection has been told to close.
    pub fn is_stale(&self) -> bool {
        self.generation.load(SeqCst) != self.signals.generation.load(SeqCst)
    }

    pub fn is_abandoned(&self) -> bool {
        self.gone.as_ref().is_some_and(|gone| gone())
    }

    /// Whether the running statement should be interrupted.
    pub fn should_stop(&self) -> bool {
        self.interrupted.load(SeqCst)
            || self.signals.reached(Phase::Interrupting)
            || (self.expendable.load(SeqCst)
                && (self.signals.reached(Phase::Draining) || self.is_stale()))
            || (self.checks.fetch_add(1, SeqCst) % CHECKS_PER_PROBE == CHECKS_PER_PROBE - 1
                && self.is_abandoned())
    }

    /// Sets how long the next statement waits for SQLite's locks.
    pub fn wait_for_locks(&self, until: Instant, yields_to_writers: bool) {
        *lock(&self.lock_wait) = LockWait { until, yields_to_writers };
    }

    /// SQLite's busy handler: sleeps a little and says whether to try again.
    pub fn wait_for_lock(&self, attempts: u32) -> bool {
        let (wait, now) = (*lock(&self.lock_wait), Instant::now());
        let give_up = now >= wait.until
            || (wait.yields_to_writers && self.signals.writers_waiting.load(SeqCst) > 0)
            || self.should_stop()
            || self.is_stale()
            || self.is_abandoned();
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
