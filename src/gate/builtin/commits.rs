//! `staged-file-enumeration` and `commit-decomposition`: advice on what goes into a commit.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Objection;
use crate::gate::daemon::History;
use crate::gate::shell::Command;
use crate::gate::subject::Subject;
use crate::gate::{process, transcript};

const MAX_LISTED: usize = 10;
const GIT_TIMEOUT: Duration = Duration::from_secs(5);
const MANY_BULLETS: usize = 3;
const TYPES: [&str; 11] =
    ["build", "chore", "ci", "docs", "feat", "fix", "perf", "refactor", "revert", "style", "test"];

fn commits(command: &Command) -> bool {
    command.runs("git commit") && !command.args().has("--dry-run")
}

pub fn staged_files(subject: &Subject, history: &History) -> Objection {
    let repository =
        subject.find_command(|command| commits(command).then(|| repository(command)).flatten())?;
    let Some(root) = repository else { return Ok(None) };
    let mut added = added_files(&root)?;
    let Some(Ok(transcript)) = (!added.is_empty()).then(|| history.text()) else { return Ok(None) };
    let uses = transcript::turns(transcript).flat_map(|turn| turn.uses);
    let written: HashSet<PathBuf> = uses
        .filter(|call| matches!(&*call.name, "Write" | "Edit") && call.succeeded == Some(true))
        .filter_map(|call| call.input()["file_path"].as_str().map(PathBuf::from))
        .collect();
    // A path in the transcript is relative if Hermes recorded no folder for the session.
    let is_written = |file: &Path| {
        let mut namesakes = written.iter().filter(|path| path.file_name() == file.file_name());
        namesakes
            .any(|path| file.ends_with(path) || path.canonicalize().is_ok_and(|real| real == file))
    };
    added.retain(|name| !is_written(&root.join(name)));
    if added.is_empty() {
        return Ok(None);
    }
    let mut list = added[..added.len().min(MAX_LISTED)].join("\n");
    if added.len() > MAX_LISTED {
        list += &format!("\n... and {} more", added.len() - MAX_LISTED);
    }
    Ok(Some(format!(
        "This commit adds files that were not written with the file tools in this session, so they may be \
         build output, scratch files or secrets. Check each, and take out any that do not belong with \
         `git rm --cached`:\n{list}"
    )))
}

/// The top of the work tree that a git command acts on.
fn repository(command: &Command) -> Option<PathBuf> {
    let mut folder = command.path(".")?;
    let global = Vec::from_iter(command.words.iter().take_while(|word| *word != "commit"));
    folder.extend(global.windows(2).filter(|pair| pair[0] == "-C").map(|pair| pair[1]));
    folder
        .canonicalize()
        .ok()?
        .ancestors()
        .find(|top| top.join(".git").exists())
        .map(Path::to_owned)
}

fn added_files(root: &Path) -> Result<Vec<String>, String> {
    let mut git = std::process::Command::new("git");
    // A repository's own configuration must not get to run a program through this look at it.
    git.current_dir(root).args([
        "-c",
        "core.fsmonitor=false",
        "--no-optional-locks",
        "diff",
        "--cached",
    ]);
    git.args(["--no-ext-diff", "--no-textconv", "--name-only", "--diff-filter=A", "-z"]);
    let finished =
        process::run(&mut git, b"", GIT_TIMEOUT).map_err(|error| format!("git {error}"))?;
    let names = String::from_utf8_lossy(&finished.stdout);
    Ok(names
        .split_terminator('\0')
        .filter(|_| finished.status.success())
        .map(str::to_owned)
        .collect())
}

pub fn decomposition(subject: &Subject) -> Objection {
    subject.find_command(|command| {
        let args = commits(command).then(|| command.args()).filter(|args| !args.has("--amend"))?;
        let message = Vec::from_iter(args.values("-m --message")).join("\n\n");
        let mut lines = message.trim_start().lines().map(str::trim);
        let title_type = conventional_type(lines.next()?);
        let sign = if lines.clone().filter(|line| bullet(line).is_some()).count() >= MANY_BULLETS {
            "lists three or more changes"
        } else {
            let mut types = lines.filter_map(|line| conventional_type(bullet(line).unwrap_or(line)));
            types.find(|kind| Some(*kind) != title_type).map(|_| "mixes types of change")?
        };
        Some(format!(
            "The commit message {sign}, and a commit that does several things is hard to review and to \
             revert. If the changes can stand alone, split them with `git add -p` into a commit each."
        ))
    })
}

/// The text of a list item.
fn bullet(line: &str) -> Option<&str> {
    let (mark, text) = line.split_once(' ')?;
    let numbered = mark.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u8>().is_ok());
    (numbered || matches!(mark, "-" | "*" | "+" | "\u{2022}")).then_some(text)
}

/// The `fix` of `fix(parser)!: ...`.
fn conventional_type(line: &str) -> Option<&'static str> {
    let head = line.split_once(':')?.0.trim_end_matches('!');
    let name =
        head.strip_suffix(')').and_then(|head| head.split_once('(')).map_or(head, |split| split.0);
    TYPES.into_iter().find(|kind| *kind == name)
}
