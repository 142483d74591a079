//! The pool of read-only connections that serves the layer's own reads.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::cancel::{Cancel, CurrentCancel};
use super::control::Role;
use super::file::DatabaseFile;
use super::slot::Slot;
use crate::state::error::{Error, Result};
use crate::state::sqlite::{Access, Conn};

/// More than the workers that run queries, so that `status` finds a connection whatever they do.
/// Each is opened only when the others are taken.
const POOL_SIZE: u32 = 8;
const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// Pools slots, not connections, so that the last close can empty them all at once.
struct Slots(Arc<DatabaseFile>);

impl r2d2::ManageConnection for Slots {
    type Connection = (Arc<Slot>, CurrentCancel);
    type Error = Infallible;

    fn connect(&self) -> Result<Self::Connection, Infallible> {
        let current = CurrentCancel::default();
        Ok((self.0.new_slot(Role::Background, current.follow()), current))
    }

    fn is_valid(&self, _: &mut Self::Connection) -> Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, _: &mut Self::Connection) -> bool {
        false
    }
}

pub struct ReadPool {
    file: Arc<DatabaseFile>,
    /// Made on first use, since r2d2 starts threads.
    pool: OnceLock<r2d2::Pool<Slots>>,
}

impl ReadPool {
    pub fn new(file: Arc<DatabaseFile>) -> Self {
        Self { file, pool: OnceLock::new() }
    }

    /// Runs `read` on one of the connections.
    pub fn with<T>(&self, cancel: &Cancel, read: impl FnOnce(&Conn) -> Result<T>) -> Result<T> {
        let _keep_open = self.file.keep_open();
        let taken = self.take()?;
        let (slot, current) = &*taken;
        let mut state = slot.lock();
        let (conn, _) = state.connect(|| self.file.open(slot, Access::ReadOnly))?;
        slot.control().wait_for_locks(Instant::now() + READ_TIMEOUT);
        current.during(cancel, || read(conn))
    }

    fn take(&self) -> Result<r2d2::PooledConnection<Slots>> {
        let pool = self.pool.get_or_init(|| {
            // Without lifetimes r2d2 runs no reaper, which would wake an idle daemon.
            let builder =
                r2d2::Pool::builder().max_size(POOL_SIZE).idle_timeout(None).max_lifetime(None);
            builder.build_unchecked(Slots(self.file.clone()))
        });
        pool.get()
            .map_err(|error| Error::Unavailable(format!("no read connection came free: {error}")))
    }
}
