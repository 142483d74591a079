//! The thread that looks after `state.db`: it notices writes from outside, has the history catch
//! up, starts the daily backup, and keeps our copies within their room.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant, SystemTime};

use super::catch_up::{CatchUp, Compare, is_passing};
use super::daily_backup::DailyBackup;
use super::{Backups, Room, check_database};
use crate::state::checkpoint::Checkpointer;
use crate::state::db::{Database, Slot};
use crate::state::error::{Error, Result};
use crate::state::history::{self, History, Tally, View, compaction};
use crate::state::sqlite::Conn;
use crate::sys::files;
use crate::sys::ticker::Ticker;

const TICK: Duration = Duration::from_millis(250);
/// Changes come in bursts, so a round waits for a quiet tick, but no longer than this.
const LONGEST_DELAY: Duration = Duration::from_secs(1);
/// A file that grows by this much in a tick is being copied into place, and must not be opened.
const COPY_BYTES_PER_TICK: u64 = 1 << 20;
/// After a round the next waits this many times as long as that one took, within a limit.
/// A process that keeps writing past the daemon must not keep a core busy.
const BACKOFF_FACTOR: u32 = 10;
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// How soon a failure, such as a full disk, is tried again.
const RETRY_DELAY: Duration = Duration::from_secs(30);
/// How often a round runs without a reason, for what falls due by age.
const ROUTINE_INTERVAL: Duration = Duration::from_secs(3600);
/// How long the fingerprints stay in memory after a round.
const CACHE_TIME: Duration = Duration::from_secs(120);
/// How often every page and row of `state.db`, and every file of the history, is read.
const CHECK_INTERVAL: Duration = Duration::from_secs(24 * 3600);
/// Enough for a background checkpoint to end. A long merge must not hold up a client's close.
const CLOSE_PATIENCE: Duration = Duration::from_secs(1);

pub struct Keeper {
    db: Arc<Database>,
    checkpointer: Arc<Checkpointer>,
    history: Arc<History>,
    backups: Arc<Backups>,
    catch_up: Arc<CatchUp>,
    room: Arc<Room>,
    ticker: Ticker,
    is_round_wanted: AtomicBool,
}

/// What the thread sees at one tick.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Signs {
    /// The length and time of the main file and of the WAL, unless they are empty.
    files: [Option<(u64, SystemTime)>; 2],
    tally: Tally,
}

impl Keeper {
    pub fn new(
        db: &Arc<Database>,
        checkpointer: &Arc<Checkpointer>,
        history: &Arc<History>,
        backups: &Arc<Backups>,
        catch_up: &Arc<CatchUp>,
        room: &Arc<Room>,
    ) -> Self {
        Self {
            db: db.clone(),
            checkpointer: checkpointer.clone(),
            history: history.clone(),
            backups: backups.clone(),
            catch_up: catch_up.clone(),
            room: room.clone(),
            ticker: Ticker::default(),
            is_round_wanted: AtomicBool::new(false),
        }
    }

    pub fn stop(&self) {
        self.ticker.stop();
    }

    /// Has a round run soon, although nothing may look changed.
    pub fn want_round(&self) {
        self.is_round_wanted.store(true, SeqCst);
    }

    /// Takes note of a client that has opened the file, with its rule for trigrams if it has one.
    pub fn client_arrived(&self, nul_ends_trigrams: Option<bool>) {
        if let Some(rule) = nul_ends_trigrams.filter(|_| self.history.is_kept()) {
            self.history.recorder().set_nul_ends_trigrams(rule);
        }
        if self.db.stats().snapshot().clients == 1 {
            self.want_round();
        }
    }

    /// Works until it is stopped.
    pub fn run(&self) {
        let mut daily_backup = DailyBackup::new(self.db.clone(), self.backups.clone());
        let mut last_tick = self.signs();
        let (mut handled, mut due_since, mut was_cut_short) = (last_tick, None, false);
        let (mut last_round, mut not_before) = (Instant::now(), Instant::now());
        while self.ticker.sleep(TICK) {
            let (signs, now) = (self.signs(), Instant::now());
            let before = std::mem::replace(&mut last_tick, signs);
            // Our own restore or healing fills the disk only for a while, and needs the history.
            if signs != before && !self.backups.is_running() {
                self.db.file().check();
                self.room.keep_clear();
            }
            daily_backup.take_if_due();
            if now > last_round + CACHE_TIME {
                self.history.release_memory();
            }
            // A commit of the daemon's notices one from outside by itself.
            let is_unexplained =
                signs.files != handled.files && signs.tally.commits == before.tally.commits;
            let counts = |it: Signs| (it.tally.suspected_gaps, it.tally.closed_segments);
            let needs_round = counts(signs) != counts(handled)
                || self.is_round_wanted.load(SeqCst)
                || now > last_round + ROUTINE_INTERVAL;
            if !(needs_round || is_unexplained) || now < not_before {
                continue;
            }
            let length = |it: Signs| it.files[0].map_or(0, |(bytes, _)| bytes);
            let is_overdue = now >= *due_since.get_or_insert(now) + LONGEST_DELAY
                && length(signs).abs_diff(length(before)) < COPY_BYTES_PER_TICK;
            if (signs.files[0], counts(signs)) != (before.files[0], counts(before)) && !is_overdue {
                continue;
            }
            (due_since, handled.files) = (None, signs.files);
            if !needs_round && self.db.file().in_use() && !self.finds_outside_commit() {
                continue;
            }
            self.is_round_wanted.store(false, SeqCst);
            // The last client's leaving closes the file at once, and so cuts the work short. The
            // second try keeps it open, or short commands would never get a history.
            let outcome = self.round(was_cut_short || !self.db.file().in_use());
            (handled.tally, last_round) = (signs.tally, Instant::now());
            was_cut_short = outcome.as_ref().is_err_and(is_passing);
            let backoff = (now.elapsed() * BACKOFF_FACTOR).min(LONGEST_BACKOFF);
            not_before = match &outcome {
                Ok(()) => last_round + backoff,
                Err(_) if was_cut_short => last_round,
                Err(error) if error.is_damage() && self.db.file().passes_check() => last_round,
                Err(_) => last_round + backoff.max(RETRY_DELAY),
            };
            self.is_round_wanted.fetch_or(outcome.is_err(), SeqCst);
        }
    }

    fn signs(&self) -> Signs {
        let stamp = |path: &Path| {
            let about = path.metadata().ok().filter(|about| about.len() > 0)?;
            Some((about.len(), about.modified().ok()?))
        };
        let file = self.db.file();
        let files = [stamp(file.path()), stamp(&file.companion("-wal"))];
        Signs { files, tally: self.history.recorder().tally() }
    }

    /// True also if that cannot be told.
    fn finds_outside_commit(&self) -> bool {
        let suspected = || self.history.recorder().tally().suspected_gaps;
        let before = suspected();
        self.history.is_on() && (View::open(&self.history).is_err() || suspected() != before)
    }

    fn round(&self, keeps_open: bool) -> Result<()> {
        let turn = self.catch_up.turn();
        let keep_open = (keeps_open && self.history.is_on()).then(|| self.db.file().keep_open());
        let is_check_due = self.history.is_on() && self.is_check_due();
        let compare = if is_check_due { Compare::Always } else { Compare::IfSuspected };
        let checked = match is_check_due {
            true => self.check_history().and_then(|()| self.check_database()),
            false => Ok(()),
        };
        let outcome = checked.and_then(|()| self.catch_up.round(&turn, compare));
        if is_check_due && !outcome.as_ref().is_err_and(is_passing) {
            self.note_check();
        }
        if keep_open.is_some() && self.db.stats().snapshot().clients == 0 {
            self.before_last_close();
        }
        drop(keep_open);
        self.tidy();
        outcome
    }

    /// For a command: checks the history's files, compares every row, and tidies up.
    pub fn catch_up_now(&self) -> Result<()> {
        let turn = self.catch_up.turn();
        self.check_history()?;
        let mut outcome = self.catch_up.now(&turn, Compare::Always);
        // The damage that it met may have been healed by now.
        if outcome.as_ref().is_err_and(Error::is_damage) {
            outcome = self.catch_up.now(&turn, Compare::Always);
        }
        self.tidy();
        outcome
    }

    /// Compresses what is closed, and removes what is too old or too much.
    fn tidy(&self) {
        let cancel = self.db.on_shutdown();
        let compress = || -> Result<()> {
            while compaction::compress_next(&self.history.past(&cancel)?)? {}
            Ok(())
        };
        for error in [compress().err(), self.room.trim().err()].iter().flatten() {
            self.db.note_failure("tidying the history", error);
        }
    }

    /// A file tells, because most daemons live for less than a day.
    fn check_stamp(&self) -> PathBuf {
        self.db.home().cache_dir().join("history-checked")
    }

    fn is_check_due(&self) -> bool {
        match self.check_stamp().metadata().and_then(|about| about.modified()) {
            Ok(at) => !at.elapsed().is_ok_and(|age| age < CHECK_INTERVAL),
            Err(_) => {
                self.note_check();
                false
            }
        }
    }

    fn note_check(&self) {
        // Without the stamp, the check only comes at another time.
        let _ = files::replace_unsynced(&self.check_stamp(), b"", files::PRIVATE);
    }

    /// Reads the history's files. A base that is damaged is removed, and the next round makes
    /// another if one is needed.
    fn check_history(&self) -> Result<()> {
        let mut past = self.history.past(&self.db.on_shutdown())?;
        past.clear_cache();
        for base in history::bases(self.db.home()) {
            if !past.is_sound(&base)? {
                tracing::error!(path = %base.path.display(), "a base is damaged; removing it");
                compaction::remove_base(&mut past, &base)?;
                self.room.note_lost_reach("one of its files was damaged");
            }
        }
        Ok(())
    }

    /// What this finds, the healer takes up.
    fn check_database(&self) -> Result<()> {
        let is_there = files::size(self.db.file().path()) > 0;
        is_there.then(|| check_database(&self.db, &self.db.on_shutdown())).transpose().map(drop)
    }

    /// Notes how `state.db` is left. Otherwise the next client would find the file changed, and all
    /// its rows would be compared with the log. The caller keeps the file open, and holds no slot.
    pub fn before_last_close(&self) {
        let (file, history) = (self.db.file(), &self.history);
        // Opening a damaged file again could cost it its WAL.
        if !history.is_on()
            || history.recorder().knows_the_file()
            || !file.passes_check()
            || !file.companion("-wal").exists()
        {
            return;
        }
        // This connection is the last to close. If that were a client's read-only one, the WAL
        // would be left, and copied into the file once more.
        let note = |slot: &Arc<Slot>, conn: &Conn| {
            self.checkpointer.before_last_close(slot, conn)?;
            history.watch(conn);
            history.before_write(conn);
            conn.versions_when_closed()
                .into_iter()
                .for_each(|it| history.recorder().note_closed_file(it));
            Ok(())
        };
        let noted = self.db.with_maintenance_connection_by(Instant::now() + CLOSE_PATIENCE, note);
        noted.unwrap_or_else(|error| tracing::debug!(%error, "cannot note how state.db was left"));
    }
}
