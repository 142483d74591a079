//! The `[gates]` table.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gates {
    /// Gates and packs to turn on. What is said of a gate outranks what is said of its pack.
    pub enable: Vec<String>,
    pub disable: Vec<String>,
    /// What a rule or built-in does when it fires, in place of what its manifest says.
    pub decisions: BTreeMap<String, Action>,
}

impl Gates {
    /// What can be read of the table in a file that has a mistake, which must not turn gates off.
    pub fn alone(file: &Path) -> Option<Self> {
        let text = std::fs::read_to_string(file).ok()?;
        let table = text.parse::<toml::Table>().ok()?.remove("gates")?;
        let names = |key| {
            let listed = table.get(key).and_then(toml::Value::as_array).into_iter().flatten();
            listed.filter_map(|name| name.as_str().map(String::from)).collect()
        };
        let decisions =
            table.get("decisions").and_then(toml::Value::as_table).into_iter().flatten();
        let decisions = decisions
            .filter_map(|(gate, action)| Some((gate.clone(), action.clone().try_into().ok()?)));
        Some(Self {
            enable: names("enable"),
            disable: names("disable"),
            decisions: decisions.collect(),
        })
    }
}

/// What a rule or built-in does when it fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Deny,
    Ask,
    Advise,
}
