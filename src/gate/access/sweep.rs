//! Calls that reach files which they do not name: `grep -r`, `git diff`, `find -delete` and the like.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::git::Listing;
use super::tree::Tree;
use crate::gate::event::subject::Subject;
use crate::hermes::toolmap::names::folded;

/// How long finding the files of one call's sweeps may take.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct Deadline(Instant);

impl Deadline {
    pub fn start() -> Self {
        Self(Instant::now() + TIMEOUT)
    }

    pub(super) fn time_left(self) -> Result<Duration, String> {
        self.0.checked_duration_since(Instant::now()).ok_or_else(Self::missed)
    }

    pub(super) fn missed() -> String {
        format!(
            "this would reach more files than can be checked in {} s; name a smaller folder or fewer commits",
            TIMEOUT.as_secs()
        )
    }
}

/// Folders, under their [`folded`] names.
#[derive(Clone)]
pub struct Folders(pub Vec<PathBuf>);

impl Folders {
    /// Whether the folder is in one of these, or holds one.
    pub(super) fn overlap(&self, folder: &Path) -> bool {
        let folder = PathBuf::from(&*folded(&folder.to_string_lossy()));
        self.0.iter().any(|own| own.starts_with(&folder) || folder.starts_with(own))
    }
}

pub enum Sweep {
    Tree(Box<Tree>),
    Git(Box<Listing>),
}

impl Sweep {
    /// Those by which a Bash call prints files.
    pub fn printing(subject: &Subject) -> impl Iterator<Item = Self> {
        let commands = &subject.reading().commands;
        let local = commands.iter().enumerate().filter(|(_, command)| !command.remote);
        local.flat_map(|(index, command)| {
            let before = &commands[..index];
            let listing = (command.program() == "git").then(|| Listing::of(command, before));
            let trees = Tree::printed_by(command, before).into_iter().map(Box::new).map(Self::Tree);
            trees.chain(listing.flatten().map(Box::new).map(Self::Git))
        })
    }

    /// Those by which a Bash call changes or deletes files.
    pub fn changing(subject: &Subject) -> impl Iterator<Item = Self> {
        let commands = &subject.reading().commands;
        let local = commands.iter().enumerate().filter(|(_, command)| !command.remote);
        let trees = local.flat_map(|(index, it)| Tree::changed_by(it, &commands[..index]));
        trees.map(Box::new).map(Self::Tree)
    }

    /// That of a Grep call.
    pub fn of_search(subject: &Subject) -> Self {
        Self::Tree(Box::new(Tree::of_search(subject)))
    }

    /// Shows each file that it would reach, at least in the wanted folders. A file that it finds
    /// through a link comes with that link.
    pub fn each_file(
        &self,
        wanted: &Folders,
        deadline: Deadline,
        visit: impl FnMut(&Path, Option<&Path>),
    ) -> Result<(), String> {
        deadline.time_left()?;
        match self {
            Self::Tree(tree) => tree.each_file(wanted, deadline, visit),
            Self::Git(listing) => listing.each_file(wanted, deadline, visit),
        }
    }

    /// How to have it pass over these files and folders.
    pub fn leaving_out(&self, places: &[PathBuf]) -> String {
        match self {
            Self::Tree(tree) => tree.leaving_out(places),
            Self::Git(listing) => listing.leaving_out(places),
        }
    }
}

/// Words as they are typed into a shell.
pub(super) fn typed(words: impl Iterator<Item = String>) -> String {
    let quoted = |word: String| {
        let is_plain = word.chars().all(|c| c.is_alphanumeric() || "-_=./".contains(c));
        if is_plain { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    Vec::from_iter(words.map(quoted)).join(" ")
}
