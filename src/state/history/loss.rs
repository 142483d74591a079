//! Keeping the last full database when the next generation starts from a far smaller one.

use super::log::Doubt;
use super::store::Base;
use super::time::Moment;
use super::timeline::Stop;
use super::{History, replay};
use crate::hermes::schema::{self, MESSAGES};
use crate::state::db::Cancel;
use crate::state::error::Result;
use crate::state::recovery::is_loss;
use crate::state::sqlite::{self, Access, Action};
use crate::sys::sync::lock;

impl History {
    /// The highest id that a message has had, by the last commit.
    pub fn last_message_id(&self) -> Result<i64> {
        let _files = lock(&self.files);
        let timeline = self.timeline()?;
        let newest = timeline.newest()?;
        self.last_message_id_at(&newest.base, newest.last_commit())
    }

    pub(super) fn last_message_id_at(&self, base: &Base, moment: Moment) -> Result<i64> {
        let mut last = schema::last_message_id(&sqlite::open(&base.path, Access::ReadOnly)?)?;
        self.store.visit(base.seq, moment.seq, |record| {
            let changes = replay::changes(&record)?.into_iter();
            let added = changes.filter(|it| it.table == MESSAGES && it.action == Action::Insert);
            last = added.fold(last, |last, change| last.max(change.rowid));
            Ok(())
        })?;
        Ok(last)
    }

    /// Must precede adding `new`, after which the older generations may be removed.
    /// The caller holds `files`.
    pub(super) fn keep_what_was_lost(&self, new: &Base) -> Result<()> {
        let now = schema::last_message_id(&sqlite::open(&new.path, Access::ReadOnly)?)?;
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
        // A snapshot that is damaged has nothing to give, and must not stand in the way of a new one.
        if old.base.is_sound() && is_loss(self.last_message_id_at(&old.base, end)?, now) {
            let file = self.store.partial()?;
            self.rebuild(&timeline, end, &file, &Cancel::default(), &|_| {})?;
            self.backups.keep_before_loss(file)?;
        }
        Ok(())
    }
}
