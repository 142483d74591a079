//! What tools are called in Hermes and in Claude Code.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// The tool that runs shell commands.
pub const TERMINAL: &str = "terminal";
/// The one type of subagent that Hermes has, under Claude Code's name.
pub const AGENT_TYPE: &str = "general-purpose";

/// Claude Code's tools that Hermes has, each with the fields that a translated call can have.
const CLAUDE_TOOLS: [(&str, &str); 11] = [
    ("Bash", "command run_in_background timeout"),
    ("Write", "file_path content"),
    ("Edit", "file_path old_string new_string replace_all"),
    ("Read", "file_path offset limit"),
    ("Grep", "pattern path glob output_mode head_limit offset"),
    ("Glob", "pattern path"),
    ("Agent", "description prompt subagent_type"),
    ("Skill", "skill args"),
    ("AskUserQuestion", "questions"),
    ("WebFetch", "url prompt"),
    ("WebSearch", "query"),
];

/// Tools that Hermes has renamed, as (now, before).
const RENAMED: [(&str, &str); 3] =
    [("process_manage", "process"), ("cronjob_manage", "cronjob"), ("todo_list", "todo")];

/// Hermes cuts an MCP tool's name to this length, and ends it with a hash.
const MAX_MCP_NAME: usize = 64;
const MCP_HASH_SUFFIX: usize = 9;

/// Files that Hermes's `read_file` refuses wherever they are.
const UNREADABLE: &str =
    ".env .env.local .env.development .env.production .env.test .env.staging .envrc";
/// Where a Hermes home keeps credentials. `read_file` refuses these too.
pub const CREDENTIALS_IN_HOME: [&str; 4] =
    [".env", "auth.json", ".anthropic_oauth.json", "mcp-tokens"];

pub fn claude_tools() -> impl Iterator<Item = &'static str> {
    CLAUDE_TOOLS.iter().map(|(tool, _)| *tool)
}

/// Whether a call that is translated to this Claude tool can have the field.
pub fn has_field(claude_tool: &str, field: &str) -> bool {
    let fields = CLAUDE_TOOLS.iter().find(|(tool, _)| *tool == claude_tool);
    fields.is_some_and(|(_, fields)| fields.split(' ').any(|name| name == field))
}

/// Whether `name` is what this or an earlier Hermes calls the tool.
pub fn is_called(hermes_tool: &str, name: &str) -> bool {
    hermes_tool == name || RENAMED.contains(&(hermes_tool, name))
}

/// Claude Code's name for an MCP tool, or a pattern of such names, as the Hermes that has `tool`
/// would spell it. Any other name stays as it is.
pub fn spelled_like(name: &str, tool: &str) -> String {
    if !name.starts_with("mcp__") {
        return name.to_owned();
    }
    let name = name.replace('-', "_");
    let kept = MAX_MCP_NAME - MCP_HASH_SUFFIX;
    if !tool.starts_with("mcp__") {
        // An older Hermes joins the parts with one underscore.
        name.replace("__", "_")
    } else if name.len() > MAX_MCP_NAME && tool.get(..kept).is_some_and(|t| name.starts_with(t)) {
        tool.to_owned()
    } else {
        name
    }
}

/// A name in the form in which `read_file` compares it, when no file has it exactly.
pub fn folded(name: &str) -> Cow<'_, str> {
    let plain = |c| match c {
        '\u{202f}' | '\u{a0}' => ' ',
        '\u{2018}' | '\u{2019}' => '\'',
        c => c,
    };
    if name.is_ascii() { name.into() } else { name.nfc().map(plain).collect() }
}

pub fn read_file_refuses(file_name: &str) -> bool {
    UNREADABLE.split(' ').any(|name| name.eq_ignore_ascii_case(file_name))
}
