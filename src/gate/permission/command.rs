//! `Bash(pattern)`: a wildcard pattern over each command that a script runs.

use crate::gate::subject::Subject;
use crate::gate::wildcard;

/// What the shell reads differently from how it is written.
const EXPANDED: [char; 5] = ['~', '$', '"', '\'', '\\'];
const OPERATORS: [char; 5] = ['|', '&', ';', '<', '>'];

/// Each command of the call as a line: as it names its program, and without the program's folder.
pub fn lines(subject: &Subject) -> Vec<String> {
    let mut lines = Vec::new();
    for command in subject.reading().commands.iter().filter(|command| !command.words.is_empty()) {
        let line = command.words.join(" ");
        let folder = command.words[0].len() - command.program().len();
        lines.extend((folder > 0).then(|| line[folder..].to_owned()));
        lines.push(line);
    }
    lines
}

pub fn covers(pattern: &str, subject: &Subject, lines: &[String]) -> bool {
    if lines.iter().any(|line| fits(pattern, line)) {
        return true;
    }
    // The lines have lost their operators, so a rule such as `curl * | sh` needs the script's text.
    if pattern.contains(OPERATORS) {
        let script = subject.call.input["command"].as_str().unwrap_or_default();
        let parts = script.split(['\n', ';']).flat_map(|part| part.split("&&"));
        return parts.chain([script]).any(|text| fits(pattern, text.trim()));
    }
    // They have also lost their quotes, and `~` is filled in. So the pattern is read the same way.
    let Some((plain, _)) = pattern.split_once(EXPANDED) else { return false };
    let plain = format!("{plain}*");
    lines.iter().any(|line| wildcard::fits(&plain, line)) && {
        let (head, tail) = pattern.strip_suffix(":*").map_or((pattern, ""), |head| (head, " *"));
        let as_run = subject.read_script(head).commands.first().map(|one| one.words.join(" "));
        as_run.is_some_and(|head| lines.iter().any(|line| fits(&format!("{head}{tail}"), line)))
    }
}

/// `*` stands for anything. A final ` *` or `:*` also stands for no arguments, if it is the only `*`.
pub fn fits(pattern: &str, line: &str) -> bool {
    match pattern.strip_suffix(":*").or_else(|| pattern.strip_suffix(" *")) {
        Some(head) if head.contains('*') => wildcard::fits(&format!("{head} *"), line),
        Some(head) => {
            line.strip_prefix(head).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        }
        None => wildcard::fits(pattern, line),
    }
}
