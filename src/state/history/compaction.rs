//! Replacing and removing the history's files. A kill at any point loses nothing: see `store.rs`.

use std::fs;

use rusqlite::Connection;

use super::History;
use super::base::{self, Base};
use super::log::Record;
use super::past::{Past, stop_if_asked};
use super::retention::{self, Newest};
use super::store::{self, Segment};
use super::time::Moment;
use crate::config::HistorySettings;
use crate::state::db::Cancel;
use crate::state::db::space::{self, RESERVE_BYTES};
use crate::state::error::Result;
use crate::sys::files;
use crate::sys::sync::lock;

/// A base of Hermes's rows is well under this part of the database.
const BASE_FRACTION: u64 = 3;

/// Adds a base of what `conn` sees, which is the database at `moment`.
pub fn add_base(history: &History, conn: &Connection, moment: Moment, messages: i64) -> Result<()> {
    let database_bytes = space::total_bytes(conn)?;
    let mut packer = history.store.packer()?;
    base::write(&mut packer, |add| base::dump(conn, add))?;
    let (file, base) =
        (packer.finish()?, Base { moment, messages, database_bytes, ..Base::default() });
    let mut past = history.past(&Cancel::default())?;
    past.clear_cache();
    // Without a record since the last base, the new one takes its place.
    let twin = past.store.bases().into_iter().find(|old| old.moment.seq == moment.seq);
    past.store.put_base(file, &Base { path: twin.unwrap_or_default().path, ..base })?;
    tracing::info!(record = moment.seq, "the history has a new base");
    Ok(())
}

/// Fails unless a base of a database of this size would leave the last of the disk alone.
pub fn require_room_for_base(history: &History, database_bytes: u64) -> Result<()> {
    history.store.create()?;
    let needed = database_bytes / BASE_FRACTION + RESERVE_BYTES;
    space::require("the history's base", history.store.path(), needed)
}

pub fn needs_new_base(past: &Past, settings: &HistorySettings) -> bool {
    past.timeline.generations.last().is_none_or(|newest| {
        let (base_bytes, log_bytes) = past.bytes_from(newest.base.moment.seq);
        let figures = Newest { age: newest.age, base_bytes, log_bytes };
        !newest.is_unbroken
            || retention::needs_new_base(figures, settings.keep_micros(), max_bytes(past, settings))
    })
}

/// The limit goes by the largest database, so that deleting conversations does not lower it.
pub fn max_bytes(past: &Past, settings: &HistorySettings) -> u64 {
    let sizes = past.timeline.generations.iter().map(|it| it.base.database_bytes);
    settings.max_bytes(sizes.max().unwrap_or(0))
}

/// Compresses one closed segment, or brings one base of version 1 into the present format.
/// False if there is none left.
pub fn compress_next(past: &Past) -> Result<bool> {
    let closed = |it: &Segment| {
        it.first_seq <= past.last_seq() && Some(it.first_seq) != past.position.open_segment
    };
    for segment in past.store.segments().iter().filter(|it| !it.is_compressed && closed(it)) {
        let (mut packer, mut reader, mut is_empty) =
            (past.store.packer()?, segment.reader()?, true);
        while let Some(record) = reader.next_record() {
            packer.write(&record)?;
            is_empty = false;
        }
        // The last segment tells the next daemon whether the log is torn, so it stays as it is.
        if reader.is_damaged() && past.store.segments().last() == Some(segment) {
            continue;
        }
        match is_empty {
            true => store::remove(&segment.path)?,
            false => past.store.put_segment(packer.finish()?, segment)?,
        }
        return Ok(true);
    }
    for old in past.store.bases().iter().filter(|base| base.checksum.is_some()) {
        let mut packer = past.store.packer()?;
        let copied = base::write(&mut packer, |add| {
            old.visit(&mut |record: &Record| {
                stop_if_asked(past.cancel()).and_then(|()| add(record.event))
            })
        });
        match copied {
            Err(error) if base::is_damage(&error) => {}
            other => {
                return other
                    .and_then(|()| past.store.put_base(packer.finish()?, old))
                    .map(|()| true);
            }
        }
    }
    Ok(false)
}

/// Removes what serves only for times before `keep_days`, but never the newest base.
pub fn remove_expired(past: &Past, settings: &HistorySettings) -> Result<()> {
    let ages = Vec::from_iter(past.timeline.generations.iter().map(|it| it.age));
    let first_kept =
        past.timeline.generations.get(retention::expired(&ages, settings.keep_micros()));
    first_kept.map_or(Ok(()), |it| past.store.remove_before(it.base.moment.seq))
}

/// Removes the oldest base with its log. False if that is the only one.
pub fn remove_oldest(history: &History) -> Result<bool> {
    if history.store.bases().len() < 2 {
        return Ok(false);
    }
    let _files = lock(&history.cache);
    let Some(second) = history.store.bases().into_iter().nth(1) else { return Ok(false) };
    // A copy that is being shipped would keep the blocks in use.
    let _ = fs::remove_dir_all(history.store.frozen_path());
    history.store.remove_before(second.moment.seq).map(|()| true)
}

/// Removes every base and segment, and logs nothing more until there is room. False if that
/// frees nothing.
pub fn remove_all(history: &History) -> Result<bool> {
    let (mut cache, before) = (lock(&history.cache), bytes(history));
    history.recorder().stop("the disk is full".into());
    let _ = fs::remove_dir_all(history.store.frozen_path());
    *cache = Default::default();
    // The empty segment that the recorder has just made stays, and keeps the numbers going up.
    history.store.remove_before(u64::MAX - 1).map(|()| bytes(history) < before)
}

/// The size of all bases and segments.
pub fn bytes(history: &History) -> u64 {
    let segments = history.store.segments().into_iter().map(|it| it.path);
    history
        .store
        .bases()
        .into_iter()
        .map(|it| it.path)
        .chain(segments)
        .map(|it| files::size(&it))
        .sum()
}

/// Removes a base that is damaged.
pub fn remove_base(past: &mut Past, base: &Base) -> Result<()> {
    past.clear_cache();
    store::remove(&base.path)
}
