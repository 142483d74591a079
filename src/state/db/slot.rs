//! Where a connection is kept, so that the layer can roll it back or close it between statements.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use super::control::{Activity, Control};
use super::file::Users;
use super::write_queue::{WriteTurn, Writer};
use crate::state::error::Result;
use crate::state::sqlite::Conn;
use crate::sys::sync::{lock, try_lock};

/// Room for one connection to `state.db`. Its owner holds the lock while it works, and
/// opens a new connection whenever it finds the slot empty.
pub struct Slot {
    control: Arc<Control>,
    state: Mutex<SlotState>,
}

#[derive(Default)]
pub struct SlotState {
    open: Option<OpenConnection>,
    /// Held from a transaction's first write to its end.
    turn: Option<WriteTurn>,
    lost_transaction: bool,
}

/// A connection that the file counts as open until it is dropped.
pub struct OpenConnection {
    conn: Conn,
    /// Dropped after `conn`, so that the count never falls before the connection has closed.
    users: Arc<Users>,
}

impl OpenConnection {
    pub(super) fn new(conn: Conn, users: &Arc<Users>) -> Self {
        Self { conn, users: users.clone() }
    }
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        self.conn.uninterrupted(|| self.users.before_closing(&self.conn));
    }
}

impl Deref for OpenConnection {
    type Target = Conn;

    fn deref(&self) -> &Conn {
        &self.conn
    }
}

impl DerefMut for OpenConnection {
    fn deref_mut(&mut self) -> &mut Conn {
        &mut self.conn
    }
}

impl SlotState {
    pub fn conn(&self) -> Option<&Conn> {
        self.open.as_deref()
    }

    /// The connection, which `open` makes if there is none, and where its turn is kept.
    pub fn connect(
        &mut self,
        open: impl FnOnce() -> Result<OpenConnection>,
    ) -> Result<(&mut Conn, &mut Option<WriteTurn>)> {
        let conn = match &mut self.open {
            Some(present) => present,
            empty => empty.insert(open()?),
        };
        Ok((conn, &mut self.turn))
    }

    /// Whether the client believes that a transaction is open.
    pub fn in_transaction(&self) -> bool {
        self.lost_transaction || self.conn().is_some_and(Conn::in_transaction)
    }

    /// Whether the layer rolled back a transaction that the client believes to be open.
    pub fn has_lost_transaction(&self) -> bool {
        self.lost_transaction
    }

    pub fn set_lost_transaction(&mut self, lost: bool) {
        self.lost_transaction = lost;
    }

    /// Rolls back an open transaction, whose later statements must then all fail.
    pub fn abort(&mut self) {
        self.lost_transaction = self.in_transaction();
        self.conn().inspect(|conn| conn.roll_back());
        self.turn = None;
    }

    pub(super) fn close(&mut self) {
        self.abort();
        self.open = None;
    }
}

impl Slot {
    pub(super) fn new(control: Arc<Control>) -> Arc<Self> {
        Arc::new(Self { control, state: Mutex::default() })
    }

    pub fn control(&self) -> &Arc<Control> {
        &self.control
    }

    pub fn lock(&self) -> MutexGuard<'_, SlotState> {
        lock(&self.state)
    }

    /// The state, unless the slot's owner is at work.
    pub(super) fn try_lock(&self) -> Option<MutexGuard<'_, SlotState>> {
        try_lock(&self.state)
    }
}

impl Writer for Slot {
    fn control(&self) -> &Control {
        &self.control
    }

    fn evict(&self, idle_since: Instant) -> bool {
        let Some(mut state) = self.try_lock() else { return false };
        let evicted = state.turn.is_some() && self.control.activity() == Activity::Idle(idle_since);
        if evicted {
            state.abort();
        }
        evicted
    }
}
