//! A session's messages as the JSONL transcript that Claude Code's hooks read.
//!
//! Nothing is kept between requests. Hermes rewinds, compacts and replaces
//! rows, so only a fresh read can be right.

mod lines;
mod paths;
mod publish;
#[cfg(test)]
mod tests;

use std::io;

use rusqlite::Connection;

pub use crate::hermes::schema::past::PastCall;
pub use publish::Publisher;

use super::error::Error;
use crate::hermes::schema::{ReadError, Schema, past, rows};
use lines::Lines;

/// Why there is no transcript. A session without messages has an empty one.
#[derive(Debug, thiserror::Error)]
pub enum TranscriptError {
    #[error("no session {0:?} in state.db; `hermes sessions list` shows the ids")]
    UnknownSession(String),
    #[error("transcripts are unavailable, because state.db has an unknown schema: {0}")]
    Unreadable(String),
    #[error("cannot read state.db: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("cannot write the transcript: {0}")]
    Io(#[from] io::Error),
}

impl From<ReadError> for TranscriptError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::UnknownSession(id) => Self::UnknownSession(id),
            ReadError::Unreadable(why) => Self::Unreadable(why),
            ReadError::Sqlite(cause) => Self::Sqlite(cause),
        }
    }
}

impl From<TranscriptError> for Error {
    fn from(error: TranscriptError) -> Self {
        match error {
            TranscriptError::UnknownSession(_) => Self::NotFound(error.to_string()),
            TranscriptError::Unreadable(_) => Self::Unavailable(error.to_string()),
            TranscriptError::Sqlite(cause) => cause.into(),
            TranscriptError::Io(cause) => {
                Self::Io { action: "cannot write the transcript".into(), cause }
            }
        }
    }
}

/// Builds a session's transcript from one snapshot.
///
/// With `as_of`, it is the transcript from when that message was the newest,
/// as far as the rows still tell.
pub fn build(
    conn: &Connection,
    session: &str,
    as_of: Option<i64>,
) -> Result<String, TranscriptError> {
    let unknown = || TranscriptError::UnknownSession(session.to_owned());
    let snapshot = conn.unchecked_transaction()?;
    let schema = Schema::read(&snapshot)?.ok_or_else(unknown)?;
    let about = rows::session(&snapshot, &schema, session)?;
    let ids = match as_of {
        None => rows::active_ids(&snapshot, &schema, session)?,
        Some(newest) => past::ids_as_of(&snapshot, &schema, session, newest)?,
    };
    if about.is_none() && ids.is_empty() {
        return Err(unknown());
    }
    let mut lines = Lines::new(about.unwrap_or_default());
    let mut messages = rows::Messages::new(&snapshot, &schema)?;
    for id in ids {
        messages.with(id, |message| lines.push(message))??;
    }
    Ok(lines.finish()?)
}

/// The newest `limit` tool calls, of one session or of all, oldest first.
pub fn past_calls(
    conn: &Connection,
    session: Option<&str>,
    limit: usize,
) -> Result<Vec<PastCall>, TranscriptError> {
    Ok(past::past_calls(conn, session, limit)?)
}

/// Checks that transcripts can be built from this database.
pub fn check_schema(conn: &Connection) -> Result<(), TranscriptError> {
    let snapshot = conn.unchecked_transaction()?;
    Ok(Schema::read(&snapshot).map(drop)?)
}
