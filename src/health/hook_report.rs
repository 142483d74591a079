//! Which extension hooks are live, as the plugin found when Hermes last loaded it.

use serde::{Deserialize, Serialize};

use crate::hermes::home::Home;

/// The version of the file that `plugin/hooks/report.py` writes.
const VERSION: u32 = 1;

/// What an older Hermes cannot do, and the first release that can.
const LIMITS: [((u32, u32), &str); 2] = [
    ((0, 15), "compresses at the start of a turn without asking, so no veto holds there"),
    ((0, 18), "stores messages only when a turn ends, so transcripts lack the running turn"),
];

#[derive(Debug, Deserialize, Serialize)]
pub struct HookReport {
    #[serde(skip_serializing)]
    version: u32,
    /// The version of the Hermes that loaded the plugin.
    hermes: String,
    hooks: Vec<Hook>,
}

#[derive(Debug, Deserialize, Serialize)]
struct Hook {
    name: String,
    state: State,
    /// Why the hook is off.
    reason: Option<String>,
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
    let bytes = std::fs::read(home.cache_dir().join("hooks.json")).ok()?;
    serde_json::from_slice(&bytes).ok().filter(|report: &HookReport| report.version == VERSION)
}

impl HookReport {
    /// One line, such as "4 of 4 live in Hermes 0.19.0".
    pub fn summary(&self) -> String {
        let live = self.hooks.iter().filter(|hook| hook.state != State::Off).count();
        format!("{live} of {} live in Hermes {}", self.hooks.len(), self.hermes)
    }

    /// A sentence for each hook that is off.
    pub fn warnings(&self) -> Vec<String> {
        let off = self.hooks.iter().filter(|hook| hook.state == State::Off);
        off.map(|Hook { name, reason, .. }| {
            let also = match name.as_str() {
                "pre_compression" => ", and leases have no effect",
                "pre_fuzzy_repair" => ", and no name is excluded from fuzzy repair",
                _ => "",
            };
            format!("the hook {name} is off{also}: {}", reason.as_deref().unwrap_or("unknown"))
        })
        .collect()
    }

    /// The limits of this Hermes, which only an upgrade lifts.
    pub fn notes(&self) -> Vec<String> {
        let mut numbers = self.hermes.split('.').map_while(|part| part.parse::<u32>().ok());
        let Some(release) = numbers.next().zip(numbers.next()) else { return Vec::new() };
        let limits = LIMITS.iter().filter(|(lifted_in, _)| release < *lifted_in);
        limits.map(|(_, limit)| format!("Hermes {} {limit}", self.hermes)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report_of(text: &str) -> Option<HookReport> {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        home.create_dirs().unwrap();
        std::fs::write(home.cache_dir().join("hooks.json"), text).unwrap();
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
        assert_eq!(report.warnings(), [warning]);
    }

    #[test]
    fn an_older_hermes_has_notes() {
        for (hermes, count) in [("0.9.0", 2), ("0.15.0", 1), ("0.18.0", 0), ("1.0", 0), ("", 0)] {
            let text = format!(r#"{{"version": 1, "hermes": "{hermes}", "hooks": []}}"#);
            assert_eq!(report_of(&text).unwrap().notes().len(), count, "{hermes}");
        }
    }

    #[test]
    fn a_broken_or_newer_file_is_no_report() {
        assert!(report_of("{").is_none());
        assert!(report_of(r#"{"version": 2, "hermes": "0.19.0", "hooks": []}"#).is_none());
    }
}
