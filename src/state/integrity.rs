//! Checking a database from end to end, its full-text indexes included.

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::actor::Actor;
use super::core::Core;
use super::error::Result;
use super::sqlite::{Access, Conn};

impl Core {
    /// What is wrong with `state.db`; nothing if it is sound.
    pub fn check_integrity(&self) -> Result<Vec<String>> {
        if !self.file.path().exists() {
            return Err(self.no_database());
        }
        let (_user, seat) = (self.file.enter(), self.file.new_seat(true, None));
        let problems = self.problems(|check| {
            let open = self.file.open(&seat, Access::ReadOnly)?;
            seat.actor.wait_for_locks(Instant::now() + Duration::from_secs(5), false);
            check(&open.conn)
        })?;
        match problems.first() {
            Some(first) => self.report_damage(first),
            None => self.forget_damage(),
        }
        Ok(problems)
    }

    /// What is wrong with a database that nobody else uses.
    pub fn check_file(&self, path: &Path) -> Result<Vec<String>> {
        self.problems(|check| {
            check(&Conn::open(path, Access::ReadOnly, Actor::new(&self.signals, false, None))?)
        })
    }

    /// An index is sound if it matches either way of making trigrams (`sqlite/trigram.rs`).
    fn problems(
        &self,
        connected: impl Fn(&dyn Fn(&Conn) -> Result<Vec<String>>) -> Result<Vec<String>>,
    ) -> Result<Vec<String>> {
        let check =
            |nul_ends_trigrams| match connected(&|conn| integrity_check(conn, nul_ends_trigrams)) {
                Err(error) if error.is_damage() => Ok(vec![error.to_string()]),
                other => other,
            };
        let likely = self.nul_ends_trigrams.load(SeqCst);
        let problems = check(likely)?;
        if problems.iter().any(|problem| problem.contains("FTS5")) && check(!likely)?.is_empty() {
            return Ok(Vec::new());
        }
        Ok(problems)
    }
}

fn integrity_check(conn: &Conn, nul_ends_trigrams: bool) -> Result<Vec<String>> {
    if nul_ends_trigrams {
        conn.end_trigrams_at_nul()?;
    }
    let mut query = conn.prepare("PRAGMA integrity_check(5)")?;
    let lines =
        query.query_map([], |row| row.get::<_, String>(0))?.collect::<Result<Vec<_>, _>>()?;
    let problems = lines
        .iter()
        .flat_map(|text| text.lines())
        .filter(|line| *line != "ok" && !line.starts_with("***"));
    Ok(problems.map(Into::into).collect())
}
