//! The files, URLs, commands and skills that Hermes's other tools reach.
//!
//! [`translate`](super::translate) leaves these tools unchanged, because gates that use Hermes's
//! names for them expect Hermes's fields. Each thing that one reaches is shown again as an alias:
//! a call of the Claude tool that would reach it.

use serde_json::{Value, json};

use super::{Call, Place, list, names, text};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Url,
    /// A URL, or else a file that is read.
    Source,
    Written,
    /// Code that drives a browser, in which URLs are looked for.
    BrowserCode,
    /// Text that is typed into a running program, which may be a shell.
    Typed,
    Skill,
    Query,
    /// `translate` or [`skill_files`] deals with it.
    Mapped,
    /// It reaches nothing that a rule could name, or nothing that can be told from the call.
    Opaque,
}
use Role::*;

/// (Tool, its fields, their role). A `.` leads into an object, or into each item of a list.
const FIELDS: &[(&str, &str, Role)] = &[
    ("a2a_call", "agent", Url),
    ("a2a_discover", "url", Url),
    ("browser_cdp", "params.url", Url),
    ("browser_console", "expression", BrowserCode),
    ("browser_exec", "code", BrowserCode),
    ("browser_navigate", "url", Url),
    ("cronjob_manage", "monitor", BrowserCode),
    ("cronjob_manage", "script workdir", Opaque),
    ("cronjob_manage", "skill skills", Skill),
    ("delegate_task", "images tasks.images", Source),
    ("desktop_preview", "url", Source),
    ("desktop_project", "path", Opaque),
    ("execute_code", "code", Opaque),
    ("image_generate", "image_url reference_image_urls", Source),
    ("kanban_attach", "filename", Opaque),
    ("kanban_attach_url", "filename", Opaque),
    ("kanban_attach_url", "url", Url),
    ("kanban_complete", "artifacts", Source),
    ("kanban_create", "skills", Skill),
    ("kanban_create", "workspace_path", Opaque),
    ("kanban_request_review", "artifacts", Source),
    ("patch", "path", Mapped),
    ("process_manage", "data", Typed),
    ("read_file", "path", Mapped),
    ("read_relevant", "path", Mapped),
    ("search_files", "path", Mapped),
    ("skill_manage", "file_path operations.file_path", Mapped),
    ("skill_view", "file_path", Mapped),
    ("smart_patch", "path", Mapped),
    ("smart_patch_batch", "edits.path", Mapped),
    ("terminal", "command workdir", Mapped),
    ("text_to_speech", "output_path", Written),
    ("video_analyze", "video_url", Source),
    ("video_generate", "image_url reference_image_urls", Source),
    ("vision_analyze", "image_url", Source),
    ("web_extract", "urls", Url),
    ("web_search", "query", Query),
    ("write_file", "path", Mapped),
    ("xai_video_edit", "video_url", Source),
    ("xai_video_extend", "video_url", Source),
    ("yb_send_dm", "media_files.path", Source),
];

/// The last words of the names of fields that hold a path, and of those that hold a URL or a command.
const PATH_WORDS: &str =
    "path file filename filepath dir directory folder workdir image artifact attachment";
const OTHER_WORDS: &str = "url uri command cmd script code";
/// Fields that are named like those, and hold none.
const HARMLESS: [&str; 1] = ["group_code"];
/// A tool that we do not know is taken to change its files if its name has one of these words.
const CHANGING_WORDS: &str = "write edit create delete remove move rename update patch append save";
const MAX_PATH_BYTES: usize = 4096;
/// The helpers of `browser_exec` that take a URL, which may lack its scheme.
const OPENERS: [&str; 3] = ["new_tab(", "goto_url(", "http_get("];

fn rows(tool: &str) -> impl Iterator<Item = (&'static str, Role)> {
    let rows = FIELDS.iter().filter(move |row| names::is_called(row.0, tool));
    rows.flat_map(|&(_, fields, role)| fields.split(' ').map(move |field| (field, role)))
}

/// The aliases of a call.
pub fn aliases(tool: &str, args: &Value, place: Place) -> Vec<Call> {
    let file = |name: &str, path: &str, place: Place| {
        Call::new(name, json!({"file_path": place.absolute(path).to_string_lossy()}))
    };
    let fetch = |url: &str| match local_path(url) {
        Some(path) => file("Read", &path, place),
        None => Call::new("WebFetch", json!({"url": url, "prompt": ""})),
    };
    let mut calls = Vec::new();
    for (field, role) in rows(tool).filter(|(_, role)| !matches!(role, Mapped | Opaque)) {
        for given in texts(args, field) {
            let given = given.trim();
            match role {
                Source if given.starts_with("data:") => {}
                Source if !given.contains("://") && !may_be_path(given) => {}
                Source if !given.contains("://") => {
                    // Some of these tools expand `~` as the file tools do, and some as we do.
                    calls.push(file("Read", given, place));
                    calls.push(file("Read", given, Place { user_home: None, ..place }));
                }
                Url | Source => calls.push(fetch(given)),
                Written if !given.is_empty() => calls.push(file("Write", given, place)),
                BrowserCode => calls.extend(urls_in(given).map(fetch)),
                Typed => calls.push(Call::new("Bash", json!({"command": given}))),
                Skill => calls.push(skill(given)),
                Query => calls.push(Call::new("WebSearch", json!({"query": given}))),
                Written | Mapped | Opaque => {}
            }
        }
    }
    match tool {
        // Code can put a URL together, so it is a fetch even if it shows none.
        "browser_exec" if calls.iter().all(|call| call.name != "WebFetch") => calls.push(fetch("")),
        "skill_view" if !text(args, "file_path").is_empty() => {
            calls.push(skill(text(args, "name")))
        }
        _ => {}
    }
    calls.dedup();
    calls
}

/// Whether an alias lacks what a Claude Code hook would expect of that tool, so that only rules see it.
pub fn is_for_rules_only(alias: &Call) -> bool {
    matches!(alias.name.as_str(), "Bash" | "Write") || alias.input["url"] == ""
}

/// Such a field may also hold the content itself.
fn may_be_path(text: &str) -> bool {
    (1..=MAX_PATH_BYTES).contains(&text.len())
}

fn skill(name: &str) -> Call {
    Call::new("Skill", json!({"skill": name, "args": ""}))
}

/// The texts in a field. An item of a list of URLs may be an object.
fn texts(args: &Value, field: &str) -> Vec<String> {
    match field.split_once('.') {
        Some((outer, inner)) => {
            list(&args[outer]).iter().flat_map(|item| texts(item, inner)).collect()
        }
        None => {
            let text = |item: &Value| {
                [item, &item["url"], &item["href"]]
                    .iter()
                    .find_map(|it| it.as_str())
                    .map(String::from)
            };
            list(&args[field]).iter().filter_map(text).collect()
        }
    }
}

fn urls_in(code: &str) -> impl Iterator<Item = &str> {
    let ends = |c: char| c.is_whitespace() || "'\"`\\()<>".contains(c);
    let opened = OPENERS.iter().flat_map(move |opener| code.split(opener).skip(1));
    let opened = opened
        .filter_map(move |rest| rest.trim_start().strip_prefix(['"', '\''])?.split(ends).next());
    let whole = code.split(ends).filter(|word| word.contains("://"));
    let whole = whole.map(|word| {
        let scheme = word.split("://").next().unwrap_or_default();
        &word[scheme.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len()..]
    });
    whole.chain(opened.filter(|url| url.contains('.') && !url.contains("://")))
}

/// The path in a `file:` URL.
fn local_path(url: &str) -> Option<String> {
    let rest = url.get(5..).filter(|_| url.as_bytes()[..5].eq_ignore_ascii_case(b"file:"))?;
    let rest = rest.strip_prefix("//localhost").or(rest.strip_prefix("//")).unwrap_or(rest);
    let mut pieces = rest.split(['?', '#']).next()?.split('%');
    let mut bytes = Vec::from(pieces.next()?);
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece[2..].bytes())),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// A file of a skill that a call reads or changes.
pub struct SkillFile {
    pub skill: String,
    /// From the skill's folder.
    pub file: String,
    /// The folder for a skill that is new.
    pub category: String,
    pub is_changed: bool,
}

pub fn skill_files(tool: &str, args: &Value) -> Vec<SkillFile> {
    let of = |step: &Value| SkillFile {
        skill: text(step, "name").to_owned(),
        file: Some(text(step, "file_path"))
            .filter(|it| !it.is_empty())
            .unwrap_or("SKILL.md")
            .to_owned(),
        category: text(step, "category").to_owned(),
        is_changed: tool == "skill_manage",
    };
    match tool {
        "skill_view" => vec![of(args)],
        "skill_manage" => list(&args["operations"]).iter().chain([args]).map(of).collect(),
        _ => Vec::new(),
    }
}

fn is_named_like(field: &str, words: &str) -> bool {
    let last = field.rsplit(['.', '_']).next().unwrap_or_default().to_lowercase();
    let is_last = |word| word == last || Some(word) == last.strip_suffix('s');
    words.split(' ').any(is_last) && !HARMLESS.contains(&field)
}

/// Whether a tool's field is named like a path, a URL or a command, and the map does not know it.
pub fn is_unknown(tool: &str, field: &str) -> bool {
    (is_named_like(field, PATH_WORDS) || is_named_like(field, OTHER_WORDS))
        && rows(tool).all(|(known, _)| known != field)
}

/// What a tool that the map does not know, such as an MCP server's, gives in fields named like paths.
pub fn guessed_paths(tool: &str, args: &Value) -> Vec<String> {
    let fields = args.as_object().into_iter().flat_map(|args| args.keys());
    let fields = fields.filter(|field| is_named_like(field, PATH_WORDS) && is_unknown(tool, field));
    fields.flat_map(|field| texts(args, field)).filter(|path| may_be_path(path)).collect()
}

/// Whether such a tool's name says that it changes files.
pub fn is_guessed_to_change(tool: &str) -> bool {
    tool.split('_').any(|word| CHANGING_WORDS.split(' ').any(|changing| changing == word))
}
