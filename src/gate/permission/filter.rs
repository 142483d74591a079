//! A hook's `if`: one permission rule, which chooses calls by their input.

use std::path::Path;

use serde::Deserialize;

use super::command::Lines;
use super::path::Patterns;
use super::{domain, rule};
use crate::gate::event::subject::Subject;
use crate::hermes::toolmap::names;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Filter {
    pub tool: String,
    pattern: Option<String>,
}

impl TryFrom<String> for Filter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (tool, pattern) = rule::split(&text).map_err(|cause| format!("`{text}` {cause}"))?;
        let pattern = pattern.map(str::trim).filter(|pattern| !matches!(*pattern, "" | "*"));
        Ok(Self { tool: tool.into(), pattern: pattern.map(String::from) })
    }
}

impl Filter {
    /// Whether the hook should run. In doubt it does, since it then decides for itself.
    /// A `/path` pattern starts at `root`, or else where Hermes started.
    pub fn admits(&self, subject: &Subject, root: Option<&Path>) -> bool {
        let name = subject.call.name.as_str();
        let tool = names::spelled_like(&self.tool, name);
        let same_tool = name == tool
            || names::is_called(&subject.hermes_tool, &self.tool)
            || (self.tool == "Edit" && name == "Write")
            || name.strip_prefix(tool.trim_end_matches("__*")).is_some_and(|r| r.starts_with("__"));
        match (&self.pattern, subject.file()) {
            _ if !same_tool => false,
            (Some(pattern), _) if name == "Bash" => {
                subject.reading().partial || Lines::of(subject).are_covered_by(pattern)
            }
            (Some(pattern), _) if name == "WebFetch" => pattern
                .strip_prefix("domain:")
                .is_none_or(|wanted| domain::covers(&wanted.to_lowercase(), subject)),
            (Some(pattern), Some(file)) => {
                let patterns = Patterns::new([pattern.as_str()].into_iter(), subject, root);
                patterns.first_covering(vec![file]).is_some()
            }
            _ => true,
        }
    }
}
