//! Finding out whether a commit landed, after the daemon died in the middle of it.
//!
//! Hermes appends a message again after any exception, so a guess either loses the
//! message or stores it twice. Before each commit a connection writes a *witness* to its
//! commit record: rows as they will be if the commit lands. The next daemon looks those
//! rows up before it lets anyone write, and leaves its verdict in the record.

mod record;
#[cfg(test)]
mod tests;
mod witness;

use std::fs;
use std::time::Duration;

pub use record::{CommitRecord, Intent};
pub use witness::Verdict;

use super::db::{Cancel, Database};
use super::error::Result;

/// A record that no client has come back for in this long is removed.
const RECORD_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

/// Settles what an earlier daemon left in flight. The caller holds the home's lock,
/// so that daemon is dead, and has let no client in yet.
pub fn settle_all(db: &Database) {
    for entry in fs::read_dir(record::folder(db.home())).into_iter().flatten().flatten() {
        let modified = entry.metadata().and_then(|about| about.modified());
        if modified.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > RECORD_LIFETIME)) {
            let _ = fs::remove_file(entry.path());
        } else if let Some((record, intent)) = CommitRecord::open_pending(entry.path()) {
            // A record that was cut short comes from a commit that never began.
            match intent.map_or(Ok(Verdict::NotLanded), |intent| look_up(db, &intent)) {
                Ok(verdict) => {
                    tracing::info!(?verdict, "settled a commit that was in flight");
                    record.conclude(verdict);
                }
                Err(error) => {
                    db.note_failure("settling a commit", &error);
                    record.conclude(Verdict::Unknown);
                }
            }
        }
    }
}

fn look_up(db: &Database, intent: &Intent) -> Result<Verdict> {
    let verdict = db.read(&Cancel::default(), |conn| intent.verdict(conn))?;
    Ok(verdict.unwrap_or(Verdict::Unknown))
}
