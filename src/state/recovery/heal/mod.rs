//! Healing: what becomes of a `state.db` that shows a sign of damage.
//!
//! All connections are closed meanwhile, and every request waits. The file is replaced only if a
//! check confirms the damage and nothing is lost by it, and the damaged one is kept.

mod diagnosis;
mod rebuild;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use tempfile::TempPath;

use super::catch_up::ROWS_DIFFER;
use super::{Recovery, Snapshot, SnapshotKind, integrity, loss, salvage, swap};
use crate::hermes::home::Home;
use crate::state::db::{Cancel, Case, Examiner, Sign};
use crate::state::error::{Error, Result};
use crate::state::history::Cause;
use crate::state::sqlite::Version;
use crate::sys::files;
use crate::sys::sync::lock;
use diagnosis::{Diagnosis, Files, diagnose};
use rebuild::Rebuild;

/// After a look that mended nothing, errors go to their clients for this many times as long as
/// it took, and at least for `SHORTEST_BACKOFF`. Each look holds everyone up.
const BACKOFF_FACTOR: u32 = 20;
const SHORTEST_BACKOFF: Duration = Duration::from_secs(10);
/// A process that opens the file for each write counts as using it for this long after one.
const OUTSIDE_WRITER_TIME: Duration = Duration::from_secs(60);
/// For how long `status` and `doctor` tell of a healing.
const NOTICE_TIME: Duration = Duration::from_secs(7 * 24 * 3600);

fn notice_path(home: &Home) -> PathBuf {
    home.cache_dir().join("healed")
}

/// What was healed lately, if anything was.
pub fn healing_notice(home: &Home) -> Option<String> {
    let path = notice_path(home);
    let age = path.metadata().and_then(|about| about.modified()).ok()?.elapsed();
    std::fs::read_to_string(path).ok().filter(|_| age.unwrap_or_default() < NOTICE_TIME)
}

pub struct Healer {
    recovery: Arc<Recovery>,
    backoff_until: Mutex<Instant>,
}

impl Healer {
    /// The file calls on the healer for as long as the result is kept.
    pub fn new(recovery: Arc<Recovery>) -> Arc<Self> {
        let healer = Arc::new(Self { recovery, backoff_until: Mutex::new(Instant::now()) });
        healer.recovery.db.file().set_examiner(Arc::downgrade(&healer) as _);
        healer
    }

    /// Only the daemon heals. Another layer would not know what the daemon has acknowledged.
    fn is_on(&self) -> bool {
        self.recovery.history.is_kept() && self.recovery.db.config().history.heal
    }

    fn back_off(&self, began: Instant) {
        *lock(&self.backoff_until) =
            Instant::now() + SHORTEST_BACKOFF.max(began.elapsed() * BACKOFF_FACTOR);
    }

    fn treat(&self, case: &Case) -> Result<bool> {
        let (Recovery { db, history, .. }, began) = (&*self.recovery, Instant::now());
        // An error may come before the first commit, and so before any look at what changed while
        // the file was closed.
        let of_file =
            || Version::of_file(&case.path).filter(|_| matches!(case.sign, Sign::Error(_)));
        history.observe(case.last_commit().or_else(of_file));
        let last_outside_commit =
            history.is_kept().then(|| history.recorder().tally().last_outside_commit);
        let is_shared = case.is_open_elsewhere().map_err(Error::io("look at", &case.path))?
            || (matches!(case.sign, Sign::Error(_) | Sign::WrittenOver)
                && last_outside_commit
                    .flatten()
                    .is_some_and(|at| at.elapsed() < OUTSIDE_WRITER_TIME)
                && !case.wal_is_surely_broken());
        let (what, is_current) = match diagnose(&Files { db, history, case, is_shared })? {
            _ if case.is_outdated() && !is_shared => return Ok(false),
            Diagnosis::Sound => {
                tracing::info!("state.db is sound");
                if matches!(case.sign, Sign::Error(_)) {
                    self.back_off(began);
                }
                return Ok(true);
            }
            Diagnosis::Replaced => {
                case.discard_wal().map_err(Error::io("remove", &case.wal()))?;
                self.note_other_file();
                tracing::warn!("state.db is another sound database now; going on with that");
                return Ok(true);
            }
            Diagnosis::Unexplained => {
                db.damage().record(ROWS_DIFFER);
                let mut past = history.past(&Cancel::default())?;
                let last_commit = past.fingerprints(past.last_seq())?;
                loss::keep(&past, &last_commit)?;
                self.note_other_file();
                return Ok(true);
            }
            Diagnosis::Lost(what) => (what, false),
            Diagnosis::Damaged(what) => (what, true),
        };
        match self.heal(case, is_current, is_shared) {
            Ok((how, kept)) => self.report(&what, how, kept),
            Err(error) => {
                db.damage().clear();
                db.damage().record(&format!("{what}; it was not healed: {error}"));
                self.back_off(began);
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns what was done, and what is kept of the damaged file.
    fn heal(
        &self,
        case: &Case,
        is_current: bool,
        is_shared: bool,
    ) -> Result<(&str, Option<Snapshot>)> {
        const FROM_HISTORY: &str = "rebuilt it from the history, up to the last commit that it saw";
        const WITH_OUTSIDE_WRITES: &str =
            "rebuilt it from the history, and from what could be read of another program's writes";
        let Recovery { db, history, .. } = &*self.recovery;
        if !self.is_on() {
            return Err(Error::Unavailable("healing is turned off".into()));
        }
        let rebuild = Rebuild::new(&self.recovery, &case.path, is_current);
        if let (Ok(rebuild), true) = (&rebuild, is_shared && is_current) {
            match rebuild.in_place() {
                // SQLite cannot open it, and then neither can the other program.
                Err(error) if error.is_damage() => {}
                other => return other.map(|kept| (WITH_OUTSIDE_WRITES, Some(kept))),
            }
        }
        case.require_alone()?;
        let (staged, is_from_history) = match rebuild.and_then(|rebuild| rebuild.beside()) {
            Ok(staged) => (staged, true),
            Err(_) if is_current && integrity::rows_are_whole(&case.path) => {
                (self.rebuild_indexes(&case.path)?, false)
            }
            Err(error) => return Err(error),
        };
        case.require_alone()?;
        if case.is_outdated() {
            return Err(Error::Unavailable("something is still writing to the file".into()));
        }
        let kept = swap::swap(db, staged, &case.path, SnapshotKind::Damaged)?;
        if !is_from_history {
            self.note_other_file();
            return Ok(("rebuilt its search indexes", kept));
        }
        history.recorder().adopt(Version::of_closed(&case.path));
        Ok((FROM_HISTORY, kept))
    }

    /// SQLite cannot drop an index whose pages are damaged, so the rows move to a new file.
    fn rebuild_indexes(&self, database: &Path) -> Result<TempPath> {
        let folder = database.parent().unwrap_or(self.recovery.db.home().root());
        let salvaged = salvage::salvage(database, folder, self.recovery.db.nul_ends_trigrams())?;
        match salvaged.report.is_whole() {
            true => Ok(salvaged.file),
            false => Err(Error::Unavailable("not all of it can be carried over".into())),
        }
    }

    /// Takes note that `state.db` is another file now, which the log may not lead to.
    fn note_other_file(&self) {
        self.recovery.catch_up.clear_failure();
        self.recovery.history.suspect(Cause::FileChanged);
    }

    fn report(&self, what: &str, how: &str, kept: Option<Snapshot>) {
        let Recovery { db, catch_up, keeper, .. } = &*self.recovery;
        let at = humantime::format_rfc3339_seconds(SystemTime::now());
        let kept = kept.map(|it| format!("; the damaged file is {}", it.path.display()));
        let kept = kept.unwrap_or_default();
        let notice = format!("state.db was healed at {at} ({what}): the daemon {how}{kept}");
        tracing::error!("{notice}");
        db.damage().clear();
        catch_up.clear_failure();
        keeper.want_round();
        if let Err(error) =
            files::replace(&notice_path(db.home()), notice.as_bytes(), files::PRIVATE)
        {
            tracing::warn!(%error, "cannot leave word of the healing");
        }
    }
}

impl Examiner for Healer {
    fn looks_into_errors(&self) -> bool {
        self.is_on() && Instant::now() >= *lock(&self.backoff_until)
    }

    fn examine(&self, case: &mut Case) -> bool {
        let began = Instant::now();
        self.treat(case).unwrap_or_else(|error| {
            let what = format!("{}, and it cannot be checked: {error}", case.sign);
            self.recovery.db.damage().record(&what);
            self.back_off(began);
            false
        })
    }
}
