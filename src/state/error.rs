//! What can go wrong in the state layer.

use std::io;
use std::path::Path;

use rusqlite::ffi;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request to the state layer failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An error of `state.db`, with SQLite's extended result code and text.
    #[error("{message}")]
    Sqlite {
        /// The extended result code.
        code: i32,
        /// The text.
        message: String,
    },
    /// The layer is shutting down and did not carry out the request.
    #[error("the state layer is shutting down")]
    ShuttingDown,
    /// The request was cancelled, and did not take effect.
    #[error("the request was cancelled")]
    Cancelled,
    /// The request ran past its deadline, and did not take effect.
    #[error("the request ran past its deadline")]
    TimedOut,
    /// The request makes no sense as given.
    #[error("{0}")]
    Invalid(String),
    /// The session, lease or snapshot does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The data exists but cannot be used, such as a schema from a newer release.
    #[error("{0}")]
    Unavailable(String),
    /// A file operation failed.
    #[error("{action}: {cause}")]
    Io {
        /// What was being done, and to which file.
        action: String,
        /// What the system said.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn sqlite(code: i32, message: impl Into<String>) -> Self {
        Self::Sqlite { code, message: message.into() }
    }

    /// The error on which Hermes repeats its transaction. Only for work that did not land.
    pub(crate) fn locked() -> Self {
        Self::sqlite(ffi::SQLITE_BUSY, "database is locked")
    }

    pub(crate) fn interrupted() -> Self {
        Self::sqlite(ffi::SQLITE_INTERRUPT, "interrupted")
    }

    pub(crate) fn damage(problem: &str) -> Self {
        Self::sqlite(ffi::SQLITE_CORRUPT, problem)
    }

    pub(crate) fn no_thread(cause: io::Error) -> Self {
        Self::Io { action: "cannot start a thread".into(), cause }
    }

    /// For `map_err`: "cannot VERB PATH: cause".
    pub(crate) fn io(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        let action = format!("cannot {verb} {}", path.display());
        move |cause| Self::Io { action, cause }
    }

    /// Whether this is SQLite's primary result code `code`.
    pub(crate) fn is(&self, primary: i32) -> bool {
        matches!(self, Self::Sqlite { code, .. } if code & 0xff == primary)
    }

    pub(crate) fn is_interruption(&self) -> bool {
        self.is(ffi::SQLITE_INTERRUPT)
    }

    pub(crate) fn is_damage(&self) -> bool {
        // The last is what a WAL gives that was cut short.
        self.is(ffi::SQLITE_CORRUPT)
            || self.is(ffi::SQLITE_NOTADB)
            || matches!(self, Self::Sqlite { code: ffi::SQLITE_IOERR_SHORT_READ, .. })
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error {
            rusqlite::Error::SqliteFailure(failure, Some(message))
            | rusqlite::Error::SqlInputError { error: failure, msg: message, .. } => {
                Self::sqlite(failure.extended_code.get(), message)
            }
            rusqlite::Error::SqliteFailure(failure, None) => {
                let code = failure.extended_code.get();
                Self::sqlite(code, ffi::code_to_str(code))
            }
            other => Self::sqlite(ffi::SQLITE_ERROR, other.to_string()),
        }
    }
}
