//! Hermes's tool calls under Claude Code's names and fields.
//!
//! Nothing here looks at the files that a call names. Arguments are read as loosely as Hermes
//! reads them: a number may be a string, a list may be JSON text, and null is absent.

mod fields;
pub mod names;
pub mod reach;
pub mod references;
pub mod search;
#[cfg(test)]
mod tests;
mod v4a;

use std::path::{Component, Path, PathBuf};

use nix::unistd::User;
use serde_json::{Value, json};

use fields::Shape;

/// How much of a delegated goal becomes the task's description.
const DESCRIPTION_CHARS: usize = 80;
const TOOL_CALL: &str = "tool_call";

/// A tool call as a Claude Code hook expects it.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: String,
    pub input: Value,
}

impl Call {
    fn new(name: &str, input: Value) -> Self {
        Self { name: name.to_owned(), input }
    }
}

/// What a call's paths start from.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    pub cwd: Option<&'a Path>,
    /// What `~` stands for, if Hermes gives its tools another home than ours.
    pub user_home: Option<&'a Path>,
}

impl Place<'_> {
    /// `path` with `~` expanded, joined to `cwd`, and without `.` or `..`. Links are not followed.
    pub fn absolute(self, path: &str) -> PathBuf {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        let home = match first.strip_prefix('~') {
            Some("") => self.user_home.map(Path::to_owned).or_else(std::env::home_dir),
            Some(name) => User::from_name(name).ok().flatten().map(|user| user.dir),
            None => None,
        };
        let expanded =
            home.map_or_else(|| path.into(), |home| home.join(rest.trim_start_matches('/')));
        let joined = self.cwd.map_or_else(|| expanded.clone(), |cwd| cwd.join(&expanded));
        if joined.is_relative() {
            return joined;
        }
        let mut clean = PathBuf::new();
        for part in joined.components() {
            match part {
                Component::ParentDir => drop(clean.pop()),
                other => clean.push(other),
            }
        }
        clean
    }
}

/// What `~` stands for under `terminal.home_mode: profile`, if this process has that setting.
pub fn profiles_own_home(hermes_home: &Path) -> Option<PathBuf> {
    let mode = std::env::var("TERMINAL_HOME_MODE").ok()?;
    Some(hermes_home.join("home"))
        .filter(|home| mode.eq_ignore_ascii_case("profile") && home.is_dir())
}

/// [`Place::absolute`] with our own home.
pub fn absolute(path: &str, cwd: Option<&Path>) -> PathBuf {
    Place { cwd, user_home: None }.absolute(path)
}

/// [`translate_at`] with our own home.
pub fn translate(tool: &str, args: &Value, cwd: Option<&Path>) -> Vec<Call> {
    translate_at(tool, args, Place { cwd, user_home: None })
}

/// Translates one Hermes call into one or more Claude calls.
///
/// Paths become absolute. A call with no counterpart passes through unchanged.
pub fn translate_at(tool: &str, args: &Value, place: Place) -> Vec<Call> {
    if let Some((tool, args)) = behind_tool_search(tool, args) {
        return translate_at(&tool, &args, place);
    }
    let calls = match (Shape::of(tool, args), tool) {
        (Some(shape), _) => vec![shape.to_claude(args, place)],
        (None, "patch") => v4a::edits(text(args, "patch"), place),
        (None, "smart_patch_batch") => {
            let edits = list(&args["edits"]);
            edits.iter().map(|edit| fields::SMART_PATCH.to_claude(edit, place)).collect()
        }
        (None, "delegate_task") => tasks(args).iter().map(agent).collect(),
        (None, "clarify") => vec![questions(args)],
        _ => Vec::new(),
    };
    if calls.is_empty() { vec![Call::new(tool, args.clone())] } else { calls }
}

/// The tool and arguments that a `tool_call` stands for, with which a model reaches the tools that
/// Hermes's tool search hides. Hermes runs each item of a batch of connectors as a call of its own.
pub fn behind_tool_search(tool: &str, args: &Value) -> Option<(String, Value)> {
    if tool != TOOL_CALL {
        return None;
    }
    let calls = if args["calls"].is_null() { vec![args.clone()] } else { list(&args["calls"]) };
    let [call] = &calls[..] else { return None };
    let name = text(call, "name").trim();
    let arguments = list(&call["arguments"]).pop().filter(Value::is_object);
    let is_tool = !(name.is_empty() || name == TOOL_CALL || name.starts_with("connectors__"));
    is_tool.then(|| (name.to_owned(), arguments.unwrap_or(json!({}))))
}

/// The arguments with which the terminal runs a command.
pub fn terminal_args(command: &str) -> Value {
    json!({"command": command})
}

/// The command of a terminal call.
pub fn command<'a>(tool: &str, args: &'a Value) -> Option<&'a str> {
    args["command"].as_str().filter(|_| tool == names::TERMINAL)
}

/// The folder that a terminal call names for itself.
pub fn own_folder<'a>(tool: &str, args: &'a Value) -> Option<&'a str> {
    args["workdir"].as_str().filter(|folder| tool == names::TERMINAL && !folder.is_empty())
}

/// The id of call `index` (from 0) of the `count` that one Hermes call became: `ID#1`, `ID#2`, ...
pub fn call_id(id: &str, index: usize, count: usize) -> String {
    if count > 1 { format!("{id}#{}", index + 1) } else { id.to_owned() }
}

/// Carries a hook's `updatedInput` for call `index` back into Hermes's arguments.
///
/// Returns `None` where Hermes's call cannot say the same, as with a V4A patch.
pub fn rewrite(tool: &str, args: &Value, index: usize, input: &Value) -> Option<Value> {
    input.as_object()?;
    if let Some((inner, inner_args)) = behind_tool_search(tool, args) {
        let arguments = rewrite(&inner, &inner_args, index, input)?;
        return Some(json!({"name": inner, "arguments": arguments}));
    }
    if let Some(shape) = Shape::of(tool, args) {
        return shape.to_hermes(args, input);
    }
    let replace_item = |key: &str, change: &dyn Fn(&Value) -> Option<Value>| {
        let mut items = list(&args[key]);
        *items.get_mut(index)? = change(items.get(index)?)?;
        with(args, [(key, Value::Array(items))])
    };
    let delegate = |task: &Value| {
        let prompt = input["prompt"].as_str()?;
        let tail = format!("\n\n{}", text(task, "context"));
        match prompt.strip_suffix(&tail) {
            Some(goal) => with(task, [("goal", goal.into())]),
            None => with(task, [("goal", prompt.into()), ("context", Value::Null)]),
        }
    };
    match tool {
        "smart_patch_batch" => {
            replace_item("edits", &|edit| fields::SMART_PATCH.to_hermes(edit, input))
        }
        "delegate_task" if list(&args["tasks"]).is_empty() => delegate(args),
        "delegate_task" => replace_item("tasks", &delegate),
        "patch" | "clarify" => None,
        _ => Some(input.clone()),
    }
}

fn text<'a>(args: &'a Value, key: &str) -> &'a str {
    args[key].as_str().unwrap_or_default()
}

/// A copy of an object with some keys set, or removed where the value is null.
fn with<'a>(object: &Value, changes: impl IntoIterator<Item = (&'a str, Value)>) -> Option<Value> {
    let mut object = object.as_object()?.clone();
    for (key, value) in changes {
        match value {
            Value::Null => object.shift_remove(key),
            value => object.insert(key.to_owned(), value),
        };
    }
    Some(Value::Object(object))
}

/// The items of a list. The list, or an object in it, may be JSON text; one item may stand alone.
fn list(value: &Value) -> Vec<Value> {
    let decoded = |value: &Value| {
        let parsed = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        parsed
            .filter(|inner| inner.is_array() || inner.is_object())
            .unwrap_or_else(|| value.clone())
    };
    match decoded(value) {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(decoded).collect(),
        item => vec![item],
    }
}

fn tasks(args: &Value) -> Vec<Value> {
    if !matches!(text(args, "action"), "" | "spawn") {
        return Vec::new();
    }
    match list(&args["tasks"]) {
        tasks if tasks.is_empty() && !text(args, "goal").is_empty() => vec![args.clone()],
        tasks => tasks,
    }
}

fn agent(task: &Value) -> Call {
    let goal = text(task, "goal");
    let prompt = match text(task, "context") {
        "" => goal.to_owned(),
        context => format!("{goal}\n\n{context}"),
    };
    let description: String = goal.chars().take(DESCRIPTION_CHARS).collect();
    let input =
        json!({"description": description, "prompt": prompt, "subagent_type": names::AGENT_TYPE});
    Call::new("Agent", input)
}

fn questions(args: &Value) -> Call {
    let question = |asked: &Value| {
        let options: Vec<Value> = list(&asked["choices"])
            .iter()
            .map(|choice| json!({"label": fields::as_text(choice), "description": ""}))
            .collect();
        json!({
            "question": asked.as_str().unwrap_or_else(|| text(asked, "question")),
            "header": "",
            "options": options,
            "multiSelect": fields::as_flag(&asked["multi_select"]).unwrap_or(false),
        })
    };
    let questions: Vec<Value> = match list(&args["questions"]) {
        several if several.is_empty() => vec![question(args)],
        several => several.iter().map(question).collect(),
    };
    Call::new("AskUserQuestion", json!({"questions": questions}))
}
