//! The `[repair]` table: which tool names Hermes may not repair by guessing.

use glob::{MatchOptions, Pattern};
use serde::Deserialize;

/// MCP tools: `mcp__server__tool`, or `mcp_server_tool` before Hermes 0.18.1.
const EXCLUDED_BY_DEFAULT: [&str; 2] = ["mcp__*", "mcp_*"];

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Repair {
    exclude: Vec<NamePattern>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct NamePattern(Pattern);

impl TryFrom<String> for NamePattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Pattern::new(&text).map(Self).map_err(|error| {
            format!("{text:?} is not a name pattern such as \"mcp__*\": {}", error.msg)
        })
    }
}

impl Default for Repair {
    fn default() -> Self {
        let pattern = |text| NamePattern(Pattern::new(text).expect("the defaults are valid"));
        Self { exclude: EXCLUDED_BY_DEFAULT.map(pattern).into() }
    }
}

impl Repair {
    /// The pattern that excludes `name` from fuzzy repair, which ignores case as Hermes does.
    pub fn exclusion(&self, name: &str) -> Option<&str> {
        let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        let mut patterns = self.exclude.iter().map(|pattern| &pattern.0);
        patterns.find(|pattern| pattern.matches_with(name, options)).map(Pattern::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mcp_tools_of_every_hermes_are_excluded_by_default() {
        let repair: Repair = toml::from_str("").unwrap();
        assert_eq!(repair.exclusion("mcp__github__get_issue"), Some("mcp__*"));
        assert_eq!(repair.exclusion("MCP__GitHub__get/issue"), Some("mcp__*"));
        assert_eq!(repair.exclusion("mcp_github_get_issue"), Some("mcp_*"));
        assert_eq!(repair.exclusion("terminal"), None);
    }

    #[test]
    fn a_list_replaces_the_default() {
        let repair: Repair = toml::from_str(r#"exclude = ["browser_*", "p?tch"]"#).unwrap();
        assert_eq!(repair.exclusion("browser_clik"), Some("browser_*"));
        assert_eq!(repair.exclusion("patch"), Some("p?tch"));
        assert_eq!(repair.exclusion("smart_patch"), None);
        assert_eq!(repair.exclusion("mcp__github__get_issue"), None);
    }

    #[test]
    fn a_broken_pattern_is_named() {
        let error = toml::from_str::<Repair>(r#"exclude = ["mcp__["]"#).unwrap_err();
        assert!(error.message().contains(r#""mcp__[" is not a name pattern"#), "{error}");
    }
}
