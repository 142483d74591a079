//! A gate's `when`: declarative conditions on the parsed command and the payload.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::matcher::Expression;
use crate::gate::access;
use crate::gate::event::subject::Subject;
use crate::gate::shell::Command;
use crate::gate::text::json::one_or_many;
use crate::hermes::toolmap;

/// Every condition given must hold. The first five must hold for one and the same command.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conditions {
    #[serde(deserialize_with = "one_or_many")]
    runs: Vec<Phrase>,
    #[serde(deserialize_with = "one_or_many")]
    not_runs: Vec<Phrase>,
    #[serde(deserialize_with = "one_or_many")]
    with: Vec<Options>,
    #[serde(deserialize_with = "one_or_many")]
    without: Vec<Options>,
    operand: Option<Expression>,
    fields: BTreeMap<String, Expression>,
    not_fields: BTreeMap<String, Expression>,
    within: Option<String>,
    subagent: Option<bool>,
}

/// A program and its subcommands, such as `gh pr merge`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Phrase(String);

impl TryFrom<String> for Phrase {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text
            .split_whitespace()
            .find(|word| word.starts_with('-') || word.contains(['*', '|']))
        {
            _ if text.trim().is_empty() => Err("`runs` must name a program".into()),
            Some(word) if word.starts_with('-') => {
                Err(format!("`{text}` has the option `{word}`; put options under `with`"))
            }
            Some(_) => {
                Err(format!("`{text}` is a pattern; `runs` takes plain words, or a list of them"))
            }
            None => Ok(Self(text)),
        }
    }
}

/// Spellings of an option, such as `--force|-f` or `--state=all`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Options(Vec<String>);

impl TryFrom<String> for Options {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let spellings = Vec::from_iter(text.split('|').map(|option| match option.trim() {
            option if option.contains('=') => option.to_owned(),
            option => option.replacen(' ', "=", 1),
        }));
        match spellings.iter().find(|option| !option.starts_with('-')) {
            Some(word) => Err(format!("`{word}` is not an option; use `operand` for other words")),
            None => Ok(Self(spellings)),
        }
    }
}

impl Conditions {
    /// Whether any condition is about a shell command.
    pub fn reads_shell(&self) -> bool {
        let lists = [self.runs.len(), self.not_runs.len(), self.with.len(), self.without.len()];
        self.operand.is_some() || lists.iter().any(|&length| length > 0)
    }

    /// Fails if the answer is no only because the command could not be read to its end.
    pub fn hold(&self, subject: &Subject) -> Result<bool, String> {
        if self.unmet_by_payload(subject).is_some() {
            return Ok(false);
        }
        if !self.reads_shell() {
            return Ok(true);
        }
        subject.find_command(|command| self.select(command).then_some(())).map(|hit| hit.is_some())
    }

    /// Why they do not hold, given that they do not.
    pub fn unmet(&self, subject: &Subject) -> String {
        let is_run = |command: &Command| self.runs.iter().any(|phrase| command.runs(&phrase.0));
        match self.unmet_by_payload(subject) {
            Some(key) => format!("the condition on `{key}` fails"),
            None if self.runs.is_empty() || subject.reading().commands.iter().any(is_run) => {
                "no command has the options and operands that it asks for".to_owned()
            }
            None => {
                let phrases = Vec::from_iter(self.runs.iter().map(|phrase| phrase.0.as_str()));
                format!("no command runs {}", phrases.join(" or "))
            }
        }
    }

    /// The fields that must be there for them to hold.
    pub fn field_paths(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    /// The one folder in which they hold.
    pub fn within(&self) -> Option<PathBuf> {
        self.within.as_ref().map(|folder| toolmap::absolute(folder, None))
    }

    /// The programs and subcommands that they name.
    pub fn phrases(&self) -> impl Iterator<Item = &str> {
        self.runs.iter().chain(&self.not_runs).map(|phrase| phrase.0.as_str())
    }

    /// The first condition that fails, of those that are not about a shell command.
    fn unmet_by_payload(&self, subject: &Subject) -> Option<&str> {
        let matches = |&(path, expression): &(&String, &Expression)| {
            let field =
                path.split('.').fold(subject.payload(), |value, key| match key.parse::<usize>() {
                    Ok(index) if value.is_array() => &value[index],
                    _ => &value[key],
                });
            match field {
                Value::Null => false,
                Value::String(text) => expression.0.is_match(text),
                other => expression.0.is_match(&other.to_string()),
            }
        };
        if self.subagent.is_some_and(|wanted| wanted != subject.request.details.in_subagent()) {
            return Some("subagent");
        }
        let missing = self.fields.iter().find(|field| !matches(field));
        let field = missing.or_else(|| self.not_fields.iter().find(matches));
        let elsewhere =
            || self.within().filter(|it| !access::acts_in(subject, it)).map(|_| "within");
        field.map(|(path, _)| path.as_str()).or_else(elsewhere)
    }

    fn select(&self, command: &Command) -> bool {
        let runs = |phrase: &Phrase| command.runs(&phrase.0);
        if command.words.is_empty() || !(self.runs.is_empty() || self.runs.iter().any(runs)) {
            return false;
        }
        let args = command.args();
        let given = |options: &Options| options.0.iter().any(|option| args.gives(option));
        !self.not_runs.iter().any(runs)
            && self.with.iter().all(given)
            && !self.without.iter().any(given)
            && self
                .operand
                .iter()
                .all(|operand| args.operands().any(|word| operand.0.is_match(word)))
    }
}
