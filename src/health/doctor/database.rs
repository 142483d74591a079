//! The health of state.db: integrity, sizes, free space and backups.

use std::path::Path;
use std::time::{Duration, SystemTime};

use indicatif::{HumanBytes, HumanDuration};

use super::{Finding, history};
use crate::client::Client;
use crate::config::Config;
use crate::hermes::home::Home;
use crate::state::{self, Snapshot};
use crate::sys::files;
use crate::wire::HistoryReport;

/// The daemon cuts the WAL back well below this, unless a reader is in the way.
const LARGE_WAL: u64 = 64 << 20;
/// How many automatic backups may be missed before that is a problem.
const MISSED_BACKUPS: u32 = 3;

pub fn check(home: &Home) -> Vec<Finding> {
    let backup = state::last_good_snapshot(home);
    // Asked first, since the other checks may checkpoint and so touch the file.
    let freshness = backups(home, &home.state_db(), backup.as_ref());
    let history = history::ask(home);
    let way_back = way_back(home, history.as_ref().ok(), backup.as_ref());
    let mut findings = file(home, way_back);
    findings.extend(home.state_db().exists().then_some(freshness));
    findings.extend(history::check(home, history));
    findings
}

fn file(home: &Home, way_back: Option<String>) -> Vec<Finding> {
    let db = files::resolved(&home.state_db());
    let size = |suffix| files::with_suffix(&db, suffix).metadata().map_or(0, |file| file.len());
    let (db_bytes, wal_bytes) = (size(""), size("-wal"));
    let what = if db.exists() { "state.db is empty" } else { "state.db is missing" };
    match way_back {
        _ if db_bytes > 0 => {
            vec![integrity(home, way_back), sizes(home, db_bytes, wal_bytes), space(&db, db_bytes)]
        }
        Some(remedy) => vec![Finding::problem("integrity", what, remedy)],
        None => vec![Finding::ok("integrity", "there is no state.db yet")],
    }
}

fn way_back(
    home: &Home,
    history: Option<&HistoryReport>,
    backup: Option<&Snapshot>,
) -> Option<String> {
    let to = match history.and_then(|report| report.local.spans.last()) {
        Some(span) if backup.is_none_or(|backup| backup.taken_at < span.to) => {
            format!("the commit of {}", span.to)
        }
        _ => format!("the backup of {} ago", HumanDuration(backup?.age())),
    };
    Some(format!("Run `{}` to go back to {to}.", home.command("restore")))
}

fn integrity(home: &Home, way_back: Option<String>) -> Finding {
    const CHECK: &str = "integrity";
    let faults =
        match Client::connect_or_start(home).and_then(|mut client| client.check_integrity()) {
            Ok(faults) => faults,
            Err(error) => {
                let remedy = "Remove the cause, then run `doctor` again.";
                return Finding::problem(CHECK, format!("cannot be checked: {error}"), remedy);
            }
        };
    if faults.is_empty() {
        return Finding::ok(CHECK, "state.db and its full-text indexes are sound");
    }
    let (what, remedy) = match way_back {
        _ if faults.iter().all(|fault| fault.contains(state::IndexGap::WORDS)) => (
            "a full-text index",
            format!(
                "No message is lost. Run `{}`, which rebuilds the index.",
                home.command("vacuum")
            ),
        ),
        _ if faults.iter().all(|fault| fault.to_lowercase().contains("fts")) => (
            "a full-text index",
            format!(
                "Run `{} sessions repair`, which rebuilds it from the messages.",
                home.hermes_command()
            ),
        ),
        Some(remedy) => ("state.db", remedy),
        None => (
            "state.db",
            format!(
                "There is no backup. Stop Hermes, and run `{}` on state.db.",
                home.command("salvage")
            ),
        ),
    };
    Finding::problem(CHECK, format!("{what} is damaged:\n  {}", faults.join("\n  ")), remedy)
}

fn sizes(home: &Home, db_bytes: u64, wal_bytes: u64) -> Finding {
    let sizes = format!("database {}, WAL {}", HumanBytes(db_bytes), HumanBytes(wal_bytes));
    if wal_bytes <= LARGE_WAL {
        return Finding::ok("size", sizes);
    }
    let remedy = format!(
        "End any program that keeps a transaction open on state.db, then run `{} --mode truncate`.",
        home.command("checkpoint")
    );
    Finding::problem("size", format!("{sizes}: the WAL is not being emptied"), remedy)
}

fn space(db: &Path, db_bytes: u64) -> Finding {
    const CHECK: &str = "space";
    let needed = db_bytes + state::RESERVE_BYTES;
    match files::free_bytes(db) {
        Ok(free) if free >= needed => Finding::ok(CHECK, format!("{} free", HumanBytes(free))),
        Ok(free) => Finding::problem(
            CHECK,
            format!("{} free, and a backup needs {}", HumanBytes(free), HumanBytes(needed)),
            "Free some space on this disk. `hermes-sidecar backup list` shows the old backups.",
        ),
        Err(error) => Finding::note(CHECK, format!("not known: {error}"), "`df` shows it."),
    }
}

/// A backup is overdue only if Hermes has written long after it, since an idle home gets none.
fn backups(home: &Home, db: &Path, newest: Option<&Snapshot>) -> Finding {
    const CHECK: &str = "backup";
    let remedy = format!("Run `{}`.", home.command("backup"));
    let age = |path: &Path| {
        let changed = path.metadata().and_then(|file| file.modified()).ok()?;
        Some(SystemTime::now().duration_since(changed).unwrap_or_default())
    };
    let (message, since) = match newest {
        Some(backup) => (
            format!("the last good one is {} old", HumanDuration(backup.age())),
            Some(backup.age()),
        ),
        None => ("none yet".to_owned(), age(&home.switch())),
    };
    let unsaved =
        since.zip(age(db)).map_or(Duration::ZERO, |(since, idle)| since.saturating_sub(idle));
    let config = Config::in_force(home);
    match config.backup.interval(&config.history) {
        None if config.history.enabled => {
            Finding::ok(CHECK, format!("{message}; the history takes the place of daily ones"))
        }
        None => Finding::note(CHECK, format!("{message}; automatic backups are off"), remedy),
        Some(interval) if unsaved > interval * MISSED_BACKUPS => {
            let message =
                format!("{message}, though Hermes wrote for {} more", HumanDuration(unsaved));
            Finding::problem(CHECK, message, remedy)
        }
        Some(_) if newest.is_none() => Finding::note(CHECK, message, remedy),
        Some(_) => Finding::ok(CHECK, message),
    }
}
