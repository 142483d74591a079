//! `Read(pattern)` and `Edit(pattern)`: gitignore patterns, each below the folder that anchors it.
//!
//! | Pattern | Anchor |
//! |---|---|
//! | `//path` | The root of the file system |
//! | `~/path` | The user's home |
//! | `/path` | The project, or the folder of the settings file |
//! | `path`, `./path`, `!path` | The working folder |

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::gate::access::sweep::Folders;
use crate::gate::access::{resolved, working_folders};
use crate::gate::event::subject::Subject;
use crate::hermes::toolmap::names::folded;

const SPECIAL: [char; 5] = ['*', '?', '[', ']', '\\'];

/// The patterns of one list, made ready for one call. Each is known by its index.
#[derive(Clone)]
pub struct Patterns(Vec<Group>);

/// Patterns that act as a .gitignore in each of some folders.
#[derive(Clone)]
struct Group {
    folders: Vec<PathBuf>,
    lines: Vec<Line>,
}

#[derive(Clone)]
struct Line {
    index: usize,
    /// Empty if it covers the folder itself.
    text: String,
    /// The plain text, in lower case, that a path must have to match. Compiling is slow, and most
    /// calls touch no file that any line could match.
    needs: Vec<String>,
    compiled: OnceCell<Gitignore>,
}

impl Patterns {
    /// `root` is where `/path` starts. By default it is the folder that Hermes started in.
    pub fn new<'p>(
        patterns: impl Iterator<Item = &'p str>,
        subject: &Subject,
        root: Option<&Path>,
    ) -> Self {
        let started_in = subject.request.details.project_dir().or(subject.request.cwd.as_deref());
        let (mut groups, mut relative) = (Vec::new(), Vec::new());
        for (index, pattern) in patterns.enumerate() {
            let (anchors, rest) = match pattern.split_once('/').unwrap_or((pattern, "")) {
                ("", rest) if rest.starts_with('/') => (vec!["/".into()], &rest[1..]),
                ("", rest) => (vec![root.or(started_in).unwrap_or(Path::new("/")).into()], rest),
                ("~", rest) => {
                    (std::env::home_dir().into_iter().chain(subject.user_home()).collect(), rest)
                }
                _ => {
                    relative.push(Line::new(index, &relative_line(pattern)));
                    continue;
                }
            };
            // The folders that the pattern names outright may be links too.
            let rest = whole_folder(rest);
            let plain =
                rest.find(SPECIAL).map_or(rest.len(), |at| rest[..at].rfind('/').unwrap_or(0));
            let named = anchors
                .iter()
                .map(|anchor: &PathBuf| anchor.join(rest[..plain].trim_start_matches('/')));
            let line = match rest[plain..].trim_start_matches('/') {
                "" => Line::new(index, ""),
                glob => Line::new(index, &format!("/{glob}")),
            };
            groups.push(Group { folders: with_links_followed(named), lines: vec![line] });
        }
        if !relative.is_empty() {
            // Hermes has no one working folder: the call's own, the one that it started in, and the project.
            let project = root.filter(|root| root.join(".claude").is_dir());
            let mut working = working_folders(subject);
            working.extend([started_in, project].into_iter().flatten().map(Path::to_owned));
            groups.push(Group { folders: with_links_followed(working), lines: relative });
        }
        for folder in groups.iter_mut().flat_map(|group| &mut group.folders) {
            *folder = folded(&folder.to_string_lossy()).as_ref().into();
        }
        Self(groups)
    }

    /// A pattern that covers one of the files, by its name or where its links lead.
    pub fn first_covering(&self, files: Vec<PathBuf>) -> Option<usize> {
        with_links_followed(files).iter().find_map(|file| Some(self.covering(file)?.0))
    }

    /// A pattern that covers the file by its name, and the topmost place above it that this covers.
    pub fn covering<'f>(&self, file: &'f Path) -> Option<(usize, &'f Path)> {
        let name = file.to_string_lossy();
        let name = folded(&name);
        self.0.iter().find_map(|group| {
            let mut rests = group
                .folders
                .iter()
                .filter_map(|folder| Path::new(&*name).strip_prefix(folder).ok());
            let (index, levels) = rests.find_map(|rest| group.covering(file, rest))?;
            Some((index, file.ancestors().nth(levels)?))
        })
    }

    /// The folders outside which nothing is covered.
    pub fn anchors(&self) -> Folders {
        Folders(self.0.iter().flat_map(|group| group.folders.clone()).collect())
    }

    /// A pattern that spells out the path of something that is inside one of the folders.
    ///
    /// Patterns such as `*.lock` do not count, since they also match in `node_modules`.
    pub fn first_inside(&self, trees: Vec<PathBuf>) -> Option<usize> {
        let trees = with_links_followed(trees);
        self.0.iter().find_map(|group| {
            let is_inside = |line: &&Line| {
                let mut places = group.folders.iter().map(|folder| folder.join(&line.text));
                !line.text.contains(SPECIAL)
                    && places.any(|place| {
                        trees.iter().any(|tree| place.starts_with(tree)) && place.exists()
                    })
            };
            group.lines.iter().find(is_inside).map(|line| line.index)
        })
    }
}

impl Group {
    /// The line that covers a file, and how many levels above the file the place is that it matches.
    /// `rest` is the file's path from one of the folders.
    fn covering(&self, file: &Path, rest: &Path) -> Option<(usize, usize)> {
        if let [whole] = &self.lines[..]
            && whole.text.is_empty()
        {
            return Some((whole.index, rest.iter().count()));
        }
        let text = rest.to_string_lossy().to_lowercase();
        let may_match = |line: &&Line| line.needs.iter().all(|plain| text.contains(plain));
        let possible = Vec::from_iter(self.lines.iter().filter(may_match));
        if possible.iter().all(|line| line.text.starts_with('!')) {
            return None;
        }
        let places = Vec::from_iter(rest.ancestors().filter(|place| !place.as_os_str().is_empty()));
        places.into_iter().enumerate().rev().find_map(|(levels, place)| {
            let is_folder = levels > 0 || file.is_dir();
            let matches = possible.iter().map(|line| {
                (
                    line.index,
                    line.compiled.get_or_init(|| compile(&line.text)).matched(place, is_folder),
                )
            });
            let (index, last) = matches.rev().find(|(_, found)| !found.is_none())?;
            last.is_ignore().then_some((index, levels))
        })
    }
}

impl Line {
    fn new(index: usize, text: &str) -> Self {
        let text = folded(text).into_owned();
        let lower = text.strip_prefix('!').unwrap_or(&text).to_lowercase();
        let before_class = lower.split(['[', '\\']).next().unwrap_or_default();
        let needs = before_class
            .split(['*', '?', '/'])
            .map(str::trim_end)
            .filter(|plain| !plain.is_empty());
        Self { index, needs: needs.map(String::from).collect(), text, compiled: OnceCell::new() }
    }
}

/// `folder/**` as `folder`. The rule then covers a search of the folder, no `!` reopens a part of
/// it, and a single name matches at any depth: all as in Claude Code.
fn whole_folder(pattern: &str) -> &str {
    pattern.strip_suffix("/**").unwrap_or(pattern)
}

fn relative_line(pattern: &str) -> String {
    let (not, pattern) = pattern.strip_prefix('!').map_or(("", pattern), |rest| ("!", rest));
    let line = match whole_folder(pattern.strip_prefix("./").unwrap_or(pattern)) {
        "" | "." => "**",
        line => line,
    };
    format!("{not}{}{line}", if line.starts_with('#') { "\\" } else { "" })
}

fn with_links_followed(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let paths = Vec::from_iter(paths);
    let real = Vec::from_iter(paths.iter().map(|path| resolved(path)));
    let mut seen = HashSet::new();
    paths.into_iter().chain(real).filter(|path| seen.insert(path.clone())).collect()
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
