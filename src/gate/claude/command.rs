//! How Claude Code starts a hook's command.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::gate::manifest::Program;
use crate::gate::subject::Subject;

/// The command to start for this subject.
pub fn command(program: &Program, subject: &Subject) -> Command {
    let request = subject.request;
    let project = request.details.project_dir().map(PathBuf::from).or(request.cwd.clone());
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
