//! Carrying out a [`Plan`]: for the whole database, or for one conversation.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::log::Doubt;
use super::{History, Plan, time};
use crate::hermes::schema::conversation;
use crate::state::db::{Cancel, Role, Slot, WaitLimit};
use crate::state::error::{Error, Result};
use crate::state::recovery::{Progress, Snapshot};
use crate::state::sqlite::{self, Access};
use crate::sys::sync::lock;

const LOCK_TIMEOUT: Duration = Duration::from_secs(15);

/// How a restore can be undone.
#[derive(Debug, Serialize, Deserialize)]
pub enum Undo {
    /// By restoring the database that was replaced, if there was one.
    Snapshot(Option<Snapshot>),
    /// By restoring the session as it was at this time.
    SessionAt(String),
    /// By deleting the session.
    Delete,
}

impl History {
    pub fn restore(&self, plan: &Plan, progress: &dyn Fn(Progress)) -> Result<Undo> {
        if let Some(id) = &plan.wanted.session {
            return self.restore_session(id, &self.build(plan, progress)?);
        }
        let restored = self.backups.restore_built(&Cancel::default(), progress, || {
            self.build(plan, progress).inspect(|_| self.note_restore())
        })?;
        self.alarm.ring_soon();
        Ok(Undo::Snapshot(restored.kept))
    }

    /// Takes note that all of `state.db` is being replaced, or has just been.
    pub fn note_restore(&self) {
        self.try_again();
        if self.is_on() {
            self.with_recorder(|recorder| recorder.doubt(Doubt::Rewrite));
        }
    }

    fn build(&self, plan: &Plan, progress: &dyn Fn(Progress)) -> Result<TempPath> {
        let _files = lock(&self.files);
        let (timeline, mut moment) = (self.timeline()?, plan.moment);
        if plan.wanted.at.is_none()
            && plan.wanted.session.is_none()
            && let Some(index) = timeline.holding(moment)
        {
            // The last commit may be a later one by now, but not one beyond a gap.
            let later = &timeline.generations[index..];
            let last = later.iter().find(|generation| generation.stop.is_some()).or(later.last());
            moment = last.map_or(moment, |generation| generation.last_commit());
        }
        let file = self.store.partial()?;
        self.rebuild(&timeline, moment, &file, &Cancel::default(), progress).map(|()| file)
    }

    /// Copies the conversation in one transaction, which is logged like any other.
    fn restore_session(&self, id: &str, source: &TempPath) -> Result<Undo> {
        self.db.require_file()?;
        let source = sqlite::open(source, Access::ReadOnly)?;
        // What stands in the way of this matters only if something is replaced, and shows below.
        let _ = self.catch_up_now();
        let _keep_open = self.db.file().keep_open();
        let slot = self.db.file().new_slot(Role::Command, Cancel::default());
        let undo = self.carry_session(&slot, id, &source);
        self.db.file().close_slot(&slot);
        undo
    }

    /// The connection stays in its slot, so that its commit is seen even if the file is deleted.
    fn carry_session(&self, slot: &Arc<Slot>, id: &str, source: &Connection) -> Result<Undo> {
        let mut state = slot.lock();
        let conn = &*state.connect(|| self.db.file().open(slot, Access::ReadWrite))?.0;
        let _turn = self.db.queue().wait(slot, WaitLimit::IdleTimeout(LOCK_TIMEOUT))?;
        slot.control().wait_for_locks(Instant::now() + LOCK_TIMEOUT);
        if self.nul_ends_trigrams() {
            conn.end_trigrams_at_nul()?;
        }
        self.watch(conn);
        self.before_write(conn);
        // An error leaves the transaction to be rolled back when the connection closes.
        conn.execute_batch("BEGIN IMMEDIATE")?;
        self.notice(conn);
        let undo = match conversation::counts(conn, id)? {
            (0, 0) => Undo::Delete,
            _ if self.reach() == super::Reach::Complete => Undo::SessionAt(time::text(time::now())),
            _ => {
                return Err(Error::Unavailable(
                    "the history lacks the session's present state, so this could not be undone; \
                     see `hermes-sidecar history`. Nothing was changed"
                        .into(),
                ));
            }
        };
        conversation::carry(source, conn, id)?;
        conn.execute_batch("COMMIT")?;
        self.after_write(conn);
        self.checkpointer.after_commit(slot, conn);
        tracing::info!(session = id, "restored a session");
        Ok(undo)
    }
}
