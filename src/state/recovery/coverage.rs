//! What `history` and `status` show of the history.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Recovery, lost_reach, snapshots};
use crate::config::Config;
use crate::hermes::home::Home;
use crate::state::db::Cancel;
use crate::state::error::Result;
use crate::state::files::Store;
use crate::state::history::{self, Cause, Timeline, View, compaction, time};
use crate::sys::files;

/// Times are RFC 3339 in UTC.
#[derive(Debug, Serialize, Deserialize)]
pub struct Coverage {
    pub enabled: bool,
    /// Whether the last span is known to end in the database as it is now.
    pub complete: bool,
    /// Oldest first.
    pub spans: Vec<Span>,
    pub gaps: Vec<Gap>,
    /// How many bases there are.
    pub snapshots: usize,
    /// Of the bases and the log.
    pub bytes: u64,
    /// The limit on those and the copies that nobody asked for, together.
    pub max_bytes: u64,
    pub keep_days: u16,
    #[serde(with = "crate::sys::files::lossy")]
    pub folder: PathBuf,
    pub warning: Option<String>,
    pub lost_reach: Option<String>,
    pub disk: DiskUse,
}

/// A time in which every commit can be restored.
#[derive(Debug, Serialize, Deserialize)]
pub struct Span {
    pub from: String,
    /// The time of its last commit.
    pub to: String,
    pub commits: usize,
    /// How many messages there were at its base.
    pub messages: i64,
}

/// A time in which the database changed in ways that the history lacks, or may lack.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gap {
    pub from: String,
    /// `None` until it is closed.
    pub to: Option<String>,
    pub cause: String,
}

impl From<history::Gap> for Gap {
    fn from(gap: history::Gap) -> Self {
        let to = gap.closed.map(|closed| time::text(closed.at));
        Self { from: time::text(gap.after.at), to, cause: gap.cause.text().into() }
    }
}

/// The bytes under `sidecar/`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct DiskUse {
    pub total: u64,
    pub bases: u64,
    pub log: u64,
    /// The versions of the home's other files.
    pub files: u64,
    pub asked_snapshots: u64,
    pub unasked_snapshots: u64,
}

impl DiskUse {
    pub fn of(home: &Home) -> Self {
        let (config, mut used) = (Config::in_force(home), Self::default());
        for copy in snapshots(home) {
            let bytes: u64 =
                files::database_files(&copy.path).iter().map(|it| files::size(it)).sum();
            match copy.was_asked_for(&config) {
                true => used.asked_snapshots += bytes,
                false => used.unasked_snapshots += bytes,
            }
        }
        let bases = history::bases(home).iter().map(|base| files::size(&base.path)).sum();
        let log = own_bytes(&history::folder(home)).saturating_sub(bases);
        let store = Store::of(home);
        // While they are shipped, these have second names too.
        let (files, counted) = (store.bytes(), own_bytes(store.folder()));
        let total = own_bytes(&home.sidecar_dir()).saturating_sub(counted) + files;
        Self { total, bases, log, files, ..used }
    }
}

/// A file's second name, as in a copy that is being shipped or for the WAL, takes no room.
fn own_bytes(folder: &Path) -> u64 {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let sizes = entries.filter_map(|entry| match entry.metadata().ok()? {
        about if about.is_dir() => {
            (entry.file_name() != ".frozen").then(|| own_bytes(&entry.path()))
        }
        about
            if std::os::unix::fs::MetadataExt::nlink(&about) > 1
                && !folder.ends_with("history") =>
        {
            None
        }
        about => Some(about.len()),
    });
    sizes.sum()
}

/// With `wait`, it first compares every row and closes any gap. What keeps it from that is in the result.
pub fn coverage(recovery: &Recovery, wait: bool) -> Result<Coverage> {
    let Recovery { db, history, keeper, .. } = recovery;
    let mut seen_through = None;
    if history.is_on() && db.file().path().exists() {
        let _keep_open = db.file().keep_open();
        let asked_at = history.recorder().position().last_seq;
        let caught_up = wait && keeper.catch_up_now().is_ok();
        seen_through = match wait {
            // Another process may write again at any time, and that does not count against it.
            true => caught_up.then_some(asked_at),
            false => View::open(history).is_ok().then_some(u64::MAX),
        };
    }
    let (settings, past) = (db.config().history, history.past(&Cancel::default())?);
    let timeline = &past.timeline;
    let complete = timeline.newest().is_ok()
        && seen_through.is_some_and(|seq| {
            timeline.open_gaps().all(|gap| wait && gap.after.seq >= seq && gap.cause.is_minor())
        });
    if seen_through.is_some() && !timeline.is_complete() {
        keeper.want_round();
    }
    let (spans, gaps) = spans_and_gaps(timeline);
    Ok(Coverage {
        enabled: settings.enabled,
        complete,
        spans,
        gaps,
        snapshots: timeline.generations.len(),
        bytes: compaction::bytes(history),
        max_bytes: recovery.room.max_bytes(&past),
        keep_days: settings.keep_days.get(),
        folder: history::folder(db.home()),
        warning: recovery.catch_up.warning(),
        lost_reach: lost_reach(db.home()),
        disk: DiskUse::of(db.home()),
    })
}

/// A change that a comparison has brought in is one more commit, unless commits were lost with it.
fn spans_and_gaps(timeline: &Timeline) -> (Vec<Span>, Vec<Gap>) {
    let is_base = |seq| timeline.generations.iter().any(|it| it.base.moment.seq == seq);
    let mut gaps = Vec::from_iter(timeline.gaps.iter().filter(|gap| match gap.closed {
        Some(closed) => gap.cause == Cause::Unlogged || is_base(closed.seq),
        None => !gap.cause.is_minor(),
    }));
    gaps.dedup_by_key(|gap| gap.closed);
    let (mut spans, mut ahead) = (Vec::<Span>::new(), gaps.iter().peekable());
    for generation in &timeline.generations {
        for moment in &generation.moments {
            let (at, follows_gap) =
                (time::text(moment.at), ahead.next_if(|gap| gap.after.seq < moment.seq).is_some());
            match spans.last_mut().filter(|_| !follows_gap) {
                Some(span) => {
                    (span.to, span.commits) =
                        (at, span.commits + usize::from(*moment != generation.base.moment))
                }
                None => spans.push(Span {
                    from: at.clone(),
                    to: at,
                    commits: 0,
                    messages: generation.base.messages,
                }),
            }
        }
    }
    (spans, gaps.into_iter().map(|gap| Gap::from(*gap)).collect())
}
