//! The health of state.db: integrity, sizes, free space and backups.

use std::path::Path;
use std::time::{Duration, SystemTime};

use indicatif::{HumanBytes, HumanDuration};

use super::Finding;
use crate::client::Client;
use crate::config::Config;
use crate::hermes::home::Home;
use crate::state::{self, Snapshot};
use crate::sys::files;

/// The daemon cuts the WAL back well below this, unless a reader is in the way.
const LARGE_WAL: u64 = 64 << 20;
/// How many automatic backups may be missed before that is a problem.
const MISSED_BACKUPS: u32 = 3;

pub fn check(home: &Home) -> Vec<Finding> {
    let backup = state::last_good_snapshot(home);
    let Ok(db) = home.state_db().canonicalize() else {
        return vec![match backup {
            None => Finding::ok("integrity", "there is no state.db yet"),
            Some(backup) => Finding::problem("integrity", "state.db is missing", restore(&backup)),
        }];
    };
    let size = |suffix| files::with_suffix(&db, suffix).metadata().map_or(0, |file| file.len());
    let (db_bytes, wal_bytes) = (size(""), size("-wal"));
    // Asked first, since the integrity check may checkpoint and so touch the file.
    let freshness = backups(home, &db, backup.as_ref());
    vec![
        integrity(home, backup.as_ref()),
        sizes(db_bytes, wal_bytes),
        space(&db, db_bytes),
        freshness,
    ]
}

fn restore(backup: &Snapshot) -> String {
    let age = HumanDuration(backup.age());
    format!("Run `hermes-sidecar restore` to go back to the backup of {age} ago.")
}

fn integrity(home: &Home, backup: Option<&Snapshot>) -> Finding {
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
    let (what, remedy) = match backup {
        _ if faults.iter().all(|fault| fault.to_lowercase().contains("fts")) => (
            "a full-text index",
            "Run `hermes sessions repair`, which rebuilds it from the messages.".into(),
        ),
        Some(backup) => ("state.db", restore(backup)),
        None => (
            "state.db",
            "There is no backup. Stop Hermes, copy state.db and its -wal, and try `.recover` \
             in the sqlite3 shell on the copy."
                .into(),
        ),
    };
    Finding::problem(CHECK, format!("{what} is damaged:\n  {}", faults.join("\n  ")), remedy)
}

fn sizes(db_bytes: u64, wal_bytes: u64) -> Finding {
    let sizes = format!("database {}, WAL {}", HumanBytes(db_bytes), HumanBytes(wal_bytes));
    if wal_bytes <= LARGE_WAL {
        return Finding::ok("size", sizes);
    }
    let remedy = "End any program that keeps a transaction open on state.db, then run \
                  `hermes-sidecar checkpoint --mode truncate`.";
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
    const REMEDY: &str = "Run `hermes-sidecar backup`.";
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
    match Config::load(home).unwrap_or_default().backup.interval() {
        None => Finding::note(CHECK, format!("{message}; automatic backups are off"), REMEDY),
        Some(interval) if unsaved > interval * MISSED_BACKUPS => {
            let message =
                format!("{message}, though Hermes wrote for {} more", HumanDuration(unsaved));
            Finding::problem(CHECK, message, REMEDY)
        }
        Some(_) if newest.is_none() => Finding::note(CHECK, message, REMEDY),
        Some(_) => Finding::ok(CHECK, message),
    }
}
