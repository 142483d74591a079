//! A hook's `if`: one permission rule, which chooses calls by their input.

use glob::{MatchOptions, Pattern};
use serde::Deserialize;

use super::{command, domain, rule};
use crate::gate::subject::Subject;
use crate::hermes::toolmap::{self, names};

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Filter {
    tool: String,
    pattern: Option<String>,
}

impl TryFrom<String> for Filter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (tool, pattern) = rule::split(&text).map_err(|cause| format!("`{text}` {cause}"))?;
        Ok(Self { tool: tool.into(), pattern: pattern.map(String::from) })
    }
}

impl Filter {
    /// Whether the hook should run. In doubt it does, since it then decides for itself.
    pub fn admits(&self, subject: &Subject) -> bool {
        let name = subject.call.name.as_str();
        let tool = names::spelled_like(&self.tool, name);
        let same_tool = name == tool
            || (self.tool == "Edit" && name == "Write")
            || name.strip_prefix(tool.trim_end_matches("__*")).is_some_and(|r| r.starts_with("__"));
        match (&self.pattern, subject.call.input["file_path"].as_str()) {
            _ if !same_tool => false,
            (Some(pattern), _) if name == "Bash" => {
                let lines = command::lines(subject);
                let bare = pattern.strip_suffix(" *").or(pattern.strip_suffix(":*"));
                subject.reading().partial
                    || command::covers(pattern, subject, &lines)
                    || bare.is_some_and(|bare| command::covers(bare, subject, &lines))
            }
            (Some(pattern), _) if name == "WebFetch" => pattern
                .strip_prefix("domain:")
                .is_none_or(|wanted| domain::covers(&wanted.to_lowercase(), subject)),
            (Some(pattern), Some(path)) => {
                let pattern = match pattern.strip_prefix("//") {
                    Some(from_root) => format!("/{from_root}"),
                    None if pattern.starts_with('~') => {
                        toolmap::absolute(pattern, None).display().to_string()
                    }
                    None => {
                        format!("**/{}", pattern.trim_start_matches("./").trim_start_matches('/'))
                    }
                };
                let options =
                    MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
                Pattern::new(&pattern).map_or(true, |pattern| pattern.matches_with(path, options))
            }
            _ => true,
        }
    }
}
