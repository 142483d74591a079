//! The pool of read-only connections that serves the layer's own reads.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::connection::Rows;
use super::core::Core;
use super::error::{Error, Result};
use super::file::DatabaseFile;
use super::seat::{Seat, or_open};
use super::session::RowSink;
use super::sqlite::{Access, Conn, Statement};
use super::value::Value;

const POOL_SIZE: u32 = 4;
const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// Pools seats, not connections, so that the last close can empty them all at once.
struct Seats(Arc<DatabaseFile>);

impl r2d2::ManageConnection for Seats {
    type Connection = Arc<Seat>;
    type Error = Infallible;

    fn connect(&self) -> Result<Arc<Seat>, Infallible> {
        Ok(self.0.new_seat(true, None))
    }

    fn is_valid(&self, _: &mut Arc<Seat>) -> Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, _: &mut Arc<Seat>) -> bool {
        false
    }
}

pub struct ReadPool {
    file: Arc<DatabaseFile>,
    /// Made on first use, since r2d2 starts threads.
    pool: OnceLock<r2d2::Pool<Seats>>,
}

impl ReadPool {
    pub fn new(file: Arc<DatabaseFile>) -> Self {
        Self { file, pool: OnceLock::new() }
    }

    fn seat(&self) -> Result<r2d2::PooledConnection<Seats>> {
        let pool = self.pool.get_or_init(|| {
            // Without lifetimes r2d2 runs no reaper, which would wake an idle daemon.
            let builder =
                r2d2::Pool::builder().max_size(POOL_SIZE).idle_timeout(None).max_lifetime(None);
            builder.build_unchecked(Seats(self.file.clone()))
        });
        pool.get()
            .map_err(|error| Error::Unavailable(format!("no read connection came free: {error}")))
    }
}

impl Core {
    pub fn query(&self, sql: &str, parameters: Vec<Value>) -> Result<Rows> {
        let invalid =
            |why: &str| Error::Invalid(format!("cannot run this as a pooled query: {why}"));
        let sql =
            std::ffi::CString::new(sql).map_err(|_| invalid("it contains a NUL character"))?;
        let found = self.with_pooled(|conn| {
            let statement =
                Statement::prepare(conn, &sql)?.0.filter(|statement| statement.column_count() > 0);
            // BEGIN or ATTACH would leave its mark on the connection's next user.
            let statement = statement.ok_or_else(|| invalid("it returns no columns"))?;
            if statement.parameter_count() != parameters.len() {
                return Err(invalid(&format!("it has {} parameters", statement.parameter_count())));
            }
            statement.bind(&parameters)?;
            let mut rows = Rows::default();
            while statement.step(conn)? {
                rows.row(&mut statement.columns())?;
            }
            Ok(rows.named(&statement.column_names()))
        })?;
        found.ok_or_else(|| self.no_database())
    }

    /// Runs `read` on a pooled connection. `None` if there is no `state.db` yet.
    pub fn read<T, E: Into<Error>>(
        &self,
        read: impl FnOnce(&rusqlite::Connection) -> Result<T, E>,
    ) -> Result<Option<T>> {
        self.with_pooled(|conn| read(conn).map_err(Into::into))
    }

    fn with_pooled<T>(&self, read: impl FnOnce(&Conn) -> Result<T>) -> Result<Option<T>> {
        if !self.file.path().exists() {
            return Ok(None);
        }
        let _user = self.file.enter();
        let seat = self.pool.seat()?;
        let mut place = seat.lock();
        let open = or_open(&mut place.open, || self.file.open(&seat, Access::ReadOnly))?;
        seat.actor.wait_for_locks(Instant::now() + READ_TIMEOUT, false);
        read(&open.conn).map(Some).inspect_err(|error| self.note_damage(error))
    }
}
