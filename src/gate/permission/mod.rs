//! Claude Code's permission rules, such as `Bash(git *)` or `Edit(*.ts)`.
//!
//! [`Rules`] is a `deny` or `ask` list, which decides. [`Filter`] is a hook's `if`, which only
//! chooses the calls that the hook sees.

mod command;
mod domain;
mod filter;
mod path;
mod rule;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::path::PathBuf;

pub use filter::Filter;
pub use rule::Rule;
use rule::Scope;

use super::access;
use super::subject::Subject;
use super::wildcard;
use crate::config::Action;

/// One list of a settings file.
#[derive(Debug)]
pub struct Rules {
    pub list: Vec<Rule>,
    /// The folder that a `/path` pattern starts from. By default it is Hermes's own.
    pub root: Option<PathBuf>,
}

impl Rules {
    /// The first rule that covers the call. It is an error if none does, but one might cover the
    /// part of a command that could not be read.
    pub fn first_match(&self, subject: &Subject, action: Action) -> Result<Option<&Rule>, String> {
        let lines = LazyCell::new(|| command::lines(subject));
        let found = self.list.iter().find(|rule| match &rule.scope {
            Scope::Path(_) => false,
            _ if !rule.names_tool(subject) => false,
            Scope::Whole => true,
            Scope::Command(pattern) => command::covers(pattern, subject, &lines),
            Scope::Domain(pattern) => domain::covers(pattern, subject),
            Scope::Field { name, pattern } => match &subject.call.input[name] {
                serde_json::Value::Null => false,
                serde_json::Value::String(text) => wildcard::fits(pattern, text),
                other => wildcard::fits(pattern, &other.to_string()),
            },
        });
        // What may not be read may not be edited with a file tool either.
        let also_read = action == Action::Deny && subject.call.name != "Bash";
        let found = found
            .or_else(|| self.on_paths("Read", subject, access::read))
            .or_else(|| self.on_paths("Edit", subject, access::written))
            .or_else(|| also_read.then(|| self.on_paths("Read", subject, access::written))?);
        let reads_commands = |rule: &Rule| matches!(rule.scope, Scope::Command(_) | Scope::Path(_));
        if found.is_none() && subject.call.name == "Bash" && self.list.iter().any(reads_commands) {
            return subject.find_command(|_| None);
        }
        Ok(found)
    }

    fn on_paths(
        &self,
        tool: &str,
        subject: &Subject,
        files: fn(&Subject) -> Vec<PathBuf>,
    ) -> Option<&Rule> {
        let rules = Vec::from_iter(self.list.iter().filter_map(|rule| match &rule.scope {
            Scope::Path(pattern) if rule.tool == tool => Some((rule, pattern.as_str())),
            _ => None,
        }));
        let files = if rules.is_empty() { Vec::new() } else { files(subject) };
        if files.is_empty() {
            return None;
        }
        let patterns = Vec::from_iter(rules.iter().map(|(_, pattern)| *pattern));
        let anchors = path::Anchors::of(subject, self.root.as_deref());
        path::first_covering(&patterns, &anchors, &files).map(|index| rules[index].0)
    }
}
