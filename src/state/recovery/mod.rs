//! Keeping and mending `state.db`: checks, healing, restores, salvage and named snapshots.
//!
//! | Who | Does |
//! |---|---|
//! | [`Keeper`] | The background thread. It decides when the others run. |
//! | `CatchUp` | Closes the history's gaps by a `comparison`, and has a base made when one is due. |
//! | [`Room`] | Keeps all our copies under one limit, and out of Hermes's way on a small disk. |
//! | [`Healer`] | Judges a sign of damage, and rebuilds the file. |
//! | [`Backups`] | Takes snapshots, which `catalog` names. |
//!
//! The locks are taken in this order: the turn of `CatchUp`, the running backup or restore, the
//! write turn, and then those of the history. The healer takes only the history's.

mod backups;
mod catalog;
mod catch_up;
mod column_changes;
mod comparison;
pub mod copy;
mod coverage;
mod daily_backup;
mod heal;
mod integrity;
mod keeper;
mod live;
mod loss;
mod orphans;
mod plan;
mod restore;
mod room;
pub mod salvage;
mod swap;

use std::sync::Arc;

pub use backups::Backups;
pub use catalog::{Snapshot, SnapshotKind, last_good_snapshot, partial, snapshots};
pub use catch_up::Compare;
pub use coverage::{Coverage, DiskUse, Gap, coverage};
pub use heal::{Healer, healing_notice};
pub use integrity::{check_database, check_file};
pub use keeper::Keeper;
pub use live::Live;
pub use loss::{check_against_snapshots, unmended_loss};
pub use orphans::Orphans;
pub use plan::{Counts, Plan, moment_at, plan};
pub use restore::{Contents, RestorePlan, Restored, Source, plan_restore, restore};
pub use room::{Room, lost_reach};

use super::checkpoint::Checkpointer;
use super::db::Database;
use super::files::Watcher;
use super::history::History;
use catch_up::CatchUp;

/// The parts that keep and mend one home's `state.db`.
pub struct Recovery {
    pub db: Arc<Database>,
    pub history: Arc<History>,
    pub backups: Arc<Backups>,
    pub catch_up: Arc<CatchUp>,
    pub room: Arc<Room>,
    pub keeper: Keeper,
    pub files: Watcher,
    checkpointer: Arc<Checkpointer>,
}

impl Recovery {
    pub fn new(db: Arc<Database>, checkpointer: Arc<Checkpointer>) -> Arc<Self> {
        let (history, backups) = (History::new(db.clone()), Backups::new(db.clone()));
        let (catch_up, room) =
            (CatchUp::new(db.clone(), history.clone()), Room::new(db.clone(), history.clone()));
        let keeper = Keeper::new(&db, &checkpointer, &history, &backups, &catch_up, &room);
        let files = Watcher::new(db.clone());
        Arc::new(Self { db, history, backups, catch_up, room, keeper, files, checkpointer })
    }

    /// How the Hermes that last wrote makes trigrams; see `sqlite/trigram.rs`.
    pub fn nul_ends_trigrams(&self) -> bool {
        match self.history.is_kept() {
            true => self.history.recorder().nul_ends_trigrams(),
            false => self.db.nul_ends_trigrams(),
        }
    }
}
