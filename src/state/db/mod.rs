//! `state.db` as a shared resource: the open file, the write queue and the read pool.

mod cancel;
mod control;
mod damage;
mod file;
mod lifecycle;
mod progress;
mod read_pool;
mod slot;
pub mod space;
mod write_queue;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rusqlite::ffi;

pub use cancel::{Cancel, CurrentCancel};
pub use control::{Activity, Control, Role};
pub use damage::{DamageReport, damage_warning};
pub use file::{Case, DatabaseFile, Examiner, KeepOpen, Sign};
pub use lifecycle::{Lifecycle, Phase};
pub use progress::Progress;
pub use slot::{OpenConnection, Slot, SlotState};
pub use write_queue::{WaitLimit, WriteQueue, WriteTurn};

use super::error::{Error, Result};
use super::sqlite::{Access, Conn};
use super::stats::Stats;
use crate::config::Config;
use crate::hermes::home::Home;
use read_pool::ReadPool;

/// How long the maintenance connection waits for another process's lock, unless told otherwise.
const MAINTENANCE_LOCK_TIMEOUT: Duration = Duration::from_millis(250);

/// One home's `state.db`. Every part that touches the file gets to it through this.
pub struct Database {
    home: Home,
    lifecycle: Arc<Lifecycle>,
    stats: Arc<Stats>,
    file: Arc<DatabaseFile>,
    queue: Arc<WriteQueue>,
    pool: ReadPool,
    damage: Arc<DamageReport>,
    nul_ends_trigrams: AtomicBool,
    owns_home: AtomicBool,
}

impl Database {
    /// Nothing is opened until it is needed.
    pub fn new(home: Home) -> Arc<Self> {
        let (lifecycle, stats) = (Arc::<Lifecycle>::default(), Arc::<Stats>::default());
        let damage = Arc::new(DamageReport::new(&home));
        let file = DatabaseFile::new(&home, lifecycle.clone(), stats.clone(), damage.clone());
        Arc::new(Self {
            queue: WriteQueue::new(lifecycle.clone(), stats.clone()),
            pool: ReadPool::new(file.clone()),
            damage,
            nul_ends_trigrams: AtomicBool::new(false),
            owns_home: AtomicBool::new(false),
            home,
            lifecycle,
            stats,
            file,
        })
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    /// Says that this process holds the home's lock, before anything is opened.
    pub fn take_over_home(&self) {
        self.owns_home.store(true, SeqCst);
        self.file.keep_wal_links(&self.home.cache_dir());
    }

    /// Whether this is the daemon's. No other layer may clear up what looks left over in the home.
    pub fn owns_home(&self) -> bool {
        self.owns_home.load(SeqCst)
    }

    /// The settings as they are now; the last good ones if the file is bad, which `status` reports.
    pub fn config(&self) -> Config {
        Config::in_force(&self.home)
    }

    /// For work that deletes. A bad file may ask to keep more than the defaults do.
    pub fn config_if_valid(&self) -> Option<Config> {
        Config::load(&self.home).ok()
    }

    pub fn lifecycle(&self) -> &Arc<Lifecycle> {
        &self.lifecycle
    }

    pub fn is_shutting_down(&self) -> bool {
        self.lifecycle.reached(Phase::Draining)
    }

    /// Cancels work as soon as a shutdown begins.
    pub fn on_shutdown(&self) -> Cancel {
        let lifecycle = self.lifecycle.clone();
        Cancel::when(move || lifecycle.reached(Phase::Draining))
    }

    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    pub fn file(&self) -> &Arc<DatabaseFile> {
        &self.file
    }

    pub fn queue(&self) -> &Arc<WriteQueue> {
        &self.queue
    }

    pub fn damage(&self) -> &DamageReport {
        &self.damage
    }

    /// How the latest client's SQLite makes trigrams; see `sqlite/trigram.rs`.
    pub fn nul_ends_trigrams(&self) -> bool {
        self.nul_ends_trigrams.load(SeqCst)
    }

    pub fn set_nul_ends_trigrams(&self, rule: bool) {
        self.nul_ends_trigrams.store(rule, SeqCst);
    }

    /// Refuses work that makes sense only on an existing database.
    pub fn require_file(&self) -> Result<()> {
        if self.file.path().exists() { Ok(()) } else { Err(self.missing()) }
    }

    /// The error for a `state.db` that does not exist.
    pub fn missing(&self) -> Error {
        let path = self.file.path().display();
        Error::NotFound(format!("there is no {path} yet; Hermes makes it on its first run"))
    }

    /// Runs `read` on a pooled read-only connection. `None` if there is no `state.db` yet.
    pub fn read<T, E: Into<Error>>(
        &self,
        cancel: &Cancel,
        read: impl FnOnce(&Conn) -> Result<T, E>,
    ) -> Result<Option<T>> {
        if !self.file.path().exists() {
            return Ok(None);
        }
        let result = self.pool.with(cancel, |conn| read(conn).map_err(Into::into));
        result.map(Some).inspect_err(|error| self.damage.note(error))
    }

    /// Runs `work` on the maintenance connection, which does not keep the file open.
    pub fn with_maintenance_connection<T>(
        &self,
        work: impl FnOnce(&Arc<Slot>, &Conn) -> Result<T>,
    ) -> Result<T> {
        self.maintain(&mut self.file.maintenance_slot().lock(), work)
    }

    /// The same, but it fails if that connection is still in use at `deadline`.
    pub fn with_maintenance_connection_by<T>(
        &self,
        deadline: Instant,
        work: impl FnOnce(&Arc<Slot>, &Conn) -> Result<T>,
    ) -> Result<T> {
        loop {
            match self.file.maintenance_slot().try_lock() {
                Some(mut state) => return self.maintain(&mut state, work),
                None if Instant::now() >= deadline => return Err(Error::locked()),
                None => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    fn maintain<T>(
        &self,
        state: &mut SlotState,
        work: impl FnOnce(&Arc<Slot>, &Conn) -> Result<T>,
    ) -> Result<T> {
        let slot = self.file.maintenance_slot();
        let (conn, _) = state.connect(|| self.file.open(slot, Access::ReadWrite))?;
        slot.control()
            .wait_for_locks_unless_writers_queue(Instant::now() + MAINTENANCE_LOCK_TIMEOUT);
        // A connection finds the WAL only by reading.
        conn.uninterrupted(|| conn.execute_batch("PRAGMA schema_version"))?;
        work(slot, conn)
    }

    /// Logs a failure that no caller is waiting to hear of.
    pub fn note_failure(&self, work: &str, error: &Error) {
        self.damage.note(error);
        if !matches!(error, Error::ShuttingDown) && !error.is(ffi::SQLITE_INTERRUPT) {
            tracing::warn!(%error, "{work} failed");
        }
    }
}

#[cfg(test)]
impl Database {
    /// A database in a scratch home, which lasts as long as the folder.
    pub fn scratch() -> (tempfile::TempDir, Arc<Self>) {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        home.create_dirs().unwrap();
        let db = Self::new(home);
        db.take_over_home();
        (folder, db)
    }
}
