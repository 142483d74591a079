//! Starting the state layer, and shutting it down in order.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::handle::Handle;
use super::parts::Parts;
use crate::hermes::home::Home;
use crate::state::commit_record;
use crate::state::db::Phase;
use crate::state::error::{Error, Result};
use crate::state::recovery::Orphans;

/// How long open transactions get to finish.
const GRACE: Duration = Duration::from_secs(5);

/// Owns one Hermes home's databases. Dropping it shuts it down.
///
/// SQLite's locking stays normal, so it may run beside a daemon, any other process, or other
/// connections of this one. It removes nothing that a daemon keeps in the home.
pub struct StateLayer {
    parts: Arc<Parts>,
    handle: Handle,
    threads: Vec<JoinHandle<()>>,
}

impl StateLayer {
    /// Starts the layer for the Hermes home at `home`, which must exist.
    /// No database is opened until it is needed.
    pub fn open(home: impl AsRef<Path>) -> Result<Self> {
        let home = Home::at(home);
        home.create_dirs().map_err(Error::io("create", &home.cache_dir()))?;
        let (parts, maintenance) = Parts::new(home);
        let handle = Handle::new(parts.clone());
        let mut layer = Self { parts: parts.clone(), handle, threads: Vec::new() };
        layer.spawn("maintenance", move || maintenance.run())?;
        layer.spawn("sidecar.db", move || parts.sidecar_db.close_when_quiet())?;
        Ok(layer)
    }

    /// A handle for sending requests.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Takes no new work, interrupts VACUUM and maintenance, gives open transactions 5 s and
    /// rolls back the rest, checkpoints PASSIVE, and closes the databases.
    pub fn shut_down(self) {
        drop(self);
    }

    /// Makes this the daemon's layer, and settles the commits that the last one left in flight.
    /// The caller holds the home's lock, and has sent no request yet.
    pub(crate) fn take_over_home(&self) {
        let db = &self.parts.db;
        db.take_over_home();
        commit_record::settle_all(db);
        if !db.file().has_users()
            && let Err(error) = Orphans::of(db.home()).remove(|_| true)
        {
            db.note_failure("dropping the sessions that a restore removed", &error);
        }
    }

    /// Records the history from now on. The caller holds the home's lock, and has no client yet.
    pub(crate) fn keep_history(&mut self) -> Result<()> {
        let recovery = self.parts.recovery.clone();
        recovery.history.start();
        self.spawn("keeper", move || recovery.keeper.run())?;
        let recovery = self.parts.recovery.clone();
        self.spawn("files", move || recovery.files.run())?;
        let shipper = self.parts.shipper.clone();
        self.spawn("remote", move || shipper.run())
    }

    /// Takes no new work and runs only PASSIVE checkpoints from the moment that `flag` is raised.
    /// A signal handler can do that much, well before a thread gets to [`Self::shut_down`].
    pub(crate) fn drain_on(&self, flag: Arc<AtomicBool>) {
        self.parts.db.lifecycle().drain_on(flag);
    }

    fn spawn(&mut self, name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let thread = thread::Builder::new().name(name.into()).spawn(work);
        self.threads.push(thread.map_err(Error::no_thread)?);
        Ok(())
    }
}

impl Drop for StateLayer {
    fn drop(&mut self) {
        let Parts { db, schedule, checkpointer, sidecar_db, transcripts, .. } = &*self.parts;
        db.lifecycle().enter(Phase::Draining);
        schedule.stop();
        self.parts.recovery.keeper.stop();
        self.parts.recovery.files.stop();
        self.parts.shipper.stop();
        let deadline = Instant::now() + GRACE;
        while db.file().is_busy() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        db.lifecycle().enter(Phase::Interrupting);
        db.file().abort_all();
        db.file().check();
        if db.file().in_use()
            && let Err(error) = checkpointer.at_shutdown()
        {
            db.note_failure("the checkpoint at shutdown", &error);
        }
        db.lifecycle().enter(Phase::Closed);
        db.file().close();
        sidecar_db.stop();
        transcripts.sweep();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
