//! Where a connection is kept, so that the layer can take it away between statements.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use super::actor::{Activity, Actor};
use super::error::Result;
use super::file::Open;
use super::queue::Turn;
use crate::sys::sync::{lock, try_lock};

/// An actor and, behind the lock that it holds while it works, its connection.
pub struct Seat {
    pub actor: Arc<Actor>,
    place: Mutex<Place>,
}

#[derive(Default)]
pub struct Place {
    pub open: Option<Open>,
    /// Held from a transaction's first write to its end.
    pub turn: Option<Turn>,
    /// The layer rolled back a transaction that its client believes to be open.
    pub lost: bool,
}

/// The connection in `slot`, which `open` makes if there is none.
pub fn or_open(slot: &mut Option<Open>, open: impl FnOnce() -> Result<Open>) -> Result<&mut Open> {
    match slot {
        Some(present) => Ok(present),
        empty => Ok(empty.insert(open()?)),
    }
}

impl Place {
    pub fn in_transaction(&self) -> bool {
        self.lost || self.open.as_ref().is_some_and(|open| open.conn.in_transaction())
    }

    /// Rolls back an open transaction, whose later statements must then all fail.
    pub fn abort(&mut self) {
        self.lost = self.in_transaction();
        if let Some(open) = &self.open {
            open.conn.roll_back();
        }
        self.turn = None;
    }

    pub fn close(&mut self) {
        self.abort();
        self.open = None;
    }
}

impl Seat {
    pub fn new(actor: Arc<Actor>) -> Arc<Self> {
        Arc::new(Self { actor, place: Mutex::default() })
    }

    pub fn lock(&self) -> MutexGuard<'_, Place> {
        lock(&self.place)
    }

    /// The place, unless its owner is at work.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, Place>> {
        try_lock(&self.place)
    }

    /// Takes the write lock away from a holder that has stayed idle since `since`.
    pub fn evict(&self, since: Instant) -> bool {
        let Some(mut place) = self.try_lock() else { return false };
        let evicted = place.turn.is_some() && self.actor.activity() == Activity::Idle(since);
        if evicted {
            place.abort();
        }
        evicted
    }
}
