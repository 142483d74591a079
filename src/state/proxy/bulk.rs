//! Statements and requests that work on a whole index or the whole database.

use std::path::Path;

use rusqlite::ffi;

use super::request::NoRows;
use super::statement::Execution;
use super::{Outcome, Proxy, Request};
use crate::state::db::{WaitLimit, WriteTurn, space};
use crate::state::error::{Error, Result};
use crate::state::recovery::copy;
use crate::state::schedule::MergeGoal;
use crate::state::sqlite::classify::{self, StatementKind};
use crate::state::sqlite::{self, Access, Conn, FtsIndex, Prepared};
use crate::testing::pause;

impl Execution<'_> {
    /// Runs work that a shutdown interrupts at once.
    fn as_bulk_work<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.proxy.control().set_bulk_work(true);
        let result = work(self);
        self.proxy.control().set_bulk_work(false);
        result
    }

    /// Runs FTS5's `optimize` in slices, or leaves it or a `merge` to maintenance if it can wait.
    /// Returns false for a statement that must run as it is.
    pub fn take_over_merging(&mut self, sql: &str, kind: &StatementKind) -> Result<bool> {
        let (name, goal) = match kind {
            StatementKind::Optimize(name) => (Some(name.clone()), MergeGoal::OneSegment),
            _ if self.request.deferrable => (classify::index_to_merge(sql), MergeGoal::WhatIsDue),
            _ => return Ok(false),
        };
        let Some(name) = name else { return Ok(false) };
        let Some(index) = FtsIndex::find(self.conn, &name)? else { return Ok(false) };
        if self.request.deferrable {
            self.proxy.services.schedule.merge_later(index, goal);
        } else {
            self.as_bulk_work(|Self { proxy, conn, .. }| {
                proxy.services.merger.optimize(&proxy.slot, conn, &index, proxy.timeout())
            })?;
        }
        Ok(true)
    }

    pub fn vacuum(&mut self, prepared: &mut Prepared) -> Result<u64> {
        space::require_for_vacuum(self.conn, self.proxy.db().file().path())?;
        let result = self.as_bulk_work(|this| {
            pause::point("vacuum");
            let stopped = this.proxy.control().must_stop();
            if stopped { Err(Error::interrupted()) } else { this.step(prepared, &mut NoRows) }
        });
        // Even a VACUUM that failed may have filled the WAL.
        let emptied = self.empty_wal();
        result.and_then(|changes| emptied.map(|()| changes))
    }

    fn empty_wal(&self) -> Result<()> {
        let proxy = &self.proxy;
        proxy.services.checkpointer.after_rewrite(&proxy.slot, self.conn, proxy.timeout())
    }

    pub fn copy_to(&mut self, path: &Path) -> Result<()> {
        // A client in a container may mean another file by this name, so nothing is overwritten.
        if !path.metadata().is_ok_and(|about| about.len() == 0) {
            return Err(sqlite::error_of(ffi::SQLITE_CANTOPEN));
        }
        let mut target = sqlite::open(path, Access::ReadWrite)?;
        self.proxy.restart_lock_timeout();
        copy::pages(self.conn, &mut target, self.proxy.control(), |_, _| Ok(()))
    }

    fn prepare_to_overwrite(&mut self) -> Result<()> {
        self.take_turn(WaitLimit::IdleTimeout)?;
        self.announce_without_witness()?;
        self.proxy.restart_lock_timeout();
        Ok(())
    }
}

impl Proxy {
    /// Replaces the database's content. The copy needs the connection to itself, so it runs
    /// between two executions.
    pub(super) fn copy_from(
        &mut self,
        path: &Path,
        (conn, turn): (&mut Conn, &mut Option<WriteTurn>),
        request: &Request,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let source = sqlite::open(path, Access::ReadOnly)?;
        let copied = (Execution::new(self, conn, turn, request, outcome).prepare_to_overwrite())
            .and_then(|()| copy::pages(&source, conn, self.control(), |_, _| Ok(())));
        let mut execution = Execution::new(self, conn, turn, request, outcome);
        let emptied = copied.and_then(|()| execution.empty_wal());
        emptied.and(execution.end_turn())
    }
}
