//! Waking a background thread when it next has work.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::sync::lock;

/// Requests come in bursts, so the alarm waits for this long a pause, but at most `LATEST`.
const PAUSE: Duration = Duration::from_millis(300);
const LATEST: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Alarm {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The first and the last call of `ring_soon` since the alarm rang.
    asked: Option<(Instant, Instant)>,
    planned: Option<Instant>,
    not_before: Option<Instant>,
    stopped: bool,
}

impl Alarm {
    pub fn ring_soon(&self) {
        let now = Instant::now();
        self.change(|state| state.asked = Some((state.asked.map_or(now, |(first, _)| first), now)));
    }

    pub fn ring_after(&self, delay: Duration) {
        self.change(|state| state.planned = Some(Instant::now() + delay));
    }

    /// Keeps the alarm from ringing for this long.
    pub fn rest(&self, time: Duration) {
        self.change(|state| state.not_before = Some(Instant::now() + time));
    }

    pub fn stop(&self) {
        self.change(|state| state.stopped = true);
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_one();
    }

    /// Sleeps until the alarm rings. False once it is stopped.
    pub fn wait(&self) -> bool {
        let mut state = lock(&self.state);
        while !state.stopped {
            let asked = state.asked.map(|(first, last)| (last + PAUSE).min(first + LATEST));
            let due = asked.into_iter().chain(state.planned).min();
            let left = due.map(|due| {
                due.max(state.not_before.unwrap_or(due)).saturating_duration_since(Instant::now())
            });
            state = match left {
                Some(Duration::ZERO) => {
                    (state.asked, state.planned) = (None, None);
                    return true;
                }
                Some(left) => {
                    self.changed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0
                }
                None => self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
            };
        }
        false
    }
}
