//! A gate as it is written, and the checks that make it a [`Gate`].

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::{Gate, Kind, Lease, MAX_TIMEOUT_SECONDS, Program};
use crate::config::Action;
use crate::gate::builtin::Builtin;
use crate::gate::conditions::Conditions;
use crate::gate::matcher::Matcher;
use crate::gate::payload::Event;
use crate::gate::permission::{Filter, Rule, Rules};
use crate::state;

const DEFAULT_TIMEOUT_SECONDS: f64 = 60.0;
const MAX_LEASE_SECONDS: u64 = state::Lease::MAX_TTL.as_secs();

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum OnError {
    #[default]
    Skip,
    Deny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a gate: an object with a `name`")]
pub struct Entry {
    name: String,
    description: String,
    enabled: Option<bool>,
    hosts: Option<Vec<String>>,
    event: Event,
    matcher: Matcher,
    r#if: Option<Filter>,
    when: Conditions,
    on_error: OnError,
    lease: Option<Lease>,
    decision: Option<Action>,
    message: Option<String>,
    builtin: Option<Builtin>,
    rules: Option<Vec<Rule>>,
    root: Option<PathBuf>,
    command: Option<String>,
    args: Option<Vec<String>>,
    env: Option<BTreeMap<String, String>>,
    timeout: Option<f64>,
    transcript: Option<bool>,
    stderr_is_context: Option<bool>,
    ignore_text: Option<bool>,
    r#async: Option<bool>,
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
            filter: entry.r#if,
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
            || self
                .transcript
                .or(self.stderr_is_context)
                .or(self.ignore_text)
                .or(self.r#async)
                .is_some();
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
                "`args`, `env`, `timeout`, `async`, `transcript`, `stderr_is_context` and \
                 `ignore_text` go with a `command`"
            } else if self.r#async == Some(true) && self.on_error == OnError::Deny {
                "an `async` gate runs after the call is decided, so it cannot fail closed"
            } else if self
                .root
                .as_ref()
                .is_some_and(|root| root.is_relative() || self.rules.is_none())
            {
                "`root` is an absolute path, and goes with `rules`"
            } else if self.rules.is_some() && !before_tool {
                "only a PreToolUse gate can have `rules`"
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
        let action = self.decision.ok_or("a rule needs a `decision`: deny, ask or advise");
        let (message, command) = (filled(self.message.take()), filled(self.command.take()));
        Ok(match (message, self.rules.take(), self.builtin, command) {
            (Some(message), None, None, None) => Kind::Rule { action: action?, message },
            (None, Some(list), None, None) => {
                Kind::Permissions { action: action?, rules: Rules { list, root: self.root.take() } }
            }
            (None, None, Some(builtin), None) => {
                Kind::Builtin { action: self.decision.unwrap_or(builtin.action()), builtin }
            }
            (None, None, None, Some(command)) => Kind::Command(Program {
                command,
                args: self.args.take(),
                env: self.env.take().unwrap_or_default(),
                timeout: Duration::from_secs_f64(self.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS)),
                transcript: self.transcript,
                stderr_is_context: self.stderr_is_context.unwrap_or(false),
                ignores_text: self.ignore_text.unwrap_or(false),
                // A notification decides nothing, and must not hold up the question that it announces.
                in_background: self.r#async.unwrap_or(self.event == Event::Notification),
            }),
            _ => {
                return Err(
                    "give exactly one of `message` or `rules` (with `decision`), `builtin` and `command`",
                );
            }
        })
    }
}
