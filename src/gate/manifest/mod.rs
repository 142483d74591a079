//! The manifest format: a pack of gates in one JSON file. docs/manifests.md describes it.

mod conditions;
mod entry;
pub(super) mod matcher;
pub(super) mod partial;

use std::path::PathBuf;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use self::conditions::Conditions;
use self::entry::Entry;
use self::matcher::Matcher;
use crate::config::Action;
use crate::gate::access;
use crate::gate::builtin::Builtin;
use crate::gate::claude::Program;
use crate::gate::event::input::matched_text;
use crate::gate::event::payload::Event;
use crate::gate::event::subject::Subject;
use crate::gate::permission::{Filter, Rules};
use crate::gate::text::json;
use crate::state;

pub const VERSION: u64 = 1;
pub const MAX_TIMEOUT_SECONDS: f64 = 600.0;
const DEFAULT_LEASE_SECONDS: u64 = state::Lease::DEFAULT_TTL.as_secs();

#[derive(Clone, Debug, Default, Deserialize)]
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

/// A manifest's `source`: the arguments of its import, and a digest of what that read.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Origin {
    pub path: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within: Option<PathBuf>,
    pub digest: String,
}

fn known_version<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    match json::whole_number(deserializer)? {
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

#[derive(Clone, Debug, Deserialize)]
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
    /// The one project for which it holds.
    pub project: Option<PathBuf>,
    pub fails_closed: bool,
    pub lease: Option<Lease>,
    pub kind: GateKind,
}

#[derive(Clone, Debug)]
pub enum GateKind {
    Rule {
        action: Action,
        message: String,
    },
    Builtin {
        action: Action,
        builtin: Builtin,
    },
    Permissions {
        action: Action,
        rules: Rules,
    },
    Command(Program),
    /// In place of a gate that fails closed, and that a slip in its file made unreadable.
    Unreadable,
}

impl Gate {
    /// Whether the subject passes its `matcher`.
    pub fn selects(&self, subject: &Subject) -> bool {
        let text = matched_text(subject);
        text.is_none_or(|text| self.matcher.selects(text, &subject.hermes_tool))
    }

    /// The subjects that pass its `matcher`, `project` and `if`. It sees a call under one name only:
    /// Hermes's if it takes that, and otherwise Claude's. Permission rules may use either.
    pub fn chosen<'s, 'a>(&self, subjects: &'s [Subject<'a>]) -> Vec<&'s Subject<'a>> {
        let passes = |subject: &&Subject| {
            self.selects(subject)
                && !(matches!(self.kind, GateKind::Command(_)) && subject.is_for_rules_only())
                && self.is_in_its_project(subject)
                && self
                    .filter
                    .as_ref()
                    .is_none_or(|filter| filter.admits(subject, self.project.as_deref()))
        };
        let mut chosen = Vec::from_iter(subjects.iter().filter(passes));
        if chosen.iter().any(|one| !one.is_alias)
            && !matches!(self.kind, GateKind::Permissions { .. })
        {
            chosen.retain(|one| !one.is_alias);
        }
        chosen
    }

    /// Whether Hermes started in its project, or the call acts there.
    pub fn is_in_its_project(&self, subject: &Subject) -> bool {
        let Some(project) = &self.project else { return true };
        let started_in = subject.request.details.project_dir();
        let is_inside = |folder| access::resolved(folder).starts_with(access::resolved(project));
        started_in.is_some_and(is_inside) || access::acts_in(subject, project)
    }

    /// Whether both run the same hook, as when a profile and its root imported the same source.
    pub fn repeats(&self, other: &Self) -> bool {
        let (GateKind::Command(own), GateKind::Command(others)) = (&self.kind, &other.kind) else {
            return false;
        };
        self.name == other.name && self.fails_closed == other.fails_closed && own.repeats(others)
    }

    pub fn in_background(&self) -> bool {
        matches!(&self.kind, GateKind::Command(program) if program.in_background)
    }
}

/// A request to keep the session from being compressed.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object such as {\"ttl\": 600}")]
pub struct Lease {
    #[serde(default = "default_lease", deserialize_with = "json::whole_number")]
    pub ttl: u64,
    /// Take it only when the gate objects, and give it back when the gate passes.
    #[serde(default)]
    pub until_passed: bool,
}

fn default_lease() -> u64 {
    DEFAULT_LEASE_SECONDS
}
