//! Telling whether the database or the history lacks messages, and keeping what the database lost.

use super::log::Doubt;
use super::store::Base;
use super::timeline::Stop;
use super::{History, Reach, replay};
use crate::hermes::schema::{self, MESSAGES};
use crate::state::db::Cancel;
use crate::state::error::Result;
use crate::state::recovery::has_messages_beyond;
use crate::state::sqlite::{self, Access, Action};
use crate::sys::sync::lock;

impl History {
    /// Whether a database whose last message has this id had messages that were never logged.
    ///
    /// Ids are given out one after another, so a message that the log lacks leaves its ids with
    /// a hole, or ends them too soon.
    pub fn lacks_messages_up_to(&self, last_id: i64) -> Result<bool> {
        let _files = lock(&self.files);
        let timeline = self.timeline()?;
        let newest = timeline.newest()?;
        let (end, sure) = (newest.last_commit().seq, newest.unconfirmed_after);
        let sure = sure.map_or(end, |moment| moment.seq);
        let (mut last, mut has_hole) = (self.last_message_id_at(&newest.base, sure)?, false);
        self.visit_message_ids(sure, end, |id| {
            has_hole |= id > last + 1;
            last = last.max(id);
        })?;
        Ok(has_hole || last_id > last)
    }

    /// The highest id that a message has had, by record `through`.
    pub(super) fn last_message_id_at(&self, base: &Base, through: u64) -> Result<i64> {
        let mut last = schema::last_message_id(&sqlite::open(&base.path, Access::ReadOnly)?)?;
        self.visit_message_ids(base.seq, through, |id| last = last.max(id))?;
        Ok(last)
    }

    fn visit_message_ids(
        &self,
        after: u64,
        through: u64,
        mut visit: impl FnMut(i64),
    ) -> Result<()> {
        self.store.visit(after, through, |record| {
            let changes = replay::changes(&record)?.into_iter();
            let added = changes.filter(|it| it.table == MESSAGES && it.action == Action::Insert);
            added.for_each(|change| visit(change.rowid));
            Ok(())
        })
    }

    /// For damaged rows that are not healed, and so will be in the next snapshot: keeps the last
    /// commit for good, if the history reaches it. `status` and `doctor` then report a loss.
    pub fn keep_last_commit(&self) -> Result<()> {
        if matches!(self.reach(), Reach::Incomplete(_)) {
            return Ok(());
        }
        let file = self.store.partial()?;
        self.rebuild_last(&file, &Cancel::default())?;
        self.backups.keep_before_loss(file)
    }

    /// Keeps the last full database, if the generation of `new` starts without some of its
    /// messages. Must precede adding `new`, after which the older generations may be removed.
    /// The caller holds `files`.
    pub(super) fn keep_what_was_lost(&self, new: &Base) -> Result<()> {
        let mut now = schema::last_message_id(&sqlite::open(&new.path, Access::ReadOnly)?)?;
        let timeline = self.timeline()?;
        let Some(old) = timeline.generations.last() else {
            return self.backups.keep_if_lost(now);
        };
        let end = match (old.unconfirmed_after, old.stop) {
            (Some(before_the_change), _) => before_the_change,
            // Either nothing is missing, or a restore was asked for.
            (None, None | Some(Stop::Doubt(Doubt::Rewrite))) => return Ok(()),
            (None, Some(_)) => old.last_commit(),
        };
        // Hermes may have used the lost ids again by now.
        self.visit_message_ids(end.seq, new.seq, |id| now = now.min(id - 1))?;
        // A snapshot that is damaged has nothing to give, and must not stand in the way of a new one.
        if old.base.is_sound() && self.last_message_id_at(&old.base, end.seq)? > now {
            let file = self.store.partial()?;
            self.rebuild(&timeline, end, &file, &Cancel::default(), &|_| {})?;
            if has_messages_beyond(&file, now) {
                self.backups.keep_before_loss(file)?;
            }
        }
        Ok(())
    }
}
