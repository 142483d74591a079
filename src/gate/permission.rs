//! A hook's `if`: a permission rule of Claude Code's, which chooses calls by their input.

use glob::{MatchOptions, Pattern};
use serde::Deserialize;

use super::matcher::as_in_hermes;
use super::subject::Subject;
use crate::hermes::toolmap;

/// A permission rule such as `Bash(git *)` or `Edit(*.ts)`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Permission {
    tool: String,
    pattern: Option<String>,
}

impl TryFrom<String> for Permission {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.trim().split_once('(').map(|(tool, rest)| (tool, rest.strip_suffix(')'))) {
            None => Ok(Self { tool: text.trim().to_owned(), pattern: None }),
            Some((tool, Some(pattern))) => {
                Ok(Self { tool: tool.into(), pattern: Some(pattern.into()) })
            }
            Some(_) => Err(format!("`{text}` is not a permission rule such as `Bash(git *)`")),
        }
    }
}

impl Permission {
    /// Whether the hook should run. In doubt it does, since it then decides for itself.
    pub fn admits(&self, subject: &Subject) -> bool {
        let (name, tool) = (as_in_hermes(&subject.call.name), as_in_hermes(&self.tool));
        let same_tool = name == tool
            || (self.tool == "Edit" && name == "Write")
            || name.strip_prefix(tool.trim_end_matches("__*")).is_some_and(|r| r.starts_with("__"));
        match (&self.pattern, subject.call.input["file_path"].as_str()) {
            _ if !same_tool => false,
            (Some(pattern), _) if name == "Bash" => {
                let reading = subject.reading();
                reading.partial
                    || reading.commands.iter().any(|command| {
                        let rest = command.words.iter().skip(1).map(String::as_str);
                        let line = Vec::from_iter(std::iter::once(command.program()).chain(rest));
                        [line.join(" "), command.words.join(" ")]
                            .iter()
                            .any(|l| fits_command(pattern, l))
                    })
            }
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

/// `*` stands for anything, and a final ` *` or `:*` for any arguments or none.
fn fits_command(pattern: &str, line: &str) -> bool {
    let fits = |pattern: &str| {
        let pieces: Vec<String> = pattern.split('*').map(Pattern::escape).collect();
        Pattern::new(&pieces.join("*")).map_or(true, |pattern| pattern.matches(line))
    };
    match pattern.strip_suffix(":*").or_else(|| pattern.strip_suffix(" *")) {
        Some(head) => fits(head) || fits(&format!("{head} *")),
        None => fits(pattern),
    }
}
