//! The tools that map field by field, in both directions.

use serde_json::{Map, Value};

use super::{Call, Place, text, with};

#[derive(Clone, Copy, PartialEq)]
enum FieldKind {
    /// Text that Claude's tool always has. Absent means empty.
    Text,
    OptionalText,
    File,
    /// A path that is the current directory when absent.
    Folder,
    Number,
    /// Seconds in Hermes, milliseconds in Claude Code.
    Duration,
    Flag,
    OutputMode,
}
use FieldKind::*;

/// A Claude tool, and its fields as (Hermes's name, Claude's name, kind).
pub struct Shape(&'static str, &'static [(&'static str, &'static str, FieldKind)]);

const PATH: (&str, &str, FieldKind) = ("path", "file_path", File);
const TERMINAL: Shape = Shape(
    "Bash",
    &[
        ("command", "command", Text),
        ("background", "run_in_background", Flag),
        ("timeout", "timeout", Duration),
    ],
);
const WRITE_FILE: Shape = Shape("Write", &[PATH, ("content", "content", Text)]);
const PATCH: Shape = Shape(
    "Edit",
    &[
        PATH,
        ("old_string", "old_string", Text),
        ("new_string", "new_string", Text),
        ("replace_all", "replace_all", Flag),
    ],
);
pub const SMART_PATCH: Shape =
    Shape("Edit", &[PATH, ("find", "old_string", Text), ("replace", "new_string", Text)]);
const READ_FILE: Shape =
    Shape("Read", &[PATH, ("offset", "offset", Number), ("limit", "limit", Number)]);
const READ_RELEVANT: Shape = Shape("Read", &[PATH]);
const GREP: Shape = Shape(
    "Grep",
    &[
        ("pattern", "pattern", Text),
        ("path", "path", Folder),
        ("file_glob", "glob", OptionalText),
        ("output_mode", "output_mode", OutputMode),
        ("context", "-C", Number),
        ("limit", "head_limit", Number),
        ("offset", "offset", Number),
    ],
);
const GLOB: Shape = Shape("Glob", &[("pattern", "pattern", Text), ("path", "path", Folder)]);
const SKILL: Shape = Shape("Skill", &[("name", "skill", Text), ("args", "args", Text)]);

impl Shape {
    pub fn of(tool: &str, args: &Value) -> Option<&'static Self> {
        Some(match tool {
            "terminal" => &TERMINAL,
            "write_file" => &WRITE_FILE,
            "patch" if text(args, "mode") != "patch" => &PATCH,
            "smart_patch" => &SMART_PATCH,
            "read_file" => &READ_FILE,
            "read_relevant" => &READ_RELEVANT,
            "search_files" if matches!(text(args, "target"), "files" | "find") => &GLOB,
            "search_files" => &GREP,
            "skill_view" if text(args, "file_path").is_empty() => &SKILL,
            _ => return None,
        })
    }

    pub fn to_claude(&self, args: &Value, place: Place) -> Call {
        let path = |path: &str| Value::from(place.absolute(path).to_string_lossy());
        let mut input = Map::new();
        for &(hermes, claude, kind) in self.1 {
            let given = &args[hermes];
            let value = match kind {
                Text => as_text(given).into(),
                OptionalText => given.as_str().into(),
                File if given.is_null() => "".into(),
                Folder if given.is_null() => path("."),
                File | Folder => path(&as_text(given)),
                Number => as_number(given).into(),
                Duration => as_number(given).map(|seconds| seconds.saturating_mul(1000)).into(),
                Flag => as_flag(given).into(),
                OutputMode => match given.as_str().unwrap_or("content") {
                    "files_only" => "files_with_matches".into(),
                    mode => mode.into(),
                },
            };
            if value != Value::Null {
                input.insert(claude.to_owned(), value);
            }
        }
        Call::new(self.0, Value::Object(input))
    }

    /// `args` with its mapped fields replaced by those of `input`. The others, such as `workdir`, stay.
    pub fn to_hermes(&self, args: &Value, input: &Value) -> Option<Value> {
        let mut changes = Vec::new();
        for &(hermes, claude, kind) in self.1 {
            let given = &input[claude];
            let value = match kind {
                _ if hermes == "args" => continue,
                Text | File => given.as_str()?.into(),
                Duration => as_number(given).map(|ms| ms.unsigned_abs().div_ceil(1000)).into(),
                OutputMode if given == "files_with_matches" => "files_only".into(),
                _ => given.clone(),
            };
            changes.push((hermes, value));
        }
        with(args, changes)
    }
}

pub fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn as_number(value: &Value) -> Option<i64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    Some(number as i64)
}

pub fn as_flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.trim().to_ascii_lowercase().parse().ok())
}
