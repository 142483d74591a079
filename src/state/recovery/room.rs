//! The room that our copies take: one limit for all that nobody asked for, and giving way to
//! Hermes when the disk runs low.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{Snapshot, SnapshotKind, snapshots, unmended_loss};
use crate::config::Config;
use crate::hermes::home::Home;
use crate::state::db::space::RESERVE_BYTES;
use crate::state::db::{Cancel, Database, damage_warning};
use crate::state::error::{Error, Result};
use crate::state::files::{Store, give_up_oldest};
use crate::state::history::{self, History, Past, compaction, time};
use crate::sys::files::{self, FileId};

/// With less than this free, Hermes's next write may fail, and even the last copy goes.
const LAST_BYTES: u64 = 8 << 20;
/// A last copy that is smaller than this would not help Hermes by going.
const WORTH_FREEING_BYTES: u64 = 1 << 20;
/// How many damaged files stay, even if there is room for more.
const DAMAGED_FILES: usize = 2;

const AT_THE_LIMIT: &str = "it reached its size limit, which `max_mb` under [history] sets";
const DISK_IS_LOW: &str = "the disk is nearly full, and Hermes comes first";

fn notice_path(home: &Home) -> PathBuf {
    home.cache_dir().join("reach-lost")
}

/// Says that the history does not go back as far as it should, for as long as that holds.
pub fn lost_reach(home: &Home) -> Option<String> {
    let (path, settings) = (notice_path(home), Config::in_force(home).history);
    let age =
        path.metadata().and_then(|about| about.modified()).ok()?.elapsed().unwrap_or_default();
    let is_current = settings.enabled && age < Duration::from_micros(settings.keep_micros());
    fs::read_to_string(path).ok().filter(|_| is_current)
}

/// How much may be given up. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sacrifice {
    /// Snapshots that nobody asked for, and that are not the only way back.
    UnaskedCopies,
    /// All bases but the newest, with their logs, and the other files' older versions.
    Reach,
    Everything,
}

pub struct Room {
    db: Arc<Database>,
    history: Arc<History>,
}

impl Room {
    pub fn new(db: Arc<Database>, history: Arc<History>) -> Arc<Self> {
        Arc::new(Self { db, history })
    }

    /// Removes what is too old, and then the oldest of what is over the limit.
    pub fn trim(&self) -> Result<()> {
        // Settings that cannot be read may ask to keep more than those in force do.
        let Some(config) = self.db.config_if_valid() else { return Ok(()) };
        let past = self.history.past(&Cancel::default())?;
        compaction::remove_expired(&past, &config.history)?;
        let max_bytes = self.max_bytes(&past);
        // The history's own age does not jump with the clock.
        let keep = config.history.keep_micros();
        let covers_keep_days = past.timeline.generations.first().is_some_and(|it| it.age >= keep);
        drop(past);
        let mut damaged = 0..;
        for copy in self.unasked(Sacrifice::UnaskedCopies) {
            let is_surplus =
                copy.kind == SnapshotKind::Damaged && damaged.next() >= Some(DAMAGED_FILES);
            if is_surplus || (covers_keep_days && copy.age() > Duration::from_micros(keep)) {
                remove(&copy)?;
            }
        }
        while self.unasked_bytes() > max_bytes && self.give_up(Sacrifice::Reach, AT_THE_LIMIT)? {}
        Ok(())
    }

    pub fn max_bytes(&self, past: &Past) -> u64 {
        let settings = self.db.config().history;
        compaction::max_bytes(past, &settings)
            .max(settings.max_bytes(files::size(self.db.file().path())))
    }

    /// For a time when Hermes is writing: keeps our copies out of the last part of the disk.
    pub fn keep_clear(&self) {
        self.free_up(RESERVE_BYTES, Sacrifice::Reach);
        self.free_up(LAST_BYTES, Sacrifice::Everything);
    }

    /// For a write that found the disk full. Whether it is worth trying again.
    pub fn after_full_disk(&self) -> bool {
        let free_up = |most| self.history.is_kept() && self.free_up(RESERVE_BYTES, most);
        free_up(Sacrifice::Reach) || free_up(Sacrifice::Everything)
    }

    /// Makes room for a new `state.db`, at the cost of unasked copies other than `in_use`.
    pub fn make_room_for(&self, bytes: u64, in_use: Option<&Path>) {
        let (folder, in_use) = (self.db.home().backups_dir(), in_use.and_then(FileId::of));
        let copies = self.unasked(Sacrifice::UnaskedCopies).into_iter().rev();
        for copy in copies.filter(|copy| self.history.is_kept() && FileId::of(&copy.path) != in_use)
        {
            if files::free_bytes(&folder).is_ok_and(|free| free < bytes + LAST_BYTES) {
                remove(&copy).unwrap_or_else(|error| self.db.note_failure("freeing room", &error));
            }
        }
    }

    /// Returns whether anything was removed.
    fn free_up(&self, wanted: u64, most: Sacrifice) -> bool {
        let (home, mut has_freed) = (self.db.home(), false);
        let device = |path: PathBuf| FileId::of(&path).map(|id| id.device);
        let is_short = || files::free_bytes(&home.backups_dir()).is_ok_and(|free| free < wanted);
        while is_short()
            && device(home.state_db()).is_none_or(|it| Some(it) == device(home.backups_dir()))
        {
            match self.give_up(most, DISK_IS_LOW) {
                Ok(true) => has_freed = true,
                Ok(false) => break,
                Err(error) => {
                    self.db.note_failure("freeing room", &error);
                    break;
                }
            }
        }
        has_freed
    }

    /// Removes the one thing that is missed least. False if nothing may go.
    fn give_up(&self, most: Sacrifice, why: &str) -> Result<bool> {
        if let Some(copy) = self.unasked(Sacrifice::UnaskedCopies).pop() {
            return remove(&copy).map(|()| true);
        }
        // Whichever of the two takes more room gives up its oldest part first.
        let home = self.db.home();
        let files_go_first = Store::of(home).bytes() > compaction::bytes(&self.history);
        if !((files_go_first && give_up_oldest(home)?)
            || compaction::remove_oldest(&self.history)?
            || give_up_oldest(home)?)
        {
            let is_the_only_copy =
                files::size(&home.state_db()) == 0 || damage_warning(home).is_some();
            if most == Sacrifice::Reach
                || is_the_only_copy
                || self.database_copy_bytes() < WORTH_FREEING_BYTES
            {
                return Ok(false);
            }
            if let Some(copy) = self.unasked(Sacrifice::Everything).pop() {
                return remove(&copy).map(|()| true);
            }
            if !compaction::remove_all(&self.history)? {
                return Ok(false);
            }
            self.note_lost_reach(&format!("{why}, and that part was all of it"));
            return Ok(true);
        }
        self.note_lost_reach(why);
        Ok(true)
    }

    pub fn note_lost_reach(&self, why: &str) {
        let notice =
            format!("the history gave up its oldest part at {}: {why}", time::text(time::now()));
        tracing::error!("{notice}");
        let path = notice_path(self.db.home());
        if let Err(error) = files::replace_unsynced(&path, notice.as_bytes(), files::PRIVATE) {
            tracing::warn!(%error, "cannot leave word of that");
        }
    }

    /// The snapshots that nobody asked for and that may go, newest first.
    fn unasked(&self, most: Sacrifice) -> Vec<Snapshot> {
        let (home, config) = (self.db.home(), self.db.config());
        let (loss, mut seen) = (unmended_loss(home).map(|kept| kept.path), Vec::new());
        let has_history = config.history.enabled && !history::bases(home).is_empty();
        let mut all = snapshots(home);
        all.retain(|copy| {
            let is_newest_of_its_kind = !seen.contains(&copy.kind);
            seen.push(copy.kind);
            let is_the_way_back = match copy.kind {
                SnapshotKind::Daily | SnapshotKind::BeforeRestore => {
                    is_newest_of_its_kind && !has_history
                }
                _ => loss.as_ref() == Some(&copy.path),
            };
            !copy.was_asked_for(&config) && (most == Sacrifice::Everything || !is_the_way_back)
        });
        all
    }

    /// What counts towards the limit.
    pub fn unasked_bytes(&self) -> u64 {
        self.database_copy_bytes() + Store::of(self.db.home()).bytes()
    }

    fn database_copy_bytes(&self) -> u64 {
        let copies = self
            .unasked(Sacrifice::Everything)
            .into_iter()
            .flat_map(|it| files::database_files(&it.path));
        copies.map(|path| files::size(&path)).sum::<u64>() + compaction::bytes(&self.history)
    }
}

fn remove(copy: &Snapshot) -> Result<()> {
    tracing::warn!(path = %copy.path.display(), "removing a copy that nobody asked for");
    let [main, companions @ ..] = files::database_files(&copy.path);
    companions.iter().for_each(|path| drop(fs::remove_file(path)));
    fs::remove_file(&main).map_err(Error::io("remove", &main))
}
