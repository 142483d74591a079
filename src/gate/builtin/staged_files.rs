//! `staged-file-enumeration`: advice on files in a commit that the session did not write.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Objection, commits};
use crate::gate::event::subject::Subject;
use crate::gate::session::history::History;
use crate::gate::session::transcript;
use crate::gate::shell::Command;
use crate::sys::process;

const MAX_LISTED: usize = 10;
const GIT_TIMEOUT: Duration = Duration::from_secs(5);

pub fn check(subject: &Subject, history: &History) -> Objection {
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
