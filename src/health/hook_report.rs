//! Which extension hooks are live, as the plugin found when Hermes last loaded it.

use std::path::PathBuf;
use std::time::SystemTime;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

use super::UPGRADE;
use crate::hermes::home::Home;

/// The version of the file that `plugin/hooks/report.py` writes.
const VERSION: u32 = 1;

#[derive(Debug, Deserialize, Serialize)]
pub struct HookReport {
    #[serde(skip_serializing)]
    version: u32,
    /// The version of the Hermes that loaded the plugin.
    hermes: String,
    hooks: Vec<Hook>,
    /// Whether leases hold, which they can even without `pre_compression`.
    #[serde(default)]
    leases: bool,
}

#[derive(Debug, Deserialize, Serialize)]
struct Hook {
    name: String,
    state: State,
    /// Why the hook is off.
    reason: Option<String>,
    /// What to do about it, where an upgrade is not the answer.
    remedy: Option<String>,
}

/// A hook that is off.
pub struct Off<'a> {
    pub name: &'a str,
    pub reason: &'a str,
    pub remedy: &'a str,
    pub stops_leases: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Live,
    /// Hermes fires it, so the plugin does not.
    Native,
    Off,
}

/// The home's report, if Hermes has loaded the plugin there.
pub fn read(home: &Home) -> Option<HookReport> {
    let bytes = fs::read(file(home)).ok()?;
    serde_json::from_slice(&bytes).ok().filter(|report: &HookReport| report.version == VERSION)
}

/// Drops a report from before Hermes or the plugin changed. The next chat writes another.
pub fn forget_if_before(home: &Home, change: SystemTime) {
    if fs::metadata(file(home)).and_then(|about| about.modified()).is_ok_and(|at| at < change) {
        let _ = fs::remove_file(file(home));
    }
}

fn file(home: &Home) -> PathBuf {
    home.cache_dir().join("hooks.json")
}

impl HookReport {
    /// One line, such as "4 of 4 live in Hermes 0.19.0".
    pub fn summary(&self) -> String {
        let live = self.hooks.iter().filter(|hook| hook.state != State::Off).count();
        format!("{live} of {} live in Hermes {}", self.hooks.len(), self.hermes)
    }

    pub fn off(&self) -> impl Iterator<Item = Off<'_>> {
        self.hooks.iter().filter(|hook| hook.state == State::Off).map(|hook| Off {
            name: &hook.name,
            reason: hook.reason.as_deref().unwrap_or("unknown"),
            remedy: hook.remedy.as_deref().unwrap_or(UPGRADE),
            stops_leases: hook.name == "pre_compression" && !self.leases,
        })
    }
}

impl fmt::Display for Off<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let also = match self.name {
            _ if self.stops_leases => ", and leases have no effect",
            "pre_fuzzy_repair" => ", and no name is excluded from fuzzy repair",
            _ => "",
        };
        write!(out, "the hook {} is off{also}: {}", self.name, self.reason)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report_of(text: &str) -> Option<HookReport> {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        home.create_dirs().unwrap();
        fs::write(file(&home), text).unwrap();
        read(&home)
    }

    #[test]
    fn only_a_hook_that_is_off_warns() {
        let report = report_of(
            r#"{"version": 1, "hermes": "0.19.0", "hooks": [
                {"name": "pre_db_checkpoint", "state": "live"},
                {"name": "pre_fuzzy_repair", "state": "native"},
                {"name": "pre_compression", "state": "off", "reason": "it moved"}]}"#,
        )
        .unwrap();
        assert_eq!(report.summary(), "2 of 3 live in Hermes 0.19.0");
        let warning = "the hook pre_compression is off, and leases have no effect: it moved";
        assert_eq!(report.off().map(|off| off.to_string()).collect::<Vec<_>>(), [warning]);
    }

    #[test]
    fn a_broken_or_newer_file_is_no_report() {
        assert!(report_of("{").is_none());
        assert!(report_of(r#"{"version": 2, "hermes": "0.19.0", "hooks": []}"#).is_none());
    }
}
