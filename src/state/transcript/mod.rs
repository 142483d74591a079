//! A session's messages as the JSONL transcript that Claude Code's hooks read.
//!
//! Nothing is kept between requests. Hermes rewinds, compacts and replaces
//! rows, so only a fresh read can be right.

mod calls;
mod history;
mod lines;
mod paths;
mod publish;
mod results;
mod rows;
mod schema;
#[cfg(test)]
mod tests;
mod text;

use std::io;

use rusqlite::Connection;

pub use history::{PastCall, past_calls};
pub use publish::Publisher;

use lines::Lines;
use schema::Schema;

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
        Some(newest) => history::ids_as_of(&snapshot, &schema, session, newest)?,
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

/// Checks that transcripts can be built from this database.
pub fn check_schema(conn: &Connection) -> Result<(), TranscriptError> {
    let snapshot = conn.unchecked_transaction()?;
    Schema::read(&snapshot).map(drop)
}
