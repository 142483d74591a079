//! The pack `careful`: commands that cannot be undone.

use std::path::PathBuf;

use super::Objection;
use crate::gate::access::harm::{self, Reach};
use crate::gate::access::resolved;
use crate::gate::event::subject::Subject;
use crate::gate::shell::{Command, UNKNOWN};

/// `discard-work`: commands that drop changes of which git keeps no copy.
pub fn discard_work(subject: &Subject) -> Objection {
    let found = subject.find_command(|command| discards(command).then_some(()))?;
    Ok(found.map(|()| {
        "This discards work of which git keeps no copy, so it cannot bring it back. Without approval, \
         leave it, or put it aside with `git stash`."
            .to_owned()
    }))
}

fn discards(command: &Command) -> bool {
    if command.program() != "git" {
        return deleted_trees(command).iter().any(|word| is_repository(word));
    }
    let args = command.args();
    let is_path = |word: &str| {
        let folder = args.values("-C").fold(PathBuf::new(), |all, next| all.join(next));
        let path = command.path(&folder.join(word).to_string_lossy());
        word == "."
            || word.starts_with(':')
            || word.contains('*')
            || path.is_some_and(|path| path.exists())
    };
    let runs = |verb: &str| command.runs(&format!("git {verb}"));
    let names_paths = || {
        command.words.iter().rev().skip(1).any(|word| word == "--")
            || (!args.has("-b -B --orphan") && args.operands().skip(1).any(is_path))
    };
    (runs("reset") && args.has("--hard"))
        || (runs("checkout") && (args.has("-f --force") || names_paths()))
        || (runs("checkout-index") && args.has("-f --force") && !args.has("--prefix --temp"))
        || (runs("read-tree") && args.has("-u") && args.has("--reset") && !args.has("-n --dry-run"))
        || ((runs("submodule deinit") || runs("submodule update")) && args.has("-f --force"))
        || (runs("restore") && (args.has("-W --worktree") || !args.has("-S --staged")))
        || (runs("switch") && args.has("-f --force --discard-changes"))
        || (runs("clean") && !args.has("-n --dry-run"))
        || (runs("stash drop") || runs("stash clear"))
        || ((runs("worktree remove") || runs("rm"))
            && args.has("-f --force")
            && !args.has("--cached"))
}

/// Whether deleting this tree takes a repository's commits, stashes or branches with it.
fn is_repository(word: &str) -> bool {
    let mut names = word.rsplit('/').filter(|name| !matches!(*name, "" | "." | "*" | "**"));
    match (names.next(), names.next()) {
        (Some("objects" | "refs" | "logs"), Some(".git")) => true,
        (last, _) => matches!(last, Some(".git" | ".git*" | ".*" | ".[!.]*" | ".[^.]*" | ".??*")),
    }
}

/// `force-push`: pushes that can take commits off a remote.
pub fn force_push(subject: &Subject) -> Objection {
    let forces = |command: &Command| {
        command.runs("git push") && {
            let args = command.args();
            let forced = args.has("-f --force --force-with-lease --mirror -d --delete --prune")
                || args
                    .operands()
                    .any(|refspec| refspec.len() > 1 && refspec.starts_with(['+', ':']));
            forced && !args.has("-n --dry-run")
        }
    };
    Ok(subject.find_command(|command| forces(command).then_some(()))?.map(|()| {
        "This rewrites or deletes a branch on the remote, and can erase other people's commits. \
         Without approval, push to a new branch."
            .to_owned()
    }))
}

/// `delete-outside`: a recursive delete of anything but what is inside the working folder.
pub fn delete_outside(subject: &Subject) -> Objection {
    let request = subject.request;
    let working = request.details.project_dir().or(request.cwd.as_deref());
    let is_inside = |path: PathBuf| {
        // Everything is inside the user's home, so that is no working folder.
        let user_home = std::env::home_dir().map(|home| resolved(&home)).unwrap_or_default();
        let working = working.map(resolved).filter(|folder| !user_home.starts_with(folder));
        // `rm` removes a link and not what it points to, unless a slash follows it.
        let real = match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) if !path.to_string_lossy().ends_with('/') => {
                resolved(folder).join(name)
            }
            _ => resolved(&path),
        };
        working.is_some_and(|folder| real.starts_with(&folder) && real != folder)
    };
    let found = subject.find_command(|command| {
        deleted_trees(command).into_iter().find(|word| !command.path(word).is_some_and(is_inside))
    })?;
    Ok(found.map(|word| {
        format!(
            "This deletes a whole tree that is not known to be inside the working folder, and \
             nothing can bring it back.\nThe tree is: {}",
            word.replace(UNKNOWN, "(known only when it runs)")
        )
    }))
}

fn deleted_trees(command: &Command) -> Vec<String> {
    let is_tree = |(word, reach): &(String, Reach)| match command.program() {
        "find" => true,
        // `find -exec rm` gives a pattern for all that is below a folder.
        "rm" => *reach == Reach::Tree || word.contains("**"),
        _ => *reach == Reach::Tree,
    };
    match command.program() {
        "rm" | "find" | "rsync" => {
            harm::targets(command).into_iter().filter(is_tree).map(|(word, _)| word).collect()
        }
        _ => Vec::new(),
    }
}
