//! The manifest format: a pack of gates in one JSON file. docs/manifests.md describes it.

mod entry;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;

use self::entry::Entry;
use super::builtin::Builtin;
use super::claude;
use super::conditions::Conditions;
use super::import::Origin;
use super::matcher::Matcher;
use super::payload::Event;
use super::permission::{Filter, Rules};
use super::subject::Subject;
use crate::config::Action;
use crate::state;

pub const VERSION: u32 = 1;
pub const MAX_TIMEOUT_SECONDS: f64 = 600.0;
const DEFAULT_LEASE_SECONDS: u64 = state::Lease::DEFAULT_TTL.as_secs();

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a manifest: an object with a list of `gates`")]
pub struct Manifest {
    #[serde(default, rename = "$schema")]
    _schema: IgnoredAny,
    #[serde(default, rename = "version", deserialize_with = "known_version")]
    _version: (),
    #[serde(default, rename = "hooks", deserialize_with = "foreign_format")]
    _hooks: (),
    #[serde(default)]
    pub description: String,
    pub enabled: Option<bool>,
    pub hosts: Option<Vec<String>>,
    /// Where `gates import` took it from.
    pub source: Option<Origin>,
    pub gates: Vec<Gate>,
}

fn known_version<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    match u32::deserialize(deserializer)? {
        VERSION => Ok(()),
        other => Err(serde::de::Error::custom(format!(
            "this hermes-sidecar reads manifests of version {VERSION}, not {other}"
        ))),
    }
}

fn foreign_format<'de, D: serde::Deserializer<'de>>(_: D) -> Result<(), D::Error> {
    Err(serde::de::Error::custom(
        "`hooks` belongs to Claude Code's format; move the file out of this folder and give it \
         to `hermes-sidecar gates import`",
    ))
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Entry")]
pub struct Gate {
    pub name: String,
    pub description: String,
    pub enabled: Option<bool>,
    pub hosts: Option<Vec<String>>,
    pub event: Event,
    pub matcher: Matcher,
    pub filter: Option<Filter>,
    pub when: Conditions,
    pub fails_closed: bool,
    pub lease: Option<Lease>,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Rule { action: Action, message: String },
    Builtin { action: Action, builtin: Builtin },
    Permissions { action: Action, rules: Rules },
    Command(Program),
}

impl Gate {
    /// Whether the subject passes its `matcher`.
    pub fn selects(&self, subject: &Subject) -> bool {
        let text = claude::matched_text(subject);
        text.is_none_or(|text| self.matcher.selects(text, &subject.hermes_tool))
    }

    /// The subjects that pass its `matcher` and its `if`. It sees a call under one name only:
    /// Hermes's if it takes that, and otherwise Claude's. Permission rules may use either.
    pub fn chosen<'s, 'a>(&self, subjects: &'s [Subject<'a>]) -> Vec<&'s Subject<'a>> {
        let passes = |subject: &&Subject| {
            self.selects(subject)
                && self.filter.as_ref().is_none_or(|filter| filter.admits(subject))
        };
        let mut chosen = Vec::from_iter(subjects.iter().filter(passes));
        if chosen.iter().any(|one| !one.is_alias) && !matches!(self.kind, Kind::Permissions { .. })
        {
            chosen.retain(|one| !one.is_alias);
        }
        chosen
    }

    pub fn in_background(&self) -> bool {
        matches!(&self.kind, Kind::Command(program) if program.in_background)
    }
}

/// A command that speaks Claude Code's hook protocol.
#[derive(Debug)]
pub struct Program {
    pub command: String,
    /// With these the command runs directly, and without them through `sh -c`.
    pub args: Option<Vec<String>>,
    pub env: BTreeMap<String, String>,
    pub timeout: Duration,
    /// True if it needs the transcript, false if it never reads it. Otherwise it gets what there is.
    pub transcript: Option<bool>,
    pub stderr_is_context: bool,
    /// Whether output that is no reply means no opinion, as in Claude Code, rather than a failure.
    pub ignores_text: bool,
    /// Whether it runs after the answer has been given.
    pub in_background: bool,
}

/// A request to keep the session from being compressed.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object such as {\"ttl\": 600}")]
pub struct Lease {
    #[serde(default = "default_lease")]
    pub ttl: u64,
    /// Take it only when the gate objects, and give it back when the gate passes.
    #[serde(default)]
    pub until_passed: bool,
}

fn default_lease() -> u64 {
    DEFAULT_LEASE_SECONDS
}
