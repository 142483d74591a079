//! The life of the open `state.db`: from the first open to the last close.
//!
//! While they are open, the database and its shared memory are opened only through SQLite,
//! because closing any other descriptor on them would drop this process's locks.

mod examiner;
mod replacement;
#[cfg(test)]
mod tests;
mod users;
mod wal_links;
mod watch;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::sleep;
use std::time::Duration;

pub use examiner::{Case, Examiner, Sign};

use super::cancel::Cancel;
use super::control::{Control, Role};
use super::damage::DamageReport;
use super::lifecycle::{Lifecycle, Phase};
use super::slot::{OpenConnection, Slot, SlotState};
use crate::hermes::home::Home;
use crate::state::error::{Error, Result};
use crate::state::sqlite::format::Header;
use crate::state::sqlite::{self, Access, Conn};
use crate::state::stats::Stats;
use crate::sys::files::{self, FileId};
use crate::sys::sync::{lock, try_lock};
pub(super) use users::Users;
use watch::Watch;

/// Knows every connection to the file, and so can close them all.
pub struct DatabaseFile {
    path: PathBuf,
    lifecycle: Arc<Lifecycle>,
    stats: Arc<Stats>,
    /// The maintenance thread's slot, whose connection is always the last to close.
    maintenance_slot: Arc<Slot>,
    /// Cloned into each [`OpenConnection`], which also counts those.
    users: Arc<Users>,
    damage: Arc<DamageReport>,
    examiner: OnceLock<Weak<dyn Examiner>>,
    /// Raised by a checkpoint, for the next check.
    wal_is_broken: AtomicBool,
    had_wal_mode: AtomicBool,
    /// Nothing waits under this lock, so a checkpoint may take it.
    watch: Mutex<Watch>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    slots: Vec<Weak<Slot>>,
    /// How many [`KeepOpen`] there are. Maintenance holds none.
    keepers: usize,
    /// The file that the connections have open, if any is.
    identity: Option<FileId>,
    /// Whether the latest examination left the database damaged.
    is_damaged: bool,
}

/// Keeps the file open. The last one to be dropped closes it.
pub struct KeepOpen(Arc<DatabaseFile>);

impl Drop for KeepOpen {
    fn drop(&mut self) {
        let mut state = self.0.checked();
        state.keepers -= 1;
        if state.keepers == 0 {
            self.0.last_close(&mut state);
        }
    }
}

impl DatabaseFile {
    pub(super) fn new(
        home: &Home,
        lifecycle: Arc<Lifecycle>,
        stats: Arc<Stats>,
        damage: Arc<DamageReport>,
    ) -> Arc<Self> {
        let maintenance_slot =
            Slot::new(Control::new(&lifecycle, Role::Background, Cancel::default()));
        Arc::new(Self {
            path: home.state_db(),
            lifecycle,
            stats,
            maintenance_slot,
            users: Arc::new(Users::of(home)),
            damage,
            examiner: OnceLock::new(),
            wal_is_broken: AtomicBool::new(false),
            had_wal_mode: AtomicBool::new(true),
            watch: Mutex::new(Watch::new(home.state_db())),
            state: Mutex::default(),
        })
    }

    /// Gives the WAL second names in `folder` from now on. Only one process may do so for a home.
    pub(super) fn keep_wal_links(&self, folder: &Path) {
        lock(&self.watch).keep_wal_links(folder);
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path of the WAL or the like; see [`files::companion`].
    pub fn companion(&self, suffix: &str) -> PathBuf {
        files::companion(&self.path, suffix)
    }

    pub fn wal_bytes(&self) -> u64 {
        // Following the links in its path takes a system call for each folder.
        let known = lock(&self.watch).wal_name().map(Path::to_owned);
        files::size(&known.unwrap_or_else(|| self.companion("-wal")))
    }

    /// Whether it was in WAL mode when last opened or closed. True if that could never be seen.
    pub fn had_wal_mode(&self) -> bool {
        self.had_wal_mode.load(SeqCst)
    }

    fn note_journal_mode(&self, header: Option<Header>) {
        let has_wal = lock(&self.watch).has_wal();
        if has_wal || header.is_some() {
            self.had_wal_mode.store(has_wal || header.is_some_and(|it| it.uses_wal()), SeqCst);
        }
    }

    pub(super) fn maintenance_slot(&self) -> &Arc<Slot> {
        &self.maintenance_slot
    }

    pub fn keep_open(self: &Arc<Self>) -> KeepOpen {
        self.checked().keepers += 1;
        KeepOpen(self.clone())
    }

    /// Whether a Hermes has a connection that is, or until lately was, served by a daemon.
    pub fn has_users(&self) -> bool {
        self.users.any()
    }

    pub fn in_use(&self) -> bool {
        lock(&self.state).keepers > 0
    }

    /// Like [`Self::in_use`], but never waits: a file that is being closed counts as open.
    pub fn may_be_open(&self) -> bool {
        try_lock(&self.state).is_none_or(|state| state.keepers > 0)
    }

    pub fn new_slot(&self, role: Role, cancel: Cancel) -> Arc<Slot> {
        let slot = Slot::new(Control::new(&self.lifecycle, role, cancel));
        let mut state = lock(&self.state);
        state.slots.retain(|slot| slot.strong_count() > 0);
        state.slots.push(Arc::downgrade(&slot));
        slot
    }

    /// Opens a connection for a slot that has none. Someone must be keeping the file open.
    pub fn open(&self, slot: &Slot, access: Access) -> Result<OpenConnection> {
        let mut state = lock(&self.state);
        if self.lifecycle.reached(Phase::Closed) {
            return Err(Error::ShuttingDown);
        }
        if state.keepers == 0 {
            return Err(Error::interrupted());
        }
        if state.identity.is_none() {
            lock(&self.watch).before_first_open();
        }
        let conn = Conn::open(&self.path, access, slot.control().clone())?;
        if state.identity.is_some_and(|open| conn.file() != Some(open)) {
            // It was replaced since the last check, and a read would pair it with the old WAL.
            return Err(Error::locked());
        }
        if slot.control().role() != Role::Client {
            sqlite::sync_checkpoints_fully(&conn)?;
        }
        if state.identity.is_none() {
            // If the file changes from here on, the next check finds that it differs.
            state.identity = conn.file();
            lock(&self.watch).after_first_open();
            self.note_journal_mode(state.identity.and_then(watch::header_of));
        }
        slot.control().note_opened();
        Ok(OpenConnection::new(conn, &self.users))
    }

    /// Closes a slot's connection. Two that closed at once might both leave the WAL to the other.
    pub fn close_slot(&self, slot: &Slot) {
        let _state = lock(&self.state);
        slot.lock().close();
    }

    /// Closes everything, lets `swap` replace the files, and lets connections open again.
    pub fn while_closed<T>(&self, swap: impl FnOnce() -> T) -> T {
        let mut state = self.checked();
        self.close_all(&mut state, SlotState::close);
        swap()
    }

    /// Closes everything, whoever still uses it.
    pub fn close(&self) {
        self.last_close(&mut self.checked());
    }

    /// Waits for each owner to finish its statement, which being stale makes it do soon.
    fn close_all(&self, state: &mut State, close: impl Fn(&mut SlotState)) {
        self.lifecycle.next_epoch();
        self.note_journal_mode(state.identity.and_then(watch::header_of));
        let open = || Arc::strong_count(&self.users) - 1;
        loop {
            for slot in state.slots.iter().filter_map(Weak::upgrade) {
                if let Some(mut held) = slot.try_lock() {
                    close(&mut held);
                }
            }
            if let Some(mut held) = self.maintenance_slot.try_lock()
                && open() == usize::from(held.conn().is_some())
            {
                close(&mut held);
            }
            if open() == 0 {
                break;
            }
            sleep(Duration::from_micros(200));
        }
        state.identity = None;
        lock(&self.watch).reset();
    }

    /// The last close. A WAL left with frames in it would be replayed over a file put in its place.
    fn last_close(&self, state: &mut State) {
        let Some(identity) = state.identity else { return };
        let had_wal = self.companion("-wal").exists();
        crate::testing::pause::point("checkpoint-last-close");
        if !self.verify_wal() {
            return self.examine(state, Sign::BrokenWal);
        }
        self.close_all(state, SlotState::close);
        if FileId::of(&self.path) == Some(identity) {
            self.empty_leftover_wal();
        }
        if had_wal && self.wal_bytes() == 0 {
            self.stats.update(|status| status.checkpoints.last_close += 1);
        }
    }

    /// SQLite leaves the WAL when a read-only connection is the last to close.
    fn empty_leftover_wal(&self) {
        let Ok(wal) = fs::metadata(self.companion("-wal")) else { return };
        if (wal.len() > 0 || !self.users.any())
            && let Ok(db) = sqlite::open(&self.path, Access::ReadWrite)
        {
            let _ = db
                .busy_timeout(Duration::ZERO)
                .and_then(|()| db.execute_batch("PRAGMA schema_version"));
            self.users.before_closing(&db);
        }
    }

    /// Closes the idle connections that belong to the layer and not to a client.
    pub fn release_own_connections(&self) {
        let Some(state) = try_lock(&self.state) else { return };
        for slot in
            state.slots.iter().filter_map(Weak::upgrade).chain([self.maintenance_slot.clone()])
        {
            if let Some(mut held) = slot.try_lock().filter(|_| slot.control().is_background()) {
                held.close();
            }
        }
    }

    /// Whether any client is inside a statement or a transaction.
    pub fn is_busy(&self) -> bool {
        let slots: Vec<_> = lock(&self.state).slots.iter().filter_map(Weak::upgrade).collect();
        slots.iter().any(|slot| {
            slot.try_lock().is_none_or(|held| held.in_transaction() && !held.has_lost_transaction())
        })
    }

    /// Rolls back every open transaction.
    pub fn abort_all(&self) {
        let slots: Vec<_> = lock(&self.state).slots.iter().filter_map(Weak::upgrade).collect();
        slots.iter().for_each(|slot| slot.lock().abort());
    }
}
