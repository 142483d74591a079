//! Versions of the rest of the home: memories, skills, cron jobs, settings and smaller databases.
//!
//! A *look* compares the home with the index, and adds a version for each file that differs. The
//! daemon looks when a turn begins or ends, and every few minutes. Commands look and restore by
//! themselves, under the lock of the store. `docs/files.md` has the format.

mod database;
mod forget;
mod index;
mod look;
mod loss;
mod overwrite;
mod restore;
mod retention;
mod selection;
mod store;
#[cfg(test)]
mod tests;
mod watcher;

pub use database::check as check_database;
pub use forget::{Holder, find_text, mask_text};
pub use index::{Content, Index, Kind, State, Version, Versions};
pub use look::{failure, look_now};
pub use loss::{Loss, losses};
pub use restore::{Plan, Restored, Step, Wanted, plan, restore};
pub use retention::give_up_oldest;
pub use store::{Store, adopt};
pub use watcher::Watcher;
