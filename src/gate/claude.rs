//! Claude Code's hook protocol: how a command is started, and what its reply means.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;

use super::manifest::Program;
use super::payload::Event;
use super::process::Finished;
use super::subject::Subject;
use super::verdict::{Effect, Opinion};

/// Claude Code's cap on each text of a reply.
const MAX_CHARS: usize = 10_000;
/// How much of a failed hook's stderr is quoted.
const STDERR_CHARS: usize = 300;

/// The command to start for this subject.
pub fn command(program: &Program, subject: &Subject) -> Command {
    let request = subject.request;
    let project = request.extra["project_dir"].as_str().map(PathBuf::from).or(request.cwd.clone());
    let mut env = program.env.clone();
    env.entry("CLAUDE_PROJECT_DIR".into())
        .or_insert(project.unwrap_or_default().display().to_string());
    let mut command = match &program.args {
        Some(args) => {
            let mut command = Command::new(filled_in(&program.command, &env));
            command.args(args.iter().map(|arg| filled_in(arg, &env)));
            command
        }
        None => {
            let mut command = Command::new("/bin/sh");
            command.arg("-c").arg(quoted_references(&program.command));
            command
        }
    };
    // With a remote terminal the folder need not exist here.
    if let Some(folder) = subject.cwd.iter().chain(&request.cwd).find(|folder| folder.is_dir()) {
        command.current_dir(folder);
    }
    // A plugin may count on this folder. If it cannot be made, the hook will say so.
    if let Some(data) = env.get("CLAUDE_PLUGIN_DATA") {
        let _ = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(data);
    }
    command.envs(env);
    command
}

fn filled_in(text: &str, env: &BTreeMap<String, String>) -> String {
    env.iter()
        .fold(text.to_owned(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
}

/// Claude Code pastes `${CLAUDE_...}` into the command, even between single quotes. To have the
/// same effect without reading a path as shell, each becomes a properly quoted reference.
fn quoted_references(mut rest: &str) -> String {
    let (mut script, mut quote) = (String::new(), None);
    while let Some(c) = rest.chars().next() {
        let reference = rest.starts_with("${CLAUDE_").then(|| rest.find('}')).flatten();
        let length = match (c, reference) {
            (_, Some(end)) => end + 1,
            ('\\', _) if quote != Some('\'') => rest.chars().take(2).map(char::len_utf8).sum(),
            _ => c.len_utf8(),
        };
        let (piece, after) = rest.split_at(length);
        match (reference, quote) {
            (Some(_), None) => script.extend(["\"", piece, "\""]),
            (Some(_), Some('\'')) => script.extend(["'\"", piece, "\"'"]),
            _ => script.push_str(piece),
        }
        match quote {
            None if c == '"' || c == '\'' => quote = Some(c),
            Some(open) if open == c => quote = None,
            _ => {}
        }
        rest = after;
    }
    script
}

/// The absolute path of the command's program or script, if no such file exists.
pub fn missing_program(program: &Program) -> Option<String> {
    let words = match &program.args {
        Some(args) => [std::slice::from_ref(&program.command), args].concat(),
        None => shlex::split(&program.command)?,
    };
    let interpreters = ["sh", "bash", "python", "python3", "node"];
    let file = words.iter().find(|word| !interpreters.contains(&word.as_str()))?;
    let file = filled_in(file, &program.env);
    let is_plain_path =
        file.starts_with('/') && !file.contains(['$', '*', ';', '|', '&', '<', '>']);
    (is_plain_path && !Path::new(&file).exists()).then_some(file)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reply {
    r#continue: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<String>,
    reason: Option<String>,
    hook_specific_output: Option<Specific>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Specific {
    permission_decision: Option<String>,
    permission_decision_reason: Option<String>,
    additional_context: Option<String>,
    updated_input: Option<serde_json::Map<String, Value>>,
    updated_tool_output: Option<Value>,
}

/// What a finished hook meant. An error is a crash, or output that means nothing.
pub fn interpret(event: Event, program: &Program, finished: &Finished) -> Result<Opinion, String> {
    let stderr = clean(&String::from_utf8_lossy(&finished.stderr));
    let stdout = String::from_utf8_lossy(&finished.stdout);
    let stdout = stdout.trim_start_matches('\u{feff}').trim();
    let mut opinion = match stdout {
        "" => Ok(Opinion::default()),
        _ if finished.overflowed => Err("printed more than the cap on output".to_owned()),
        _ if stdout.starts_with('{') => super::json::from_python(stdout.as_bytes())
            .and_then(serde_json::from_value)
            .map_err(|error| format!("printed an invalid reply: {error}"))
            .and_then(|reply| opinion_in(event, reply)),
        _ if matches!(event, Event::UserPromptSubmit | Event::SessionStart)
            && finished.status.success()
            && !stdout.contains(['\0', '\u{fffd}']) =>
        {
            Ok(Opinion { said: vec![(Effect::Advise, clean(stdout))], ..Opinion::default() })
        }
        _ => Err("printed text that is not a JSON reply".to_owned()),
    };
    match finished.status.code() {
        Some(0) => {
            if let (Ok(opinion), true) =
                (&mut opinion, program.stderr_is_context && !stderr.is_empty())
            {
                opinion.said.push((Effect::Advise, stderr));
            }
            opinion
        }
        Some(2) => {
            let mut opinion = opinion.unwrap_or_default();
            opinion.said.retain(|(effect, reason)| *effect != Effect::Deny || !reason.is_empty());
            if opinion.said.iter().all(|(effect, _)| *effect != Effect::Deny) {
                let blocks = event != Event::SessionStart;
                opinion.said.push((if blocks { Effect::Deny } else { Effect::Note }, stderr));
            }
            Ok(opinion)
        }
        _ => opinion.ok().filter(|opinion| *opinion != Opinion::default()).ok_or_else(|| {
            let last_words = stderr.lines().last().unwrap_or("nothing on stderr");
            let last_words: String = last_words.chars().take(STDERR_CHARS).collect();
            format!("crashed with {}: {last_words}", finished.status)
        }),
    }
}

fn opinion_in(event: Event, reply: Reply) -> Result<Opinion, String> {
    let specific = reply.hook_specific_output.unwrap_or_default();
    let halts = reply.r#continue == Some(false);
    let permission = specific.permission_decision.filter(|_| event == Event::PreToolUse);
    let mut said = Vec::new();
    for (word, reason) in
        [(permission, specific.permission_decision_reason), (reply.decision, reply.reason)]
    {
        match word.as_deref() {
            None | Some("allow" | "approve") => {}
            Some("deny" | "block") => said.push((Effect::Deny, reason)),
            // Nothing in Hermes can resume a deferred call, so a person decides now.
            Some("ask" | "defer") if event == Event::PreToolUse => said.push((Effect::Ask, reason)),
            Some(_) => return Err("printed a decision that Claude Code does not have".to_owned()),
        }
    }
    if halts && event == Event::Stop {
        said.push((Effect::Note, reply.stop_reason));
    } else if halts {
        let reason = reply.stop_reason.unwrap_or_default();
        said.push((Effect::Deny, Some(format!("Stop working and tell the user. {reason}"))));
    }
    let texts =
        [(Effect::Advise, specific.additional_context), (Effect::Note, reply.system_message)];
    said.extend(
        texts.into_iter().filter(|(_, text)| text.as_ref().is_some_and(|t| !t.trim().is_empty())),
    );
    let rewrite = match event {
        Event::PreToolUse => specific.updated_input.map(Value::Object),
        Event::PostToolUse => specific.updated_tool_output,
        _ => None,
    };
    let said = said.into_iter().map(|(effect, text)| (effect, clean(&text.unwrap_or_default())));
    Ok(Opinion { said: said.collect(), rewrite, halts })
}

/// Text without terminal colours or control characters, within the cap.
fn clean(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let first = pieces.next().unwrap_or_default();
    let rest =
        pieces.map(|piece| piece.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |p| p.1));
    let chars = std::iter::once(first).chain(rest).flat_map(str::chars);
    let kept = chars.filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).take(MAX_CHARS);
    kept.collect::<String>().trim().to_owned()
}
