//! Which alerts are raised in a home, for all of its Hermes processes.
//!
//! `.cache/alerts/raised.json` lists them. Beside it, the plugin leaves an empty file
//! `ID.RECIPIENT` for each delivery. When a condition ends, its files are removed here, so that it
//! is told again if it comes back.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::conditions::{Condition, Finding};
use crate::hermes::home::Home;
use crate::sys::files;

const RAISED: &str = "raised.json";

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Alert {
    /// The condition's name and a hash, fit for a file's name.
    id: String,
    condition: String,
    text: String,
    detail: Option<String>,
    since: SystemTime,
}

/// Brings the ledger up to date, and returns the alerts that have held for long enough.
///
/// It answers even if nothing can be written: a full disk is when alerts matter most.
pub fn update(home: &Home, table: &[Condition], thorough: bool, now: SystemTime) -> Vec<Alert> {
    let folder = folder(home);
    // Held while finding too. A look from before a condition began must not undo its delivery.
    let _alone = lock(home);
    let stored = fs::read(folder.join(RAISED)).unwrap_or_default();
    let before: Vec<Alert> = serde_json::from_slice(&stored).unwrap_or_default();
    let (mut raised, mut due) = (Vec::new(), Vec::new());
    for condition in table {
        let found = (thorough || !condition.is_slow).then(|| (condition.find)(home).ok()).flatten();
        let alerts = match found {
            Some(findings) => {
                let alerts =
                    findings.into_iter().map(|it| raise(home, condition, it, &before, now));
                let alerts = Vec::from_iter(alerts);
                forget_deliveries(&folder, condition, &alerts);
                alerts
            }
            None => before.iter().filter(|it| it.condition == condition.name).cloned().collect(),
        };
        // After the clock was set back, telling early is better than never.
        let is_due =
            |it: &&Alert| !now.duration_since(it.since).is_ok_and(|held| held < condition.patience);
        due.extend(alerts.iter().filter(is_due).cloned());
        raised.extend(alerts);
    }
    if raised != before
        && let Ok(content) = serde_json::to_vec(&raised)
    {
        let _ = files::replace_unsynced(&folder.join(RAISED), &content, files::PRIVATE);
    }
    due
}

fn folder(home: &Home) -> PathBuf {
    home.cache_dir().join("alerts")
}

fn lock(home: &Home) -> io::Result<File> {
    {
        let _held = home.hold_switch()?;
        files::private_dir(&home.cache_dir())?;
        files::private_dir(&folder(home))?;
    }
    let folder = File::open(folder(home))?;
    folder.lock()?;
    Ok(folder)
}

fn raise(
    home: &Home,
    condition: &Condition,
    Finding { key, text, detail }: Finding,
    before: &[Alert],
    now: SystemTime,
) -> Alert {
    let owner = home.profile().filter(|_| !condition.is_shared).unwrap_or_default();
    let id = format!("{}-{:016x}", condition.name, xxh3_64(format!("{owner}/{key}").as_bytes()));
    let since = before.iter().find(|it| it.id == id).map_or(now, |it| it.since);
    Alert { id, condition: condition.name.to_owned(), text, detail, since }
}

/// Removes the marks of this condition's alerts, but for those still raised.
fn forget_deliveries(folder: &Path, condition: &Condition, raised: &[Alert]) {
    for mark in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = mark.file_name().to_string_lossy().into_owned();
        let id = name.split('.').next().unwrap_or_default();
        let is_its = id.rsplit_once('-').is_some_and(|(name, _)| name == condition.name);
        if is_its && raised.iter().all(|alert| alert.id != id) {
            let _ = fs::remove_file(mark.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::conditions::Found;
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);
    const PLAIN: Condition = Condition::new("listed", listed);

    /// A finding for each word of the home's `keys`, and an error without that file.
    fn listed(home: &Home) -> Found {
        let keys = fs::read_to_string(home.root().join("keys"))?;
        Ok(keys.split_whitespace().map(|key| Finding::new(key, key)).collect())
    }

    fn scratch() -> (tempfile::TempDir, Home) {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        home.create_dirs().unwrap();
        (folder, home)
    }

    fn set(home: &Home, keys: &str) {
        fs::write(home.root().join("keys"), keys).unwrap();
    }

    /// Plays the plugin: the texts of the alerts that have no mark yet, which then get one.
    fn news(home: &Home, condition: Condition, thorough: bool, hours: u32) -> Vec<String> {
        let alerts = update(home, &[condition], thorough, SystemTime::UNIX_EPOCH + HOUR * hours);
        let mark = |alert: &Alert| File::create_new(folder(home).join(format!("{}.log", alert.id)));
        alerts.into_iter().filter(|alert| mark(alert).is_ok()).map(|alert| alert.text).collect()
    }

    #[test]
    fn each_occurrence_is_news_once_and_again_after_it_has_ended() {
        let (_folder, home) = scratch();
        for (keys, expected) in [("a", "a"), ("a", ""), ("a b", "b"), ("b", ""), ("a b", "a")] {
            set(&home, keys);
            assert_eq!(news(&home, PLAIN, true, 0).join(" "), expected, "with {keys}");
        }
        set(&home, "");
        news(&home, PLAIN, true, 0);
        assert_eq!(fs::read_dir(folder(&home)).unwrap().count(), 1, "marks are left");
    }

    #[test]
    fn a_condition_that_cannot_be_checked_has_not_ended() {
        let (_folder, home) = scratch();
        set(&home, "a");
        assert_eq!(news(&home, PLAIN, true, 0), ["a"]);
        fs::remove_file(home.root().join("keys")).unwrap();
        assert_eq!(update(&home, &[PLAIN], true, SystemTime::now()).len(), 1);
        set(&home, "a");
        assert!(news(&home, PLAIN, true, 0).is_empty());
    }

    #[test]
    fn a_quick_look_takes_a_slow_condition_as_last_found() {
        const SLOW: Condition = Condition { is_slow: true, ..PLAIN };
        let (_folder, home) = scratch();
        set(&home, "a");
        assert!(news(&home, SLOW, false, 0).is_empty());
        update(&home, &[SLOW], true, SystemTime::now());
        set(&home, "");
        assert_eq!(news(&home, SLOW, false, 0), ["a"]);
    }

    #[test]
    fn patience_starts_anew_when_a_condition_comes_back() {
        const PATIENT: Condition = Condition { patience: HOUR, ..PLAIN };
        let (_folder, home) = scratch();
        for (hours, keys, expected) in [(1, "a", ""), (2, "", ""), (3, "a", ""), (4, "a", "a")] {
            set(&home, keys);
            assert_eq!(news(&home, PATIENT, true, hours).join(" "), expected, "at {hours}");
        }
    }

    #[test]
    fn a_ledger_that_is_garbled_or_cannot_be_written_costs_no_alert() {
        let (_folder, home) = scratch();
        set(&home, "a");
        assert_eq!(news(&home, PLAIN, true, 0), ["a"]);
        fs::write(folder(&home).join(RAISED), "[{").unwrap();
        assert!(news(&home, PLAIN, true, 0).is_empty());
        fs::remove_dir_all(folder(&home)).unwrap();
        fs::write(folder(&home), "").unwrap();
        assert_eq!(update(&home, &[PLAIN], true, SystemTime::now())[0].text, "a");
    }
}
