//! Optimising a full-text index in short slices, with writers let in between.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::checkpoint::{Occasion, Wish};
use super::core::Core;
use super::error::Result;
use super::queue::Patience;
use super::seat::Seat;
use super::sqlite::{CheckpointMode, Conn};
use super::wal::RESTART_FRAMES;

/// Index pages written per slice. FTS5 ends a slice only between two terms.
const SLICE_PAGES: i64 = 64;

/// An FTS5 table of the main database.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Index(String);

impl Index {
    /// Every FTS5 table of the main database.
    pub fn all(conn: &Conn) -> Result<Vec<Self>> {
        let mut query = conn.prepare_cached(
            "SELECT name FROM main.sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%USING fts5%'",
        )?;
        Ok(query.query_map([], |row| row.get(0).map(Self))?.collect::<Result<_, _>>()?)
    }

    /// Looks the name up in the schema; `None` if it is anything but an FTS5 table.
    pub fn find(conn: &Conn, name: &str) -> Result<Option<Self>> {
        Ok(Self::all(conn)?.into_iter().find(|index| index.0.eq_ignore_ascii_case(name)))
    }
}

/// Whether a slice carries on with merges that are due, or starts one of all segments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slice {
    Continue,
    StartOver,
}

impl Core {
    /// Merges for one turn. Returns whether there was anything to do.
    pub fn merge_slice(
        &self,
        seat: &Arc<Seat>,
        conn: &Conn,
        index: &Index,
        slice: Slice,
        timeout: Duration,
    ) -> Result<bool> {
        crate::testing::pause::point("merge");
        let _turn =
            self.queue.wait(seat, Patience { timeout, outlasts_work: !seat.actor.background })?;
        seat.actor.wait_for_locks(Instant::now() + timeout, seat.actor.background);
        let name = super::sqlite::quoted(&index.0);
        let pages = if slice == Slice::StartOver { -SLICE_PAGES } else { SLICE_PAGES };
        let before = conn.total_changes();
        conn.prepare_cached(&format!("INSERT INTO main.{name}({name}, rank) VALUES('merge', ?)"))?
            .execute([pages])?;
        // The FTS5 manual's test: a merge that found nothing to do changes fewer than two rows.
        let worked = conn.total_changes() - before >= 2;
        self.note_commit(seat, conn);
        if self.wal.frames() >= RESTART_FRAMES {
            self.checkpoint(
                seat,
                conn,
                true,
                Wish::new(CheckpointMode::Passive, Occasion::Background, timeout),
            )?;
        }
        self.stats.update(|status| status.merge_slices += u64::from(worked));
        Ok(worked)
    }

    /// Merges all of an index's present segments into one, as `'optimize'` would.
    pub fn merge_whole(
        &self,
        seat: &Arc<Seat>,
        conn: &Conn,
        index: &Index,
        timeout: Duration,
    ) -> Result<()> {
        let mut slice = Slice::StartOver;
        while self.merge_slice(seat, conn, index, slice, timeout)? {
            if seat.actor.should_stop() {
                return Err(super::Error::interrupted());
            }
            slice = Slice::Continue;
        }
        Ok(())
    }
}
