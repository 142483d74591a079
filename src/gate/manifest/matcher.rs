//! A hook's `matcher`, which chooses calls by their tool's name.

use regex::Regex;
use serde::Deserialize;

use crate::gate::text::{spelling, wildcard};
use crate::hermes::toolmap::names;
use crate::sys::regex_error;

/// A regular expression, checked when its manifest loads.
#[derive(Clone, Debug, Deserialize)]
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

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub enum Matcher {
    #[default]
    Any,
    Names(Vec<String>),
    /// The alternatives of a simple expression, as wildcard patterns. These need no compiling,
    /// which would otherwise be most of the cost of a call.
    Simple(Vec<String>),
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
        if let Some(patterns) = text.split('|').map(as_wildcards).collect() {
            return Ok(Self::Simple(patterns));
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

/// An expression of only names, `.*`, `^` and `$`, as a wildcard pattern.
fn as_wildcards(expression: &str) -> Option<String> {
    let (start, rest) = expression.strip_prefix('^').map_or(("*", expression), |rest| ("", rest));
    let (rest, end) = rest.strip_suffix('$').map_or((rest, "*"), |rest| (rest, ""));
    let pieces = Vec::from_iter(rest.split(".*"));
    let is_name = |piece: &&str| piece.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
    pieces.iter().all(is_name).then(|| format!("{start}{}{end}", pieces.join("*")))
}

/// The expression with each literal `-` also matching `_`, which Hermes has in an MCP tool's name.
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

/// The tool of Claude's that `name` is a misspelling of.
pub fn meant_tool(name: &str) -> Option<&'static str> {
    let tool = spelling::meant(name, names::claude_tools()).filter(|tool| *tool != name)?;
    // A plugin's tool has a name in lower case, and may well be one letter from Claude's.
    (name.starts_with(char::is_uppercase) || tool.eq_ignore_ascii_case(name)).then_some(tool)
}

impl Matcher {
    /// A listed name that no call has, and the name that it stands for here.
    pub fn near_miss(&self) -> Option<(&str, &'static str)> {
        let Self::Names(listed) = self else { return None };
        let mut misses = listed.iter().filter_map(|name| Some((name.as_str(), meant_tool(name)?)));
        misses.find(|(_, tool)| !listed.iter().any(|name| name == tool))
    }

    /// Has it also select the tools that its misspelt names stand for.
    pub fn respell(&mut self) {
        if let Self::Names(listed) = self {
            listed.extend(Vec::from_iter(
                listed.iter().filter_map(|it| meant_tool(it)).map(String::from),
            ));
        }
    }

    /// The Claude tools that it selects, unless it may select a tool under another name too.
    pub fn claude_tools(&self) -> Option<Vec<&'static str>> {
        let (Self::Names(all) | Self::Simple(all)) = self else { return None };
        let is_claudes =
            |name: &String| name.trim_start_matches('*').starts_with(char::is_uppercase);
        let tools = names::claude_tools().filter(|tool| self.selects(tool, ""));
        all.iter().all(is_claudes).then(|| tools.collect())
    }

    /// Whether it selects `name`. A list of names may also use Hermes's name for the tool.
    pub fn selects(&self, name: &str, hermes_name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Names(all) => all.iter().filter(|listed| !listed.is_empty()).any(|listed| {
                names::spelled_like(listed, name) == name
                    || names::is_called(hermes_name, listed)
                    || (listed == "Task" && name == "Agent")
            }),
            Self::Simple(patterns) => patterns.iter().any(|pattern| wildcard::fits(pattern, name)),
            Self::Expression { wanted, unwanted } => {
                wanted.0.is_match(name)
                    && !unwanted.as_ref().is_some_and(|not| not.0.is_match(name))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hyphen_in_an_mcp_name_matches_hermes_underscore() {
        let name = "mcp__my_srv__get_issue";
        for text in ["mcp__my-srv__.*", "mcp__my-srv__get-issue", "mcp__[a-z]+-srv__get.*"] {
            assert!(Matcher::try_from(text.to_owned()).unwrap().selects(name, name), "{text}");
        }
        assert!(!Matcher::try_from("mcp__my-other__.*".to_owned()).unwrap().selects(name, name));
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded::cases(200))]

        #[test]
        fn a_simple_expression_selects_what_its_regex_does(
            text in r"\^?(a|b|_|\.\*){0,4}\.\*[ab]?\$?(\|\^?[ab]{0,2}\$?)?",
            name in "[ab_]{0,5}",
        ) {
            let matcher = Matcher::try_from(text.clone()).unwrap();
            assert!(matches!(matcher, Matcher::Simple(_)));
            assert_eq!(matcher.selects(&name, ""), Regex::new(&text).unwrap().is_match(&name));
        }
    }
}
