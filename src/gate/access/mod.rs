//! Which files a call reads or changes, going by its arguments.

pub mod archives;
pub mod harm;
pub mod reads;
mod sqlite_shell;

use std::path::{Path, PathBuf};

use super::shell::Command;
use super::subject::Subject;
use crate::hermes::toolmap;

/// How many files of one glob are looked at.
const MAX_GLOBBED: usize = 1000;
/// Expanding takes time exponential in the number of stars.
const MAX_STARS: usize = 4;

/// The files that the call reads, and the folders that it searches.
pub fn read(subject: &Subject) -> Vec<PathBuf> {
    let input = &subject.call.input;
    match subject.call.name.as_str() {
        "Read" => Vec::from_iter(subject.file()),
        "Grep" | "Glob" => {
            let folder = PathBuf::from(input["path"].as_str().unwrap_or_default());
            let named = input["glob"].as_str().map(|glob| expanded(folder.join(glob)));
            named.into_iter().flatten().chain([folder]).collect()
        }
        "Bash" => {
            let redirected = subject.reading().inputs.iter().cloned().flat_map(expanded);
            in_commands(subject, reads::sources).chain(redirected).collect()
        }
        _ => Vec::new(),
    }
}

/// The files that the call writes, moves or deletes.
pub fn written(subject: &Subject) -> Vec<PathBuf> {
    let targets = |command: &Command| harm::targets(command).into_iter().map(|t| t.0).collect();
    match subject.call.name.as_str() {
        "Write" | "Edit" => Vec::from_iter(subject.file()),
        "Bash" => in_commands(subject, targets).collect(),
        _ => Vec::new(),
    }
}

fn in_commands<'a>(
    subject: &'a Subject,
    words: impl Fn(&Command) -> Vec<String> + 'a,
) -> impl Iterator<Item = PathBuf> + 'a {
    let paths = move |command: &'a Command| {
        words(command).into_iter().filter_map(|word| command.path(&word)).flat_map(expanded)
    };
    subject.reading().commands.iter().flat_map(paths)
}

/// The path without `.` and `..`, and the files that it names now if it is a glob.
fn expanded(path: PathBuf) -> Vec<PathBuf> {
    let text = path.to_string_lossy();
    let clean = toolmap::absolute(&text, None);
    let is_glob = text.contains(['*', '?', '[']) && text.matches('*').count() <= MAX_STARS;
    // `**` stands for what `find` selects. Searching a whole tree would hold up the call.
    let found =
        (is_glob && !text.contains("**")).then(|| glob::glob(&clean.to_string_lossy()).ok());
    let shows_hidden = clean.file_name().is_some_and(|name| name.as_encoded_bytes()[0] == b'.');
    let is_shown = |file: &PathBuf| {
        shows_hidden || file.file_name().is_none_or(|name| name.as_encoded_bytes()[0] != b'.')
    };
    let found = found.flatten().into_iter().flatten().flatten().take(MAX_GLOBBED).filter(is_shown);
    let mut paths = Vec::from_iter(found);
    // After a link, `..` leads somewhere else than the text suggests.
    paths.extend(text.contains("..").then(|| resolved(&path)));
    paths.push(clean);
    paths
}

/// The path with the links in its existing part followed.
pub fn resolved(path: &Path) -> PathBuf {
    let real = |part: &Path| {
        // A link to a file that is not there yet still says where a write would land.
        let dangling = || Some(part.parent()?.canonicalize().ok()?.join(part.read_link().ok()?));
        let real = part.canonicalize().ok().or_else(dangling)?;
        Some(toolmap::absolute(&real.join(path.strip_prefix(part).ok()?).to_string_lossy(), None))
    };
    path.ancestors().find_map(real).unwrap_or_else(|| path.to_owned())
}
