//! The manifest format: a pack of gates in one JSON file. docs/manifests.md describes it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::builtin::Builtin;
use super::conditions::Conditions;
use super::matcher::Matcher;
use super::payload::Event;
use super::permission::Permission;
use crate::config::Action;
use crate::state;

pub const VERSION: u32 = 1;
const DEFAULT_TIMEOUT_SECONDS: f64 = 60.0;
pub const MAX_TIMEOUT_SECONDS: f64 = 600.0;
const DEFAULT_LEASE_SECONDS: u64 = state::Lease::DEFAULT_TTL.as_secs();
const MAX_LEASE_SECONDS: u64 = state::Lease::MAX_TTL.as_secs();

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
    pub permission: Option<Permission>,
    pub when: Conditions,
    pub fails_closed: bool,
    pub lease: Option<Lease>,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Rule { action: Action, message: String },
    Builtin { action: Action, builtin: Builtin },
    Command(Program),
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

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum OnError {
    #[default]
    Skip,
    Deny,
}

/// A gate as it is written.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a gate: an object with a `name`")]
struct Entry {
    name: String,
    description: String,
    enabled: Option<bool>,
    hosts: Option<Vec<String>>,
    event: Event,
    matcher: Matcher,
    r#if: Option<Permission>,
    when: Conditions,
    on_error: OnError,
    lease: Option<Lease>,
    decision: Option<Action>,
    message: Option<String>,
    builtin: Option<Builtin>,
    command: Option<String>,
    args: Option<Vec<String>>,
    env: Option<BTreeMap<String, String>>,
    timeout: Option<f64>,
    transcript: Option<bool>,
    stderr_is_context: Option<bool>,
}

impl TryFrom<Entry> for Gate {
    type Error = String;

    fn try_from(mut entry: Entry) -> Result<Self, String> {
        if entry.name.is_empty()
            || entry.name.contains(|c: char| c.is_whitespace() || c.is_control())
        {
            return Err("a gate needs a `name` without spaces".into());
        }
        let kind = entry.check().and_then(|()| entry.kind());
        Ok(Self {
            kind: kind.map_err(|cause| format!("gate `{}`: {cause}", entry.name))?,
            name: entry.name,
            description: entry.description,
            enabled: entry.enabled,
            hosts: entry.hosts,
            event: entry.event,
            matcher: entry.matcher,
            permission: entry.r#if,
            when: entry.when,
            fails_closed: entry.on_error == OnError::Deny,
            lease: entry.lease,
        })
    }
}

impl Entry {
    fn check(&self) -> Result<(), &'static str> {
        let before_tool = self.event == Event::PreToolUse;
        let command_keys = self.args.is_some()
            || self.env.is_some()
            || self.timeout.is_some()
            || self.transcript.or(self.stderr_is_context).is_some();
        Err(
            if self.timeout.is_some_and(|seconds| seconds <= 0.0 || seconds > MAX_TIMEOUT_SECONDS) {
                "`timeout` is in seconds, above 0 and at most 600"
            } else if self
                .lease
                .as_ref()
                .is_some_and(|lease| !(1..=MAX_LEASE_SECONDS).contains(&lease.ttl))
            {
                "the lease's `ttl` is in seconds, from 1 to 86400"
            } else if command_keys && self.command.is_none() {
                "`args`, `env`, `timeout`, `transcript` and `stderr_is_context` go with a `command`"
            } else if self.decision.is_some() && self.command.is_some() {
                "a `command` makes its own decision; remove `decision`"
            } else if !before_tool && (self.decision == Some(Action::Ask) || self.builtin.is_some())
            {
                "only a PreToolUse gate can ask, or be a built-in"
            } else if !self.event.has_tool() && (self.when.reads_shell() || self.r#if.is_some()) {
                "this event has no tool call for its conditions to read"
            } else {
                return Ok(());
            },
        )
    }

    fn kind(&mut self) -> Result<Kind, &'static str> {
        let filled = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        Ok(match (filled(self.message.take()), self.builtin, filled(self.command.take())) {
            (Some(message), None, None) => {
                let action =
                    self.decision.ok_or("a rule needs a `decision`: deny, ask or advise")?;
                Kind::Rule { action, message }
            }
            (None, Some(builtin), None) => {
                Kind::Builtin { action: self.decision.unwrap_or(builtin.action()), builtin }
            }
            (None, None, Some(command)) => Kind::Command(Program {
                command,
                args: self.args.take(),
                env: self.env.take().unwrap_or_default(),
                timeout: Duration::from_secs_f64(self.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS)),
                transcript: self.transcript,
                stderr_is_context: self.stderr_is_context.unwrap_or(false),
            }),
            _ => {
                return Err(
                    "give exactly one of `message` (with `decision`), `builtin` and `command`",
                );
            }
        })
    }
}
