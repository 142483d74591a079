//! How Claude Code starts a hook's command.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::Post;
use crate::gate::event::subject::Subject;

const PLUGIN_DATA: &str = "CLAUDE_PLUGIN_DATA";

/// A command that speaks Claude Code's hook protocol.
#[derive(Clone, Debug)]
pub struct Program {
    pub command: String,
    /// With these the command runs directly, and without them through `sh -c`.
    pub args: Option<Vec<String>>,
    /// The folder to run in, in place of the call's.
    pub cwd: Option<PathBuf>,
    /// Where to send the input, if it is an `http` hook.
    pub post: Option<Post>,
    pub env: BTreeMap<String, String>,
    pub timeout: Duration,
    /// True if it needs the transcript, false if it never reads it. Otherwise it gets what there is.
    pub transcript: Option<bool>,
    pub stderr_is_context: bool,
    /// Whether output that is no reply means no opinion, as in Claude Code, rather than a failure.
    pub ignores_text: bool,
    /// Whether it runs after the answer has been given.
    pub in_background: bool,
}

impl Program {
    /// Whether both do the same. Each home has a folder of its own for a plugin's data.
    pub fn repeats(&self, other: &Self) -> bool {
        let is_shared = |(name, _): &(&String, &String)| *name != PLUGIN_DATA;
        (&self.command, &self.args, &self.cwd, &self.post, self.in_background)
            == (&other.command, &other.args, &other.cwd, &other.post, other.in_background)
            && self.env.iter().filter(is_shared).eq(other.env.iter().filter(is_shared))
    }
}

/// The command to start for this subject.
pub fn command(program: &Program, subject: &Subject) -> Command {
    let request = subject.request;
    let project = request.details.project_dir().map(PathBuf::from).or(request.cwd.clone());
    let mut env = program.env.clone();
    env.entry("CLAUDE_PROJECT_DIR".into())
        .or_insert(project.unwrap_or_default().display().to_string());
    let mut command = match &program.args {
        _ if program.post.is_some() => Command::new(&program.command),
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
    let of_call = || subject.cwd.iter().chain(&request.cwd).find(|folder| folder.is_dir());
    if let Some(folder) = program.cwd.as_ref().or_else(of_call) {
        command.current_dir(folder);
    }
    // A plugin may count on this folder. If it cannot be made, the hook will say so.
    if let Some(data) = env.get(PLUGIN_DATA) {
        let _ = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(data);
    }
    for (name, value) in request.details.environment_changes() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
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
    let file = match (filled_in(file, &program.env), &program.cwd) {
        (file, Some(cwd)) if file.starts_with('.') && file.contains('/') => {
            cwd.join(file).display().to_string()
        }
        (file, _) => file,
    };
    let is_plain_path =
        file.starts_with('/') && !file.contains(['$', '*', ';', '|', '&', '<', '>']);
    (is_plain_path && !Path::new(&file).exists()).then_some(file)
}
