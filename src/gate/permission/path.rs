//! `Read(pattern)` and `Edit(pattern)`: gitignore patterns, each below the folder that anchors it.
//!
//! | Pattern | Anchor |
//! |---|---|
//! | `//path` | The root of the file system |
//! | `~/path` | The user's home |
//! | `/path` | The project, or the folder of the settings file |
//! | `path`, `./path`, `!path` | The working folder |

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::gate::access::resolved;
use crate::gate::subject::Subject;

const SPECIAL: [char; 5] = ['*', '?', '[', ']', '\\'];

pub struct Anchors {
    root: Option<PathBuf>,
    /// Hermes has no one working folder: the call's, the one that it started in, and the project.
    working: Vec<PathBuf>,
}

impl Anchors {
    pub fn of(subject: &Subject, root: Option<&Path>) -> Self {
        let started_in = subject.request.details.project_dir().or(subject.request.cwd.as_deref());
        let project = root.filter(|root| root.join(".claude").is_dir());
        let working = [subject.cwd.as_deref(), started_in, project].into_iter().flatten();
        Self {
            root: root.or(started_in).map(Path::to_owned),
            working: with_links_followed(working.map(Path::to_owned)),
        }
    }

    /// The folder that a pattern starts from and the rest of it, unless that is the working folder.
    fn split<'a>(&self, pattern: &'a str) -> Option<(PathBuf, &'a str)> {
        let (anchor, rest) = match pattern.split_once('/').unwrap_or((pattern, "")) {
            ("", rest) if rest.starts_with('/') => (Some("/".into()), &rest[1..]),
            ("", rest) => (self.root.clone(), rest),
            ("~", rest) => (std::env::home_dir(), rest),
            _ => return None,
        };
        Some((anchor.unwrap_or_else(|| "/".into()), rest))
    }
}

/// The index of a pattern that covers one of the files, by its name or where its links lead.
pub fn first_covering(patterns: &[&str], anchors: &Anchors, files: &[PathBuf]) -> Option<usize> {
    let files = with_links_followed(files.iter().cloned());
    let mut relative = Vec::new();
    for (index, pattern) in patterns.iter().enumerate() {
        let Some((anchor, rest)) = anchors.split(pattern) else {
            relative.push((index, relative_line(pattern)));
            continue;
        };
        // The folders that the pattern names outright may be links too.
        let rest = whole_folder(rest);
        let plain = rest.find(SPECIAL).map_or(rest.len(), |at| rest[..at].rfind('/').unwrap_or(0));
        let folders = with_links_followed([anchor.join(rest[..plain].trim_start_matches('/'))]);
        let covered = match rest[plain..].trim_start_matches('/') {
            "" => below(&folders, &files).next().is_some(),
            glob => covering(&[(index, format!("/{glob}"))], &folders, &files).is_some(),
        };
        if covered {
            return Some(index);
        }
    }
    covering(&relative, &anchors.working, &files)
}

/// `folder/**` as `folder`. The rule then covers a search of the folder, no `!` reopens a part of
/// it, and a single name matches at any depth: all as in Claude Code.
fn whole_folder(pattern: &str) -> &str {
    pattern.strip_suffix("/**").unwrap_or(pattern)
}

fn relative_line(pattern: &str) -> String {
    let (not, pattern) = pattern.strip_prefix('!').map_or(("", pattern), |rest| ("!", rest));
    let line = whole_folder(pattern.strip_prefix("./").unwrap_or(pattern));
    format!("{not}{}{line}", if line.starts_with('#') { "\\" } else { "" })
}

fn with_links_followed(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(paths);
    paths.dedup();
    let real = paths.iter().map(|path| resolved(path)).filter(|real| !paths.contains(real));
    [paths.clone(), real.collect()].concat()
}

/// Each file that is in one of the folders, with its path from there.
fn below<'a>(
    folders: &'a [PathBuf],
    files: &'a [PathBuf],
) -> impl Iterator<Item = (&'a PathBuf, &'a Path)> {
    let within = |file: &'a PathBuf| {
        folders.iter().filter_map(move |folder| Some((file, file.strip_prefix(folder).ok()?)))
    };
    files.iter().flat_map(within)
}

/// The index of the line that covers a file, if the lines were a .gitignore in each folder.
fn covering(lines: &[(usize, String)], folders: &[PathBuf], files: &[PathBuf]) -> Option<usize> {
    below(folders, files).find_map(|(file, rest)| {
        // Compiling is slow, and most calls touch no file that any line could match.
        let text = rest.to_string_lossy().to_lowercase();
        let possible = Vec::from_iter(lines.iter().filter(|(_, line)| may_match(line, &text)));
        if possible.iter().all(|(_, line)| line.starts_with('!')) {
            return None;
        }
        let compiled = Vec::from_iter(possible.iter().map(|(at, line)| (*at, compile(line))));
        let mut places = rest.ancestors().filter(|place| !place.as_os_str().is_empty());
        places.find_map(|place| {
            let is_folder = place != rest || file.is_dir();
            let matches = compiled.iter().map(|(at, line)| (*at, line.matched(place, is_folder)));
            let (index, last) = matches.rev().find(|(_, found)| !found.is_none())?;
            last.is_ignore().then_some(index)
        })
    })
}

/// Whether a path, in lower case, has all the plain text that the line needs.
fn may_match(line: &str, path: &str) -> bool {
    let line = line.strip_prefix('!').unwrap_or(line).to_lowercase();
    let before_class = line.split(['[', '\\']).next().unwrap_or_default();
    before_class.split(['*', '?', '/']).all(|plain| path.contains(plain.trim_end()))
}

/// A line that is no valid pattern still guards the path that it spells.
fn compile(line: &str) -> Gitignore {
    let build = |line: &str| {
        let mut builder = GitignoreBuilder::new("");
        builder.case_insensitive(true).ok()?.add_line(None, line).ok()?.build().ok()
    };
    // This library reads braces as alternatives, and git does not.
    let line = line.replace('{', "[{]").replace('}', "[}]");
    let spelled = || build(&line.replace('\\', "\\\\").replace('[', "\\["));
    build(&line).or_else(spelled).unwrap_or_else(Gitignore::empty)
}
