//! The writer queue: the write lock goes to whoever asked first.
//!
//! SQLite's own lock still decides who may write, so other processes stay safe. The
//! queue only replaces sleeping and retrying, which lets a writer starve.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::actor::{Activity, Phase, Signals};
use super::error::{Error, Result};
use super::seat::Seat;
use super::stats::Stats;
use crate::sys::sync::lock;

/// How long a holder may keep others waiting while it does nothing.
const IDLE_HOLDER_LIMIT: Duration = Duration::from_secs(5);
/// How long a transaction waits for a holder that is at work.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// How long anyone waits for a slice of the layer's own maintenance.
const MAINTENANCE_WAIT: Duration = Duration::from_secs(5);
/// How often a waiter looks at the holder and at its own reasons to give up.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

/// How long to wait for a turn.
#[derive(Clone, Copy)]
pub struct Patience {
    /// The client's busy timeout.
    pub timeout: Duration,
    /// Whether the timeout is suspended while the holder runs a statement.
    pub outlasts_work: bool,
}

pub struct Queue {
    signals: Arc<Signals>,
    stats: Arc<Stats>,
    line: Mutex<Line>,
}

#[derive(Default)]
struct Line {
    holder: Option<Arc<Seat>>,
    waiters: VecDeque<(Arc<Seat>, Thread)>,
    /// When a client first had to wait for the present holder.
    contested_since: Option<Instant>,
    /// When a client last finished writing.
    last_write: Option<Instant>,
}

/// The right to write. Dropping it wakes the next in line.
pub struct Turn(Arc<Queue>);

impl Drop for Turn {
    fn drop(&mut self) {
        let mut line = lock(&self.0.line);
        if line.holder.take().is_some_and(|holder| !holder.actor.background) {
            line.last_write = Some(Instant::now());
        }
        let next = line.waiters.pop_front().map(|(seat, thread)| {
            line.holder = Some(seat);
            thread
        });
        let waiting = self.0.count_waiting(&line);
        line.contested_since = (waiting > 0).then(Instant::now);
        drop(line);
        if let Some(thread) = next {
            thread.unpark();
        }
    }
}

impl Queue {
    pub fn new(signals: Arc<Signals>, stats: Arc<Stats>) -> Arc<Self> {
        Arc::new(Self { signals, stats, line: Mutex::default() })
    }

    /// For how long no client has written or wanted to.
    pub fn quiet_for(&self) -> Duration {
        let line = lock(&self.line);
        let wanted = line.holder.iter().chain(line.waiters.iter().map(|(seat, _)| seat));
        match wanted.into_iter().any(|seat| !seat.actor.background) {
            true => Duration::ZERO,
            false => line.last_write.map_or(Duration::MAX, |at| at.elapsed()),
        }
    }

    /// Waits for the seat's turn.
    pub fn wait(self: &Arc<Self>, seat: &Arc<Seat>, patience: Patience) -> Result<Turn> {
        let arrived = Instant::now();
        let outcome = self.wait_from(arrived, seat, patience);
        if !seat.actor.background {
            self.stats.note_wait(arrived.elapsed(), outcome.is_ok());
        }
        outcome.map(|()| Turn(self.clone()))
    }

    fn wait_from(&self, arrived: Instant, seat: &Arc<Seat>, patience: Patience) -> Result<()> {
        let mut line = lock(&self.line);
        if line.holder.is_none() {
            line.holder = Some(seat.clone());
            return Ok(());
        }
        line.waiters.push_back((seat.clone(), thread::current()));
        self.count_waiting(&line);
        if !seat.actor.background {
            line.contested_since.get_or_insert(arrived);
        }
        loop {
            // Someone holds the turn for as long as anyone waits.
            let Some(holder) = line.holder.clone().filter(|holder| !Arc::ptr_eq(holder, seat))
            else {
                return Ok(());
            };
            let activity = holder.actor.activity();
            if let (Activity::Idle(since), Some(contested)) = (activity, line.contested_since)
                && !seat.actor.background
                && since.max(contested).elapsed() >= IDLE_HOLDER_LIMIT
            {
                drop(line);
                if holder.evict(since) {
                    tracing::warn!("rolled back a transaction that sat idle while others waited");
                    self.stats.note_eviction();
                }
                line = lock(&self.line);
                continue;
            }
            let limit = patience.limit(arrived, activity, holder.actor.background);
            let left = limit.saturating_duration_since(Instant::now());
            if let Some(error) = self.reason_to_leave(seat, left) {
                line.waiters.retain(|(waiter, _)| !Arc::ptr_eq(waiter, seat));
                self.count_waiting(&line);
                return Err(error);
            }
            drop(line);
            thread::park_timeout(left.min(LOOK_INTERVAL));
            line = lock(&self.line);
        }
    }

    fn reason_to_leave(&self, seat: &Seat, left: Duration) -> Option<Error> {
        if seat.actor.should_stop() || seat.actor.is_abandoned() {
            Some(if self.signals.reached(Phase::Draining) {
                Error::ShuttingDown
            } else {
                Error::interrupted()
            })
        } else {
            (left.is_zero() || seat.actor.is_stale()).then(Error::locked)
        }
    }

    fn count_waiting(&self, line: &Line) -> usize {
        let clients = line.waiters.iter().filter(|(seat, _)| !seat.actor.background).count();
        self.signals.writers_waiting.store(clients, SeqCst);
        clients
    }
}

impl Patience {
    /// When to give up, as things stand.
    fn limit(self, arrived: Instant, holder: Activity, maintenance: bool) -> Instant {
        let outlasts = self.outlasts_work && !self.timeout.is_zero();
        match holder {
            Activity::Running if outlasts => arrived + LONGEST_WAIT.max(self.timeout),
            // Stock has no such holder, so it must cause no error that stock would not give.
            Activity::Running if maintenance => arrived + MAINTENANCE_WAIT.max(self.timeout),
            Activity::Idle(since) | Activity::Blocked(since) if outlasts => {
                since.max(arrived) + self.timeout
            }
            _ => arrived + self.timeout,
        }
    }
}
