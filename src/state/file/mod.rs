//! The life of the open `state.db`: from the first open to the last close.
//!
//! The database, its WAL and its shared memory are only ever opened through SQLite,
//! because closing any other descriptor on them would drop this process's locks.

mod changed;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::thread::sleep;
use std::time::Duration;

use super::actor::{Actor, Phase, Probe, Signals};
use super::error::{Error, Result};
use super::seat::{Place, Seat};
use super::sqlite::{self, Access, Conn, StatementCache};
use super::stats::Stats;
use crate::sys::files::{self, FileId};
use crate::sys::sync::{lock, try_lock};

/// An open connection to `state.db`. The fields close in this order.
pub struct Open {
    pub statements: StatementCache,
    pub conn: Conn,
    /// Whether the layer syncs this connection's commits itself, after the turn.
    pub syncs_late: bool,
    /// Whether `Conn::end_trigrams_at_nul` has yet to succeed.
    pub needs_trigram_rule: bool,
    _counted: Arc<()>,
}

pub struct DatabaseFile {
    path: PathBuf,
    signals: Arc<Signals>,
    stats: Arc<Stats>,
    /// The maintenance thread's seat, whose connection is always the last to close.
    pub keeper: Arc<Seat>,
    /// Cloned into each [`Open`], to count them.
    connections: Arc<()>,
    checkpoints: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    seats: Vec<Weak<Seat>>,
    /// Those who keep the file open. Maintenance does not.
    users: usize,
    identity: Option<FileId>,
    at_rest: Option<changed::AtRest>,
}

/// Keeps the file open. The last one to be dropped closes it.
pub struct User(Arc<DatabaseFile>);

impl Drop for User {
    fn drop(&mut self) {
        let mut state = self.0.checked();
        state.users -= 1;
        if state.users == 0 {
            self.0.close_for_good(&mut state);
        }
    }
}

impl DatabaseFile {
    pub fn new(path: PathBuf, signals: Arc<Signals>, stats: Arc<Stats>) -> Arc<Self> {
        let keeper = Seat::new(Actor::new(&signals, true, None));
        Arc::new(Self {
            path,
            signals,
            stats,
            keeper,
            connections: Arc::new(()),
            checkpoints: AtomicU64::new(0),
            state: Mutex::default(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn companion(&self, suffix: &str) -> PathBuf {
        files::companion(&self.path, suffix)
    }

    pub fn wal_bytes(&self) -> u64 {
        fs::metadata(self.companion("-wal")).map_or(0, |about| about.len())
    }

    pub fn enter(self: &Arc<Self>) -> User {
        self.checked().users += 1;
        User(self.clone())
    }

    pub fn in_use(&self) -> bool {
        lock(&self.state).users > 0
    }

    pub fn new_seat(&self, background: bool, gone: Option<Probe>) -> Arc<Seat> {
        let seat = Seat::new(Actor::new(&self.signals, background, gone));
        let mut state = lock(&self.state);
        state.seats.retain(|seat| seat.strong_count() > 0);
        state.seats.push(Arc::downgrade(&seat));
        seat
    }

    /// Opens a connection for a seat that has none.
    pub fn open(&self, seat: &Seat, access: Access) -> Result<Open> {
        let mut state = lock(&self.state);
        if self.signals.reached(Phase::Closed) {
            return Err(Error::ShuttingDown);
        }
        if state.users == 0 {
            return Err(Error::interrupted());
        }
        let before = FileId::of(&self.path);
        let conn = Conn::open(&self.path, access, seat.actor.clone())?;
        // If the file changes from here on, the next check finds that it differs.
        state.identity = state.identity.or(before).or_else(|| FileId::of(&self.path));
        seat.actor.opened();
        Ok(Open {
            statements: StatementCache::default(),
            conn,
            syncs_late: false,
            needs_trigram_rule: false,
            _counted: self.connections.clone(),
        })
    }

    /// Closes a seat's connection. Two that closed at once might both leave the WAL to the other.
    pub fn vacate(&self, seat: &Seat) {
        let _state = lock(&self.state);
        seat.lock().close();
    }

    /// Closes everything, lets `swap` replace the files, and lets connections open again.
    pub fn while_closed<T>(&self, swap: impl FnOnce() -> T) -> T {
        let mut state = self.checked();
        self.close_all(&mut state, Place::close);
        swap()
    }

    /// Closes everything, whoever still uses it.
    pub fn shut(&self) {
        self.close_for_good(&mut self.checked());
    }

    fn close_all(&self, state: &mut State, close: impl Fn(&mut Place)) {
        self.signals.generation.fetch_add(1, SeqCst);
        let open = || Arc::strong_count(&self.connections) - 1;
        loop {
            for seat in state.seats.iter().filter_map(Weak::upgrade) {
                if let Some(mut place) = seat.try_lock() {
                    close(&mut place);
                }
            }
            if let Some(mut place) = self.keeper.try_lock()
                && open() == usize::from(place.open.is_some())
            {
                close(&mut place);
            }
            if open() == 0 {
                break;
            }
            sleep(Duration::from_micros(200));
        }
        (state.identity, state.at_rest) = (None, None);
    }

    /// The last close. A WAL left behind would be replayed over a file put in its place.
    fn close_for_good(&self, state: &mut State) {
        let Some(identity) = state.identity else { return };
        let wal = self.companion("-wal");
        let had_wal = wal.exists();
        crate::testing::pause::point("checkpoint-last-close");
        self.close_all(state, Place::close);
        // SQLite leaves the WAL when a read-only connection is the last to close.
        if wal.exists()
            && FileId::of(&self.path) == Some(identity)
            && let Ok(db) = sqlite::open(&self.path, Access::ReadWrite)
        {
            let _ = db
                .busy_timeout(Duration::ZERO)
                .and_then(|()| db.execute_batch("PRAGMA schema_version"));
        }
        if had_wal && !wal.exists() {
            self.stats.update(|status| status.checkpoints.last_close += 1);
        }
    }

    /// Closes the idle connections that belong to the layer and not to a client.
    pub fn release_own_connections(&self) {
        let Some(mut state) = try_lock(&self.state) else { return };
        state.at_rest = None;
        for seat in state.seats.iter().filter_map(Weak::upgrade).chain([self.keeper.clone()]) {
            if let Some(mut place) = seat.try_lock().filter(|_| seat.actor.background) {
                place.close();
            }
        }
    }

    /// Whether any client is inside a statement or a transaction.
    pub fn is_busy(&self) -> bool {
        let seats: Vec<_> = lock(&self.state).seats.iter().filter_map(Weak::upgrade).collect();
        seats
            .iter()
            .any(|seat| seat.try_lock().is_none_or(|place| place.in_transaction() && !place.lost))
    }

    /// Rolls back every open transaction.
    pub fn abort_all(&self) {
        let seats: Vec<_> = lock(&self.state).seats.iter().filter_map(Weak::upgrade).collect();
        seats.iter().for_each(|seat| seat.lock().abort());
    }
}
