//! The `[gates]` table.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gates {
    /// Gates and packs to turn on. What is said of a gate outranks what is said of its pack.
    pub enable: Vec<String>,
    pub disable: Vec<String>,
    /// What a rule or built-in does when it fires, in place of what its manifest says.
    pub decisions: BTreeMap<String, Action>,
    /// `false` in a profile that does not take over its root's gates and switches.
    pub inherit: Option<bool>,
}

/// What a rule or built-in does when it fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Deny,
    Ask,
    Advise,
}
