//! Which files a call reads or changes, going by its arguments.

pub mod archives;
mod copies;
pub mod find;
mod git;
pub mod harm;
pub mod reads;
pub mod skills;
mod sqlite_shell;
pub mod sweep;
mod tree;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use self::harm::Reach;
use crate::gate::event::subject::Subject;
use crate::gate::shell::{Args, Command};
use crate::hermes::toolmap::{self, names, reach, search};

/// How many files of one glob are looked at.
const MAX_GLOBBED: usize = 1000;
/// Expanding takes time exponential in the number of stars.
const MAX_STARS: usize = 4;
/// How git, make and the package managers are told to work in another folder.
const FOLDER_OPTIONS: &str = "-C --cwd --dir --directory --prefix";

/// The files that the call reads, and the folders that it searches.
pub fn read(subject: &Subject) -> Vec<PathBuf> {
    match subject.call.name.as_str() {
        "Read" => subject.file().into_iter().flat_map(with_lookalikes).collect(),
        "Grep" | "Glob" => {
            let folders = searched(subject);
            let glob = subject.call.input["glob"].as_str().unwrap_or_default();
            let named =
                folders.iter().filter(|_| !glob.is_empty()).flat_map(|it| expanded(it.join(glob)));
            named.chain(folders.clone()).collect()
        }
        "Bash" => {
            let mut files =
                Vec::from_iter(subject.reading().inputs.iter().cloned().flat_map(expanded));
            for command in &subject.reading().commands {
                for path in paths(subject, command, reads::sources(command)) {
                    // `grep word *` and `wc -l *` pass over the folders that `*` finds.
                    let is_read = |file: &PathBuf| {
                        !path.to_string_lossy().contains('*')
                            || reads::takes_folders(command)
                            || !file.is_dir()
                    };
                    files.extend(expanded(path.clone()).into_iter().filter(is_read));
                }
            }
            files
        }
        _ => [skills::files(subject, false), guessed(subject)].concat(),
    }
}

/// The files that the call looks at without showing their content, as `ls` and `stat` do.
pub fn inspected(subject: &Subject) -> Vec<PathBuf> {
    let commands = subject.reading().commands.iter();
    let named = commands.flat_map(|command| paths(subject, command, reads::inspected(command)));
    named.map(|path| toolmap::absolute(&path.to_string_lossy(), None)).collect()
}

/// The files that the call writes, moves or deletes.
pub fn written(subject: &Subject) -> Vec<PathBuf> {
    match subject.call.name.as_str() {
        "Write" | "Edit" => Vec::from_iter(subject.file()),
        "Bash" => changed(subject).flat_map(|(path, _)| expanded(path)).collect(),
        _ if reach::is_guessed_to_change(&subject.hermes_tool) => guessed(subject),
        _ => skills::files(subject, true),
    }
}

/// The folders that the call moves or deletes with all that is in them.
pub fn removed_trees(subject: &Subject) -> Vec<PathBuf> {
    let trees = changed(subject).filter(|(_, reach)| *reach == Reach::Tree);
    trees.flat_map(|(path, _)| expanded(path)).collect()
}

/// Whether the call works in the folder, or reads or changes a file that it names in it.
pub fn acts_in(subject: &Subject, folder: &Path) -> bool {
    let real_folder = resolved(folder);
    let is_inside =
        |place: PathBuf| place.starts_with(folder) || resolved(&place).starts_with(&real_folder);
    let given = ["file_path", "path"].map(|key| subject.call.input[key].as_str());
    let given = given.into_iter().flatten().map(|path| subject.absolute(path));
    let named = [read, written].into_iter().flat_map(|files| files(subject));
    working_folders(subject).into_iter().chain(given).chain(named).any(is_inside)
}

/// The call's folder, and those in which its commands work, after a `cd` or by an option.
pub fn working_folders(subject: &Subject) -> BTreeSet<PathBuf> {
    let mut folders = BTreeSet::from_iter(subject.cwd.clone());
    for command in subject.reading().commands.iter().filter(|command| !command.remote) {
        folders.extend(command.cwd.as_deref().map(Path::to_owned));
        let args = Args::plain(command.words.get(1..).unwrap_or_default(), FOLDER_OPTIONS);
        let named = args.values(FOLDER_OPTIONS).filter_map(|word| command.path(word));
        let named = named.filter(|folder| folder.is_dir());
        folders.extend(named.map(|folder| toolmap::absolute(&folder.to_string_lossy(), None)));
    }
    folders
}

/// The folders that a Grep or Glob call searches.
pub fn searched(subject: &Subject) -> Vec<PathBuf> {
    let whole = PathBuf::from(subject.call.input["path"].as_str().unwrap_or_default());
    match search::parts(&subject.args) {
        parts if parts.len() > 1 && !whole.exists() => {
            parts.iter().map(|part| subject.absolute(part)).collect()
        }
        _ => vec![whole],
    }
}

fn changed<'a>(subject: &'a Subject) -> impl Iterator<Item = (PathBuf, Reach)> + 'a {
    subject.reading().commands.iter().flat_map(|command| {
        let words = changed_by(command).into_iter();
        words.filter_map(|(word, reach)| Some((path(subject, command, &word)?, reach)))
    })
}

fn changed_by(command: &Command) -> Vec<(String, Reach)> {
    [harm::targets(command), harm::touched(command), git::changed(command)].concat()
}

fn guessed(subject: &Subject) -> Vec<PathBuf> {
    let paths = reach::guessed_paths(&subject.hermes_tool, &subject.args);
    paths.iter().map(|path| subject.absolute(path)).collect()
}

fn paths(subject: &Subject, command: &Command, words: Vec<String>) -> Vec<PathBuf> {
    words.iter().filter_map(|word| path(subject, command, word)).collect()
}

/// After a `cd` to an unknown folder, a file that is named outright counts as in the call's own.
/// A folder that `mktemp` has made is surely another.
fn path(subject: &Subject, command: &Command, word: &str) -> Option<PathBuf> {
    let is_plain = Path::new(word).file_name().is_some() && !word.contains(['*', '?', '[']);
    let is_temporary =
        || subject.call.input["command"].as_str().is_some_and(|it| it.contains("mktemp"));
    let may_guess = is_plain && command.cwd.is_none() && !command.remote && !is_temporary();
    let in_own_folder =
        || Command { cwd: subject.cwd.as_deref().map(Into::into), ..Command::default() };
    command.path(word).or_else(|| may_guess.then(in_own_folder)?.path(word))
}

/// The file and, if it does not exist, those that `read_file` would take it for.
fn with_lookalikes(file: PathBuf) -> Vec<PathBuf> {
    let folded = |path: &Path| Some(names::folded(path.file_name()?.to_str()?).into_owned());
    let may_have_one =
        folded(&file).is_some_and(|name| !name.is_ascii() || name.contains([' ', '\'']));
    let folder = file.parent().filter(|_| may_have_one && !file.exists());
    let entries = folder.and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let mut files =
        Vec::from_iter(entries.map(|entry| entry.path()).filter(|it| folded(it) == folded(&file)));
    files.push(file);
    files
}

/// The path without `.` and `..`, and the files that it names now if it is a glob.
fn expanded(path: PathBuf) -> Vec<PathBuf> {
    let text = path.to_string_lossy();
    let clean = toolmap::absolute(&text, None);
    let is_glob = text.contains(['*', '?', '[']) && text.matches('*').count() <= MAX_STARS;
    // `**` stands for what `find` selects, which a sweep looks into.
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
