//! What `history` shows.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::keeper::is_passing;
use super::timeline::Need;
use super::{History, Reach, store, time};
use crate::state::error::Result;
use crate::sys::sync::lock;

/// How often a wait for the history tries, if the database is busy.
const ATTEMPTS: usize = 5;

/// Times are RFC 3339 in UTC.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub enabled: bool,
    /// Whether the last span is known to end in the database as it is now.
    pub complete: bool,
    /// Oldest first.
    pub spans: Vec<Span>,
    pub gaps: Vec<Gap>,
    pub snapshots: usize,
    pub bytes: u64,
    pub max_bytes: u64,
    pub keep_days: u16,
    #[serde(with = "crate::sys::files::lossy")]
    pub folder: PathBuf,
    pub warning: Option<String>,
}

/// A time in which every commit can be restored.
#[derive(Debug, Serialize, Deserialize)]
pub struct Span {
    pub from: String,
    /// The time of its last commit.
    pub to: String,
    pub commits: usize,
    /// How many messages there were at its start.
    pub messages: i64,
}

/// A time in which the database changed in ways that the history lacks, or may lack.
#[derive(Debug, Serialize, Deserialize)]
pub struct Gap {
    pub from: String,
    /// `None` until a snapshot closes it.
    pub to: Option<String>,
    pub cause: String,
}

impl History {
    /// Brings the history up to the present, on the caller's thread.
    pub(super) fn catch_up_now(&self) -> Result<()> {
        let mut attempts = (0..ATTEMPTS).map(|_| self.catch_up(true));
        let last = attempts.find(|outcome| !outcome.as_ref().is_err_and(is_passing));
        last.unwrap_or_else(|| self.catch_up(true)).map(drop)
    }

    /// With `wait`, it first checks the rows and closes any gap. What keeps it from that is in the report.
    pub fn report(&self, wait: bool) -> Result<Report> {
        let has_looked = match self.is_on() && self.db.file().path().exists() {
            false => false,
            true if wait => {
                // What stands in the way of this does so again below, or has been healed.
                let _ = self.audit();
                self.check_snapshot_again();
                self.catch_up_now().is_ok()
            }
            true => self.look().is_ok(),
        };
        let _files = lock(&self.files);
        let timeline = self.timeline()?;
        if has_looked && !matches!(timeline.need, Need::Nothing) {
            self.alarm.ring_soon();
        }
        let (mut spans, mut gaps, mut goes_on) = (Vec::<Span>::new(), Vec::new(), false);
        for (index, generation) in timeline.generations.iter().enumerate() {
            let (base, commits) = (&generation.base, generation.moments.len() - 1);
            let to = time::text(generation.last_commit().at);
            match spans.last_mut().filter(|_| goes_on) {
                Some(span) => (span.to, span.commits) = (to, span.commits + commits),
                None => {
                    let (from, messages) = (time::text(base.at), base.messages);
                    spans.push(Span { from, to, commits, messages });
                }
            }
            goes_on = generation.stop.is_none();
            gaps.extend(generation.stop.map(|stop| Gap {
                from: time::text(generation.end.at),
                to: timeline.generations.get(index + 1).map(|next| time::text(next.base.at)),
                cause: stop.cause().into(),
            }));
        }
        let settings = self.db.config().history;
        let largest = timeline.generations.iter().map(|it| store::size(&it.base.path)).max();
        Ok(Report {
            enabled: settings.enabled,
            complete: has_looked && self.reach_of(&timeline) == Reach::Complete,
            spans,
            gaps,
            snapshots: timeline.generations.len(),
            bytes: self.store.bytes_from(0),
            max_bytes: settings.max_bytes(largest.unwrap_or(0)),
            keep_days: settings.keep_days.get(),
            folder: self.store.path().into(),
            warning: self.warning(),
        })
    }
}
