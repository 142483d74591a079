//! One rule of a `deny` or `ask` list: `Tool`, or `Tool(specifier)`.

use serde::Deserialize;

use crate::gate::event::subject::Subject;
use crate::gate::text::wildcard;
use crate::hermes::toolmap::names;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Rule {
    /// As it was written.
    pub text: String,
    pub(super) tool: String,
    pub(super) scope: Scope,
}

/// Which of the tool's calls a rule covers.
#[derive(Clone, Debug)]
pub(super) enum Scope {
    Whole,
    Command(String),
    Path(String),
    Domain(String),
    Skill(String),
    Field { name: String, pattern: String },
}

/// The tool and the specifier of a rule.
pub(super) fn split(text: &str) -> Result<(&str, Option<&str>), &'static str> {
    match text.trim().split_once('(').map(|(tool, rest)| (tool, rest.strip_suffix(')'))) {
        None => Ok((text.trim(), None)),
        Some((tool, Some(specifier))) => Ok((tool.trim_end(), Some(specifier))),
        Some(_) => Err("is not a permission rule such as `Bash(git *)`"),
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parsed = split(&text).and_then(|(tool, specifier)| {
            let tool = if tool == "Task" { "Agent" } else { tool };
            Ok((tool.to_owned(), scope(tool, specifier.unwrap_or_default().trim())?))
        });
        let is_misspelt = || {
            let (tool, _) = split(&text).ok()?;
            names::claude_tools().find(|known| *known != tool && known.eq_ignore_ascii_case(tool))
        };
        let suspect = parsed.is_err() || text.trim_start().starts_with(char::is_lowercase);
        if let Some(tool) = suspect.then(is_misspelt).flatten() {
            return Err(format!("`{text}` matches no tool; write `{tool}`"));
        }
        match parsed {
            Ok((tool, scope)) => Ok(Self { text, tool, scope }),
            Err(cause) => Err(format!("`{text}` {cause}")),
        }
    }
}

fn scope(tool: &str, specifier: &str) -> Result<Scope, &'static str> {
    let is_claudes = || names::claude_tools().any(|known| known == tool);
    let is_hermes_name = || tool.contains(['_', '*']) || tool.starts_with(char::is_lowercase);
    if matches!(specifier, "" | "*") && (is_claudes() || is_hermes_name()) {
        return Ok(Scope::Whole);
    }
    let field = specifier.split_once(':').map(|(name, value)| (name.trim(), value.trim()));
    let field = field.filter(|(name, _)| names::has_field(tool, name));
    Ok(match (tool, field) {
        // `timeout` and `command` are programs too.
        ("Bash", None | Some(("timeout" | "command", "*"))) => {
            Scope::Command(specifier.replace("\\(", "(").replace("\\)", ")"))
        }
        (_, Some(("command" | "file_path" | "path" | "url", _))) => {
            return Err("names the tool's main field, so Claude Code ignores it");
        }
        (_, Some((name, pattern))) => Scope::Field { name: name.into(), pattern: pattern.into() },
        ("Read" | "Edit", _)
            if specifier.trim_start_matches('!').split('/').any(|it| it == "..") =>
        {
            return Err("has `..`, which never matches; start the path with `//` or `~/`");
        }
        ("Read" | "Edit", _) => Scope::Path(specifier.into()),
        ("Write" | "MultiEdit" | "NotebookEdit", _) if !specifier.is_empty() => {
            return Err("never matches in Claude Code either; write `Edit(...)`");
        }
        ("Glob" | "Grep", _) => {
            return Err("never matches in Claude Code either; write `Read(...)`");
        }
        ("WebFetch", _) => match specifier.strip_prefix("domain:") {
            Some(domain) => Scope::Domain(domain.trim().trim_end_matches('.').to_lowercase()),
            None => return Err("needs the form `WebFetch(domain:example.com)`"),
        },
        ("Skill", _) => {
            let name = specifier.strip_suffix(" *").unwrap_or(specifier);
            Scope::Skill(name.trim_end_matches(":*").trim_start_matches('/').into())
        }
        ("Agent", _) if specifier == names::AGENT_TYPE => Scope::Whole,
        ("Agent", _) => return Err("names a type or an option of subagents that Hermes lacks"),
        _ if is_claudes() || is_hermes_name() => return Err("has a specifier that its tool lacks"),
        _ => return Err("names a tool that Hermes does not have"),
    })
}

impl Rule {
    pub(super) fn covers(&self, what: &str) -> String {
        format!("The user's permission rule {} covers {what}.", self.text)
    }

    pub(super) fn names_tool(&self, subject: &Subject) -> bool {
        let name = subject.call.name.as_str();
        match self.tool.as_str() {
            "Edit" => matches!(name, "Edit" | "Write"),
            "Read" => matches!(name, "Read" | "Grep" | "Glob"),
            // A server's name covers all its tools.
            tool if tool.starts_with("mcp__") => {
                name.starts_with("mcp_")
                    && [tool, &format!("{tool}__*")]
                        .iter()
                        .any(|pattern| wildcard::fits(&names::spelled_like(pattern, name), name))
            }
            tool => wildcard::fits(tool, name) || names::is_called(&subject.hermes_tool, tool),
        }
    }
}
