//! Starting the state layer, and shutting it down in order.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::actor::Phase;
use super::checkpoint::{Occasion, Wish};
use super::core::Core;
use super::error::{Error, Result};
use super::handle::Handle;
use super::sqlite::CheckpointMode;
use crate::hermes::home::Home;

/// How long open transactions get to finish.
const GRACE: Duration = Duration::from_secs(5);

/// Owns one Hermes home's databases. Dropping it shuts it down.
///
/// SQLite's locking stays normal, so it may run beside a daemon or any other process.
pub struct StateLayer {
    core: Arc<Core>,
    threads: Vec<JoinHandle<()>>,
}

impl StateLayer {
    /// Starts the layer for the Hermes home at `home`, which must exist.
    /// No database is opened until it is needed.
    pub fn open(home: impl AsRef<Path>) -> Result<Self> {
        let home = Home::at(home);
        home.create_dirs().map_err(Error::io("create", &home.cache_dir()))?;
        let mut layer = Self { core: Core::new(home), threads: Vec::new() };
        layer.spawn("maintenance", |core| core.maintain())?;
        layer.spawn("sidecar.db", |core| core.store.close_when_quiet())?;
        Ok(layer)
    }

    /// A handle for sending requests.
    pub fn handle(&self) -> Handle {
        Handle(self.core.clone())
    }

    /// Takes no new work, interrupts VACUUM and maintenance, gives open transactions 5 s and
    /// rolls back the rest, checkpoints PASSIVE, and closes the databases.
    pub fn shut_down(self) {
        drop(self);
    }

    /// See [`Core::settle_commits`].
    pub(crate) fn settle_commits(&self) {
        self.core.settle_commits();
    }

    /// Takes no new work and runs only PASSIVE checkpoints from the moment that `flag` is raised.
    /// A signal handler can do that much, well before a thread gets to [`Self::shut_down`].
    pub(crate) fn drain_on(&self, flag: Arc<AtomicBool>) {
        let _ = self.core.signals.stop_flag.set(flag);
    }

    fn spawn(&mut self, name: &str, work: fn(&Arc<Core>)) -> Result<()> {
        let core = self.core.clone();
        self.threads.push(
            thread::Builder::new()
                .name(name.into())
                .spawn(move || work(&core))
                .map_err(Error::no_thread)?,
        );
        Ok(())
    }
}

impl Drop for StateLayer {
    fn drop(&mut self) {
        let core = &self.core;
        core.signals.enter(Phase::Draining);
        core.maintenance.stop();
        let deadline = Instant::now() + GRACE;
        while core.file.is_busy() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        core.signals.enter(Phase::Interrupting);
        core.file.abort_all();
        core.file.check();
        if core.file.in_use() {
            let wish = Wish::new(CheckpointMode::Passive, Occasion::Shutdown, Duration::ZERO);
            if let Err(error) =
                core.as_keeper(|conn| core.checkpoint(&core.file.keeper, conn, false, wish))
            {
                core.note_failure("the checkpoint at shutdown", &error);
            }
        }
        core.signals.enter(Phase::Closed);
        core.file.shut();
        core.store.stop();
        core.transcripts.sweep();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
