//! The pragmas that the layer answers itself, and those that a new connection must replay.

use std::time::Duration;

use rusqlite::types::ValueRef;

use super::RowSink;
use super::statement::Execution;
use crate::state::checkpoint::{Caller, CheckpointRequest};
use crate::state::error::Result;
use crate::state::sqlite::{CheckpointMode, Conn, Pragma, Prepared};

/// The pragmas that set something for one connection only. The shim reads the same file.
const PER_CONNECTION: &str = include_str!("../../../python/hermes_sidecar/shim/pragmas.txt");

/// Whether a new connection must run this pragma again. [`Settings`] keeps the other two itself.
fn is_replayed(name: &str) -> bool {
    !matches!(name, "busy_timeout" | "wal_autocheckpoint")
        && PER_CONNECTION.lines().any(|listed| listed == name)
}

/// A connection's settings, kept apart from it so that they survive it.
pub struct Settings {
    busy_timeout: Duration,
    /// Only reported back. Checkpoints follow the layer's own schedule.
    autocheckpoint: i64,
    /// The last statement that set each pragma.
    statements: Vec<(String, String)>,
}

impl Settings {
    pub fn new(busy_timeout: Duration, earlier: Vec<(String, String)>) -> Self {
        let mut settings = Self { busy_timeout, autocheckpoint: 1000, statements: Vec::new() };
        earlier.iter().for_each(|(name, text)| settings.set(name, text));
        settings
    }

    pub fn busy_timeout(&self) -> Duration {
        self.busy_timeout
    }

    fn set(&mut self, name: &str, text: &str) {
        let number = || text.rsplit('=').next().map_or(0, whole_number);
        match name {
            "busy_timeout" => self.busy_timeout = Duration::from_millis(number().into()),
            "wal_autocheckpoint" => self.autocheckpoint = number().into(),
            _ => {}
        }
        self.statements.retain(|(other, _)| other != name);
        self.statements.push((name.to_owned(), text.to_owned()));
    }

    pub fn replay(&self, conn: &Conn) -> Result<()> {
        let mut replayed = self.statements.iter().filter(|(name, _)| is_replayed(name));
        Ok(replayed.try_for_each(|(_, sql)| conn.execute_batch(sql))?)
    }
}

fn whole_number(text: &str) -> u32 {
    text.trim().parse::<i32>().unwrap_or(0).max(0).unsigned_abs()
}

impl Execution<'_> {
    /// Answers a pragma in SQLite's place. False if SQLite is to run it.
    pub fn intercept(
        &mut self,
        sql: &str,
        pragma: &Pragma,
        rows: &mut dyn RowSink,
    ) -> Result<bool> {
        let (name, value) = (pragma.name.as_str(), pragma.value.as_deref());
        if let ("busy_timeout" | "wal_autocheckpoint", Some(value)) = (name, value) {
            self.set(name, &format!("PRAGMA {name}={}", whole_number(value)));
        }
        let (columns, values) = match (name, value) {
            ("wal_checkpoint", _) => ("busy\0log\0checkpointed\0", self.checkpoint(pragma)?),
            ("busy_timeout", _) => ("timeout\0", vec![self.proxy.timeout().as_millis() as i64]),
            ("wal_autocheckpoint", _) => {
                ("wal_autocheckpoint\0", vec![self.proxy.settings.autocheckpoint])
            }
            ("journal_mode", Some(mode)) if !mode.eq_ignore_ascii_case("wal") => {
                // Leaving WAL mode needs the file alone, which stock would have.
                self.proxy.db().file().release_own_connections();
                return Ok(false);
            }
            _ => return Ok(false),
        };
        self.outcome.trace.iter_mut().for_each(|trace| trace.push(sql.to_owned()));
        self.outcome.columns = columns.into();
        rows.row(&mut values.into_iter().map(ValueRef::Integer)).map(|()| true)
    }

    fn checkpoint(&mut self, pragma: &Pragma) -> Result<Vec<i64>> {
        // Like the real pragma, load the schema first: that is what opens the WAL.
        self.conn.prepare("SELECT 1 FROM sqlite_master")?;
        let Some(mode) = CheckpointMode::for_request(pragma.value.as_deref()) else {
            let (busy, frames, copied) = self.conn.report_on_wal(pragma.schema.as_deref())?;
            return Ok(vec![busy.into(), frames, copied]);
        };
        let services = &self.proxy.services;
        let request = CheckpointRequest {
            mode,
            reason: self.request.checkpoint_reason,
            hook_says_passive: self.request.hook_says_passive,
            is_routine: self.request.deferrable,
            backup_running: services.recovery.backups.is_running(),
            schema: pragma.schema.as_deref(),
            timeout: self.proxy.timeout(),
        };
        let caller =
            Caller { slot: &self.proxy.slot, conn: self.conn, has_turn: self.turn.is_some() };
        let done = services.checkpointer.on_request(caller, request)?;
        Ok(vec![done.busy.into(), done.frames, done.copied])
    }

    /// Remembers a statement that has just changed a setting.
    pub fn note_setting(&mut self, sql: &str, prepared: &Prepared) {
        let Some(Pragma { name, value: Some(_), .. }) = &prepared.pragma else { return };
        let ignored = name == "foreign_keys" && self.conn.in_transaction();
        if is_replayed(name) && !ignored {
            self.set(name, sql);
        }
    }

    fn set(&mut self, name: &str, text: &str) {
        self.proxy.settings.set(name, text);
        self.outcome.settings = Some(self.proxy.settings.statements.clone());
    }
}
