//! Healing: what becomes of a `state.db` that shows a sign of damage.
//!
//! All connections are closed meanwhile, and every request waits. The file is replaced only if a
//! check confirms the damage and nothing is lost by it, and the damaged one is always kept.

mod diagnosis;

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use tempfile::TempPath;

use super::db::{Cancel, Case, Database, Examiner, Sign};
use super::error::{Error, Result};
use super::history::{History, Reach};
use super::recovery::{self, Backups, SnapshotKind};
use super::salvage;
use super::sqlite::Version;
use crate::hermes::home::Home;
use crate::sys::files;
use crate::sys::sync::lock;
use diagnosis::{Diagnosis, diagnose, has_other_rows, rows_are_whole};

/// After a look that mended nothing, errors go to their clients for this many times as long as
/// it took, and at least for `SHORTEST_REST`. Each look holds everyone up.
const REST_FACTOR: u32 = 20;
const SHORTEST_REST: Duration = Duration::from_secs(10);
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
    db: Arc<Database>,
    backups: Arc<Backups>,
    history: Arc<History>,
    rests_until: Mutex<Instant>,
}

impl Healer {
    /// The file calls on the healer for as long as the result is kept.
    pub fn new(db: Arc<Database>, backups: Arc<Backups>, history: Arc<History>) -> Arc<Self> {
        let rests_until = Mutex::new(Instant::now());
        let healer = Arc::new(Self { db, backups, history, rests_until });
        healer.db.file().set_examiner(Arc::downgrade(&healer) as _);
        healer
    }

    /// Only the daemon heals. Another layer would not know what the daemon has acknowledged.
    fn is_on(&self) -> bool {
        self.history.is_kept() && self.db.config().history.heal
    }

    fn rest(&self, began: Instant) {
        *lock(&self.rests_until) =
            Instant::now() + SHORTEST_REST.max(began.elapsed() * REST_FACTOR);
    }

    fn treat(&self, case: &Case) -> Result<bool> {
        let began = Instant::now();
        // An error may come before the first commit, and so before any look at what changed at rest.
        let at_rest =
            || Version::of_file(&case.path).filter(|_| matches!(case.sign, Sign::Error(_)));
        if let Some(version) = case.last_commit().or_else(at_rest) {
            self.history.notice_version(version);
        }
        let (what, rows_may_be_whole) = match diagnose(&self.db, &self.history, case)? {
            _ if case.is_outdated() => return Ok(false),
            Diagnosis::Sound => {
                tracing::info!("state.db is sound");
                if matches!(case.sign, Sign::Error(_)) {
                    self.rest(began);
                }
                return Ok(true);
            }
            Diagnosis::Replaced => {
                case.discard_wal().map_err(Error::io("remove", &case.wal()))?;
                self.history.note_replacement();
                tracing::warn!("state.db is another sound database now; going on with that");
                return Ok(true);
            }
            Diagnosis::Doubtful(what) => {
                self.db.damage().record(&what);
                self.history.keep_last_commit()?;
                self.history.note_replacement();
                return Ok(true);
            }
            Diagnosis::Lost(what) => (what, false),
            Diagnosis::Damaged(what) => (what, true),
        };
        let healed = self.heal(case, &what, rows_may_be_whole).inspect_err(|error| {
            self.db.damage().clear();
            self.db.damage().record(&format!("{what}; it was not healed: {error}"));
            self.rest(began);
        });
        Ok(healed.is_ok())
    }

    fn heal(&self, case: &Case, what: &str, rows_may_be_whole: bool) -> Result<()> {
        if !self.is_on() {
            return Err(Error::Unavailable("healing is turned off".into()));
        }
        case.require_alone()?;
        let has_whole_rows = LazyCell::new(|| rows_may_be_whole && rows_are_whole(&case.path));
        let from_history = match self.history.reach() {
            // A stock Hermes may have deleted or rewritten rows while no daemon ran.
            Reach::Unconfirmed if *has_whole_rows && has_other_rows(&self.history, case)? => {
                Err(Error::Unavailable("it has changes that the history lacks".into()))
            }
            _ => self.rebuild_from_history(case),
        };
        let (staged, is_from_history) = match from_history {
            Ok(staged) => (staged, true),
            Err(_) if *has_whole_rows => (self.rebuild_indexes(&case.path)?, false),
            Err(error) => return Err(error),
        };
        case.require_alone()?;
        if case.is_outdated() {
            return Err(Error::Unavailable("something is still writing to the file".into()));
        }
        let kept = self.backups.swap(staged, &case.path, SnapshotKind::Damaged)?;
        let how = if is_from_history {
            self.history.resume_from(&case.path);
            "rebuilt it from the history, up to the last commit that it saw"
        } else {
            self.history.note_replacement();
            "rebuilt its search indexes"
        };
        let at = humantime::format_rfc3339_seconds(SystemTime::now());
        let kept = kept.map(|it| format!("; the damaged file is {}", it.path.display()));
        let kept = kept.unwrap_or_default();
        let notice = format!("state.db was healed at {at} ({what}): the daemon {how}{kept}");
        tracing::error!("{notice}");
        self.db.damage().clear();
        let path = notice_path(self.db.home());
        if let Err(error) = files::replace(&path, notice.as_bytes(), files::PRIVATE) {
            tracing::warn!(%error, "cannot leave word of the healing");
        }
        Ok(())
    }

    fn rebuild_from_history(&self, case: &Case) -> Result<TempPath> {
        // A stock Hermes may have written while no daemon ran, and the history not know it yet.
        if !case.is_missing_or_empty()
            && self.history.lacks_messages_up_to(salvage::last_message_id(&case.path)?)?
        {
            return Err(Error::Unavailable("it has messages that the history lacks".into()));
        }
        let staged = recovery::stage(&case.path, ".healing")?;
        self.history.rebuild_last(&staged, &Cancel::default())?;
        match recovery::check_file(&self.db, &staged, &Cancel::default())?.first() {
            Some(problem) => {
                Err(Error::Unavailable(format!("the history is damaged too ({problem})")))
            }
            None => Ok(staged),
        }
    }

    /// SQLite cannot drop an index whose pages are damaged, so the rows move to a new file.
    fn rebuild_indexes(&self, database: &Path) -> Result<TempPath> {
        let folder = database.parent().unwrap_or(self.db.home().root());
        let salvaged = salvage::salvage(database, folder, self.db.nul_ends_trigrams())?;
        match salvaged.report.is_whole() {
            true => Ok(salvaged.file),
            false => Err(Error::Unavailable("not all of it can be carried over".into())),
        }
    }
}

impl Examiner for Healer {
    fn looks_into_errors(&self) -> bool {
        self.is_on() && Instant::now() >= *lock(&self.rests_until)
    }

    fn examine(&self, case: &mut Case) -> bool {
        let began = Instant::now();
        self.treat(case).unwrap_or_else(|error| {
            self.db.damage().record(&format!("{}, and it cannot be checked: {error}", case.sign));
            self.rest(began);
            false
        })
    }
}
