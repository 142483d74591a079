//! A hook's `matcher`, which chooses calls by their tool's name.

use regex::Regex;
use serde::Deserialize;

use crate::sys::regex_error;

/// A regular expression, checked when its manifest loads.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Expression(pub Regex);

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Regex::new(&text).map(Self).map_err(|error| {
            let cause = regex_error::cause(&error);
            format!("`{text}` is not a valid regular expression: {cause}")
        })
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub enum Matcher {
    #[default]
    Any,
    Names(Vec<String>),
    Expression {
        wanted: Expression,
        unwanted: Option<Expression>,
    },
}

impl TryFrom<String> for Matcher {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if matches!(text.trim(), "" | "*") {
            return Ok(Self::Any);
        }
        if text.chars().all(|c| c.is_ascii_alphanumeric() || " _-,|".contains(c)) {
            return Ok(Self::Names(
                text.split([',', '|']).map(|name| name.trim().into()).collect(),
            ));
        }
        let text = if text.contains("mcp__") { either_dash(&text) } else { text };
        // `^(?!...)` is how matchers say "every tool but", and the regex crate has no look-ahead.
        let Some((unwanted, rest)) = text.strip_prefix("^(?!").and_then(split_at_closer) else {
            return Ok(Self::Expression { wanted: text.try_into()?, unwanted: None });
        };
        let unwanted = Some(format!("^(?:{unwanted})").try_into()?);
        Ok(Self::Expression { wanted: format!("^{rest}").try_into()?, unwanted })
    }
}

/// Hermes turns each `-` in an MCP tool's name into `_`, and Claude Code does not.
pub fn as_in_hermes(name: &str) -> String {
    if name.starts_with("mcp__") { name.replace('-', "_") } else { name.to_owned() }
}

/// The expression with each literal `-` also matching `_`; see [`as_in_hermes`].
fn either_dash(expression: &str) -> String {
    let (mut widened, mut in_class) = (String::new(), false);
    for c in expression.replace("\\-", "-").chars() {
        in_class = (in_class || c == '[') && c != ']';
        match c {
            '-' if !in_class => widened.push_str("[-_]"),
            _ => widened.push(c),
        }
    }
    widened
}

fn split_at_closer(text: &str) -> Option<(&str, &str)> {
    let mut open = 1;
    let end = text.bytes().position(|byte| {
        open += i32::from(byte == b'(') - i32::from(byte == b')');
        open == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

impl Matcher {
    /// A listed name that no call has, and the name that it stands for here.
    pub fn near_miss(&self) -> Option<(&str, &'static str)> {
        let Self::Names(names) = self else { return None };
        let tools = "Bash Write Edit Read Grep Glob Agent Skill AskUserQuestion";
        names.iter().find_map(|name| {
            let tool =
                tools.split(' ').find(|tool| tool != name && tool.eq_ignore_ascii_case(name));
            let renamed = [("WebFetch", "web_extract"), ("WebSearch", "web_search")]
                .into_iter()
                .find(|(claude, hermes)| claude == name && !names.iter().any(|n| n == hermes));
            Some((name.as_str(), tool.or(renamed.map(|(_, hermes)| hermes))?))
        })
    }

    /// Whether it selects `name`. A list of names may also use Hermes's name for the tool.
    pub fn selects(&self, name: &str, hermes_name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Names(names) => names.iter().filter(|listed| !listed.is_empty()).any(|listed| {
                as_in_hermes(listed) == as_in_hermes(name)
                    || listed == hermes_name
                    || (listed == "Task" && name == "Agent")
            }),
            Self::Expression { wanted, unwanted } => {
                wanted.0.is_match(name)
                    && !unwanted.as_ref().is_some_and(|not| not.0.is_match(name))
            }
        }
    }
}

#[cfg(test)]
mod hermes_names {
    use super::*;

    #[test]
    fn a_hyphen_in_an_mcp_name_matches_hermes_underscore() {
        let name = "mcp__my_srv__get_issue";
        for text in ["mcp__my-srv__.*", "mcp__my-srv__get-issue", "mcp__[a-z]+-srv__get.*"] {
            assert!(Matcher::try_from(text.to_owned()).unwrap().selects(name, name), "{text}");
        }
        assert!(!Matcher::try_from("mcp__my-other__.*".to_owned()).unwrap().selects(name, name));
    }

    #[test]
    fn claude_web_tools_are_reported_with_hermes_names() {
        let matcher = |text: &str| Matcher::try_from(text.to_owned()).unwrap();
        assert_eq!(matcher("WebSearch").near_miss(), Some(("WebSearch", "web_search")));
        assert_eq!(matcher("WebSearch|web_search").near_miss(), None);
    }
}
