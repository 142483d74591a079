//! A gate as it is written, and the checks that make it a [`Gate`].

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::conditions::Conditions;
use super::matcher::Matcher;
use super::{Gate, GateKind, Lease, MAX_TIMEOUT_SECONDS};
use crate::config::Action;
use crate::gate::builtin::Builtin;
use crate::gate::claude::{Post, Program};
use crate::gate::event::payload::Event;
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
    project: Option<PathBuf>,
    on_error: OnError,
    lease: Option<Lease>,
    decision: Option<Action>,
    message: Option<String>,
    builtin: Option<Builtin>,
    rules: Option<Vec<Rule>>,
    root: Option<PathBuf>,
    command: Option<String>,
    args: Option<Vec<String>>,
    cwd: Option<PathBuf>,
    url: Option<String>,
    headers: Option<BTreeMap<String, String>>,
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
            project: entry.project,
            fails_closed: entry.on_error == OnError::Deny,
            lease: entry.lease,
        })
    }
}

impl Entry {
    fn check(&self) -> Result<(), &'static str> {
        let before_tool = self.event == Event::PreToolUse;
        let is_hook = self.command.is_some() || self.url.is_some();
        let is_web_address =
            |url: &String| url.starts_with("http://") || url.starts_with("https://");
        let command_keys = self.args.is_some()
            || self.cwd.is_some()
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
            } else if command_keys && !is_hook {
                "`args`, `cwd`, `env`, `timeout`, `async`, `transcript`, `stderr_is_context` and \
                 `ignore_text` go with a `command`"
            } else if self.url.as_ref().is_some_and(|url| !is_web_address(url)) {
                "`url` starts with http:// or https://"
            } else if self.url.is_some() && (self.command.is_some() || self.args.is_some()) {
                "a gate with a `url` has no `command` or `args`"
            } else if self.headers.is_some() && self.url.is_none() {
                "`headers` go with a `url`"
            } else if self.project.iter().chain(&self.cwd).any(|folder| folder.is_relative()) {
                "`project` and `cwd` are absolute paths"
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
            } else if self.decision.is_some() && is_hook {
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

    fn kind(&mut self) -> Result<GateKind, &'static str> {
        let filled = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let action = self.decision.ok_or("a rule needs a `decision`: deny, ask or advise");
        let (message, command) = (filled(self.message.take()), filled(self.command.take()));
        let headers = self.headers.take().unwrap_or_default();
        let post = self.url.take().map(|url| Post { url, headers });
        let command = command.or(post.as_ref().map(|_| Post::PROGRAM.to_owned()));
        Ok(match (message, self.rules.take(), self.builtin, command) {
            (Some(message), None, None, None) => GateKind::Rule { action: action?, message },
            (None, Some(list), None, None) => GateKind::Permissions {
                action: action?,
                rules: Rules { list, root: self.root.take() },
            },
            (None, None, Some(builtin), None) => {
                GateKind::Builtin { action: self.decision.unwrap_or(builtin.action()), builtin }
            }
            (None, None, None, Some(command)) => GateKind::Command(Program {
                command,
                args: self.args.take(),
                cwd: self.cwd.take(),
                post,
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
                    "give exactly one of `message` or `rules` (with `decision`), `builtin`, `command` and `url`",
                );
            }
        })
    }
}
