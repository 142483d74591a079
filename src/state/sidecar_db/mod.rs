//! `sidecar.db`, the layer's own database: open while in use, closed when quiet.

mod lease;
mod migrate;
mod records;

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::Connection;

pub use lease::{Lease, LeaseRequest};
pub use records::{Record, Retention};

use super::error::{Error, Result};
use super::sqlite::{self, Access};
use crate::hermes::clock::now;
use crate::hermes::home::Home;
use crate::sys::files::{self, FileId, with_suffix};
use crate::sys::sync::lock;

/// `hermes import` overwrites the file in place, so it must not stay open.
const LINGER: Duration = Duration::from_secs(1);

pub struct SidecarDb {
    home: Home,
    state: Mutex<State>,
    opened: Condvar,
}

#[derive(Default)]
struct State {
    open: Option<(Connection, Option<FileId>)>,
    last_use: Option<Instant>,
    set_aside: Option<String>,
    stopped: bool,
}

impl SidecarDb {
    pub fn new(home: Home) -> Self {
        Self { home, state: Mutex::default(), opened: Condvar::new() }
    }

    /// Runs `work` on the database. A damaged one is set aside, and `work` runs on a new one.
    fn with<T>(&self, work: impl Fn(&mut Connection) -> Result<T>) -> Result<T> {
        let mut state = lock(&self.state);
        let mut result = self.open(&mut state).and_then(&work);
        if let Some(error) = result.as_ref().err().filter(|error| error.is_damage()) {
            self.set_aside(&mut state, error)?;
            result = self.open(&mut state).and_then(&work);
        }
        state.last_use = Some(Instant::now());
        result.map_err(|error| match error {
            Error::Sqlite { message, .. } => {
                Error::Unavailable(format!("{}: {message}", self.home.sidecar_db().display()))
            }
            other => other,
        })
    }

    fn open<'a>(&self, state: &'a mut State) -> Result<&'a mut Connection> {
        let path = self.home.sidecar_db();
        if state.stopped {
            return Err(Error::ShuttingDown);
        }
        state.open.take_if(|(_, identity)| *identity != FileId::of(&path));
        let (db, _) = match &mut state.open {
            Some(open) => open,
            empty => {
                if !path.exists() {
                    // SQLite would make it readable by all, and gives its WAL the same mode.
                    files::replace_unsynced(&path, b"", files::PRIVATE)
                        .map_err(Error::io("create", &path))?;
                }
                let mut db = sqlite::open(&path, Access::ReadWrite)?;
                // A power cut may cost the last second's leases and log lines, but does no damage.
                db.execute_batch("PRAGMA synchronous = NORMAL")?;
                migrate::migrate(&mut db, migrate::MIGRATIONS)?;
                self.opened.notify_one();
                empty.insert((db, FileId::of(&path)))
            }
        };
        Ok(db)
    }

    fn set_aside(&self, state: &mut State, cause: &Error) -> Result<()> {
        state.open = None;
        let path = self.home.sidecar_db();
        let aside = with_suffix(&path, &format!(".damaged-{}", (now() * 1e3) as u64));
        let _ = std::fs::rename(with_suffix(&path, "-wal"), with_suffix(&aside, "-wal"));
        let _ = std::fs::remove_file(with_suffix(&path, "-shm"));
        std::fs::rename(&path, &aside).map_err(Error::io("set aside", &path))?;
        let warning = format!(
            "sidecar.db was damaged ({cause}) and is kept as {}; leases, the gate log and edit undo start afresh",
            aside.display()
        );
        tracing::error!("{warning}");
        state.set_aside = Some(warning);
        Ok(())
    }

    /// Opens the database, and says what is wrong with it.
    pub fn warnings(&self) -> Vec<String> {
        let failure =
            self.with(|_| Ok(())).err().filter(|error| !matches!(error, Error::ShuttingDown));
        failure
            .map(|error| error.to_string())
            .into_iter()
            .chain(lock(&self.state).set_aside.clone())
            .collect()
    }

    /// The life of the thread that closes the database after a second of quiet.
    pub fn close_when_quiet(&self) {
        let mut state = lock(&self.state);
        while !state.stopped {
            let left = state.last_use.map_or(LINGER, |at| LINGER.saturating_sub(at.elapsed()));
            state.open.take_if(|_| left.is_zero());
            state = match state.open {
                Some(_) => {
                    self.opened.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0
                }
                None => self.opened.wait(state).unwrap_or_else(PoisonError::into_inner),
            };
        }
    }

    pub fn stop(&self) {
        let mut state = lock(&self.state);
        (state.open, state.stopped) = (None, true);
        self.opened.notify_one();
    }
}
