//! The write queue: the write lock goes to whoever asked first.
//!
//! SQLite's own lock still decides who may write, so other processes stay safe. The
//! queue only replaces sleeping and retrying, which lets a writer starve.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::control::{Activity, Control};
use super::lifecycle::{Lifecycle, Phase};
use crate::state::error::{Error, Result};
use crate::state::stats::Stats;
use crate::sys::sync::lock;

/// How long a holder may keep others waiting while it does nothing.
const IDLE_HOLDER_LIMIT: Duration = Duration::from_secs(5);
/// How long a transaction waits for a holder that is at work.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// How long anyone waits for a slice of the layer's own maintenance.
const MAINTENANCE_WAIT: Duration = Duration::from_secs(5);
/// How often a waiter looks at the holder and at its own reasons to give up.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

/// What the queue needs of those in it.
pub trait Writer: Send + Sync {
    fn control(&self) -> &Control;
    /// Rolls back and drops the turn, if the writer is still idle since that moment.
    fn evict(&self, idle_since: Instant) -> bool;
}

/// How long to wait for a turn.
#[derive(Clone, Copy)]
pub enum WaitLimit {
    /// This long, whatever the holder does.
    Timeout(Duration),
    /// This long, not counting the time in which the holder runs a statement.
    IdleTimeout(Duration),
}

pub struct WriteQueue {
    lifecycle: Arc<Lifecycle>,
    stats: Arc<Stats>,
    idle_holder_limit: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    holder: Option<Arc<dyn Writer>>,
    waiters: VecDeque<(Arc<dyn Writer>, Thread)>,
    /// When a client first had to wait for the present holder.
    contested_since: Option<Instant>,
    /// When a client last finished writing.
    last_write: Option<Instant>,
}

/// The right to write. Dropping it wakes the next in line.
pub struct WriteTurn(Arc<WriteQueue>);

impl Drop for WriteTurn {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        if state.holder.take().is_some_and(|holder| !holder.control().is_background()) {
            state.last_write = Some(Instant::now());
        }
        let next = state.waiters.pop_front().map(|(writer, thread)| {
            state.holder = Some(writer);
            thread
        });
        let waiting = self.0.count_waiting(&state);
        state.contested_since = (waiting > 0).then(Instant::now);
        drop(state);
        if let Some(thread) = next {
            thread.unpark();
        }
    }
}

impl WriteQueue {
    pub(super) fn new(lifecycle: Arc<Lifecycle>, stats: Arc<Stats>) -> Arc<Self> {
        let idle_holder_limit = IDLE_HOLDER_LIMIT;
        Arc::new(Self { lifecycle, stats, idle_holder_limit, state: Mutex::default() })
    }

    /// For how long no client has written or wanted to.
    pub fn quiet_for(&self) -> Duration {
        let state = lock(&self.state);
        let mut writers = state.holder.iter().chain(state.waiters.iter().map(|(writer, _)| writer));
        match writers.any(|writer| !writer.control().is_background()) {
            true => Duration::ZERO,
            false => state.last_write.map_or(Duration::MAX, |at| at.elapsed()),
        }
    }

    pub fn is_held_by(&self, control: &Control) -> bool {
        let holder = &lock(&self.state).holder;
        holder.as_ref().is_some_and(|holder| std::ptr::eq(holder.control(), control))
    }

    /// Waits for the writer's turn.
    pub fn wait(
        self: &Arc<Self>,
        writer: &Arc<impl Writer + 'static>,
        limit: WaitLimit,
    ) -> Result<WriteTurn> {
        let arrived = Instant::now();
        let outcome = self.wait_from(arrived, writer.clone(), limit);
        if !writer.control().is_background() {
            self.stats.note_wait(arrived.elapsed(), outcome.is_ok());
        }
        outcome.map(|()| WriteTurn(self.clone()))
    }

    fn wait_from(&self, arrived: Instant, me: Arc<dyn Writer>, limit: WaitLimit) -> Result<()> {
        let mut state = lock(&self.state);
        if state.holder.is_none() {
            state.holder = Some(me);
            return Ok(());
        }
        let is_client = !me.control().is_background();
        state.waiters.push_back((me.clone(), thread::current()));
        self.count_waiting(&state);
        if is_client {
            state.contested_since.get_or_insert(arrived);
        }
        loop {
            // Someone holds the turn for as long as anyone waits.
            let Some(holder) = state.holder.clone().filter(|holder| !Arc::ptr_eq(holder, &me))
            else {
                return Ok(());
            };
            let activity = holder.control().activity();
            if let (Activity::Idle(since), Some(contested)) = (activity, state.contested_since)
                && is_client
                && since.max(contested).elapsed() >= self.idle_holder_limit
            {
                // Evicting drops the holder's turn, which takes this lock.
                drop(state);
                if holder.evict(since) {
                    tracing::warn!("rolled back a transaction that sat idle while others waited");
                    self.stats.note_eviction();
                }
                state = lock(&self.state);
                continue;
            }
            let deadline = limit.deadline(arrived, activity, holder.control().is_background());
            let left = deadline.saturating_duration_since(Instant::now());
            if let Some(error) = self.reason_to_leave(me.control(), left) {
                state.waiters.retain(|(waiter, _)| !Arc::ptr_eq(waiter, &me));
                self.count_waiting(&state);
                return Err(error);
            }
            drop(state);
            thread::park_timeout(left.min(LOOK_INTERVAL));
            state = lock(&self.state);
        }
    }

    fn reason_to_leave(&self, control: &Control, left: Duration) -> Option<Error> {
        if !control.must_stop() {
            (left.is_zero() || control.is_stale()).then(Error::locked)
        } else if self.lifecycle.reached(Phase::Draining) {
            Some(Error::ShuttingDown)
        } else {
            Some(Error::interrupted())
        }
    }

    /// Publishes how many clients wait, and returns it.
    fn count_waiting(&self, state: &State) -> usize {
        let waiters = state.waiters.iter();
        let clients = waiters.filter(|(writer, _)| !writer.control().is_background()).count();
        self.lifecycle.set_writers_waiting(clients);
        clients
    }
}

impl WaitLimit {
    /// When to give up, if the holder goes on as it is now.
    fn deadline(self, arrived: Instant, holder: Activity, is_maintenance: bool) -> Instant {
        let (timeout, outlasts_work) = match self {
            Self::Timeout(timeout) => (timeout, false),
            Self::IdleTimeout(timeout) => (timeout, !timeout.is_zero()),
        };
        match holder {
            Activity::Running if outlasts_work => arrived + LONGEST_WAIT.max(timeout),
            // Stock has no such holder, so it must cause no error that stock would not give.
            Activity::Running if is_maintenance => arrived + MAINTENANCE_WAIT.max(timeout),
            Activity::Idle(since) | Activity::Blocked(since) if outlasts_work => {
                since.max(arrived) + timeout
            }
            _ => arrived + timeout,
        }
    }
}
