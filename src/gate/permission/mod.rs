//! Claude Code's permission rules, such as `Bash(git *)` or `Edit(*.ts)`.
//!
//! [`Rules`] is a `deny` or `ask` list, which decides. [`Filter`] is a hook's `if`, which only
//! chooses the calls that the hook sees.

mod command;
mod domain;
mod filter;
mod path;
#[cfg(test)]
mod project_tests;
mod rule;
mod search;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::path::PathBuf;

pub use filter::Filter;
pub use rule::Rule;
use rule::Scope;

use self::command::Lines;
use self::path::Patterns;
use crate::config::Action;
use crate::gate::access::sweep::{Deadline, Sweep};
use crate::gate::access::{self, skills};
use crate::gate::event::subject::Subject;
use crate::gate::text::wildcard;

/// How many covered files or folders one objection says how to leave out.
const MAX_PLACES: usize = 16;

/// Why the rules object to a call, if they do, or else why they cannot tell.
/// Only the first line is logged, so paths go on later lines.
type Objection = Result<Option<String>, String>;

/// One list of a settings file.
#[derive(Clone, Debug)]
pub struct Rules {
    pub list: Vec<Rule>,
    /// The folder that a `/path` pattern starts from. By default it is Hermes's own.
    pub root: Option<PathBuf>,
}

/// A rule, a sweep that it forbids, and the places that hold the files which it covers.
type Swept<'r> = (&'r Rule, Sweep, Vec<PathBuf>);

impl Rules {
    /// It is an error if no rule covers the call, but one might cover a part that could not be read.
    pub fn objection(&self, subject: &Subject, action: Action) -> Objection {
        // What may not be read may not be edited with a file tool either.
        let also_read = action == Action::Deny && subject.call.name != "Bash";
        let found = self
            .on_call(subject)
            .or_else(|| self.on_reading(subject))
            .or_else(|| self.on_paths("Edit", subject, access::written))
            .or_else(|| self.on_trees(subject))
            .or_else(|| also_read.then(|| self.on_paths("Read", subject, access::written))?);
        if let Some(rule) = found {
            return Ok(Some(rule.covers("this")));
        } else if subject.call.name != "Bash" {
            return Ok(None);
        }
        let reads_commands = |rule: &Rule| matches!(rule.scope, Scope::Command(_) | Scope::Path(_));
        if let Some(objection) = self.on_sweeps("Edit", subject, Sweep::changing(subject))? {
            return Ok(Some(objection));
        }
        match self.on_sweeps("Read", subject, Sweep::printing(subject))? {
            None if self.list.iter().any(reads_commands) => subject.find_command(|_| None),
            objection => Ok(objection),
        }
    }

    /// The objection to the call that stands for a prompt's reference, such as `@file:notes.txt`.
    pub fn objection_to_attaching(&self, subject: &Subject) -> Objection {
        // For `@diff` Hermes runs git itself, so rules on commands have no say.
        let on_call = (subject.call.name != "Bash").then(|| self.on_call(subject)).flatten();
        let rule = match on_call.or_else(|| self.on_reading(subject)) {
            None => self.swept("Read", subject, Sweep::printing(subject))?.map(|(rule, ..)| rule),
            rule => rule,
        };
        Ok(rule.map(|rule| rule.covers("what an @ reference in this prompt attaches")))
    }

    fn on_call(&self, subject: &Subject) -> Option<&Rule> {
        let lines = LazyCell::new(|| Lines::of(subject));
        let input = &subject.call.input;
        let skill =
            LazyCell::new(|| skills::names(subject, input["skill"].as_str().unwrap_or_default()));
        self.list.iter().find(|rule| match &rule.scope {
            Scope::Path(_) => false,
            _ if !rule.names_tool(subject) => false,
            Scope::Whole => true,
            Scope::Command(pattern) => lines.are_covered_by(pattern),
            Scope::Domain(pattern) => domain::covers(pattern, subject),
            Scope::Skill(pattern) => skill.iter().any(|name| wildcard::fits(pattern, name)),
            Scope::Field { name, pattern } => match &input[name] {
                serde_json::Value::Null => false,
                serde_json::Value::String(text) => wildcard::fits(pattern, text),
                other => wildcard::fits(pattern, &other.to_string()),
            },
        })
    }

    fn on_reading(&self, subject: &Subject) -> Option<&Rule> {
        self.on_paths("Read", subject, |subject| match subject.call.name.as_str() {
            // Whatever else a search reaches is taken out of its result.
            "Grep" | "Glob" => search::named(subject),
            _ => [access::read(subject), access::inspected(subject)].concat(),
        })
    }

    fn on_paths(
        &self,
        tool: &str,
        subject: &Subject,
        files: fn(&Subject) -> Vec<PathBuf>,
    ) -> Option<&Rule> {
        self.path_rules(tool).next()?;
        let files = Some(files(subject)).filter(|files| !files.is_empty())?;
        self.path_rule(tool, self.patterns(tool, subject).first_covering(files)?)
    }

    /// The rule on something inside a folder that the call moves or deletes.
    fn on_trees(&self, subject: &Subject) -> Option<&Rule> {
        self.path_rules("Edit").next()?;
        let trees = Some(access::removed_trees(subject)).filter(|trees| !trees.is_empty())?;
        self.path_rule("Edit", self.patterns("Edit", subject).first_inside(trees)?)
    }

    fn on_sweeps(
        &self,
        tool: &str,
        subject: &Subject,
        sweeps: impl Iterator<Item = Sweep>,
    ) -> Objection {
        let verb = if tool == "Read" { "print" } else { "change" };
        Ok(self.swept(tool, subject, sweeps)?.map(|(rule, sweep, places)| {
            let covers = rule.covers(&format!("a file that this would {verb}"));
            format!("{covers}\nIt covers {}\n{}", places[0].display(), sweep.leaving_out(&places))
        }))
    }

    /// The first sweep that would reach covered files, with a rule and the places that hold them.
    fn swept(
        &self,
        tool: &str,
        subject: &Subject,
        sweeps: impl Iterator<Item = Sweep>,
    ) -> Result<Option<Swept<'_>>, String> {
        if self.path_rules(tool).next().is_none() {
            return Ok(None);
        }
        let patterns = LazyCell::new(|| self.patterns(tool, subject));
        let deadline = Deadline::start();
        for sweep in sweeps {
            let (mut first, mut places) = (None, Vec::<PathBuf>::new());
            let walked = sweep.each_file(&patterns.anchors(), deadline, |file, link| {
                if places.len() < MAX_PLACES
                    && !places.iter().any(|place| link.unwrap_or(file).starts_with(place))
                    && let Some((index, place)) = patterns.covering(file)
                {
                    first.get_or_insert(index);
                    let link = link.filter(|link| access::resolved(link).starts_with(place));
                    places.push(link.unwrap_or(place).to_owned());
                }
            });
            match first.and_then(|index| self.path_rule(tool, index)) {
                Some(rule) => return Ok(Some((rule, sweep, places))),
                None => walked?,
            }
        }
        Ok(None)
    }

    fn path_rules(&self, tool: &str) -> impl Iterator<Item = (&Rule, &str)> {
        self.list.iter().filter_map(move |rule| match &rule.scope {
            Scope::Path(pattern) if rule.tool == tool => Some((rule, pattern.as_str())),
            _ => None,
        })
    }

    fn path_rule(&self, tool: &str, index: usize) -> Option<&Rule> {
        self.path_rules(tool).nth(index).map(|(rule, _)| rule)
    }

    fn patterns(&self, tool: &str, subject: &Subject) -> Patterns {
        Patterns::new(
            self.path_rules(tool).map(|(_, pattern)| pattern),
            subject,
            self.root.as_deref(),
        )
    }
}
