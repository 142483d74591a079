//! Which files a git command names or changes. [`Listing`] finds those that it prints.

mod listing;

use std::path::{Path, PathBuf};

pub use self::listing::Listing;
use super::harm::Reach;
use super::resolved;
use crate::gate::shell::{Args, Command, GIT_GLOBAL_VALUES};
use crate::hermes::toolmap;

/// Subcommands that show the files that they are given.
const SHOWING: &[&str] = &[
    "diff",
    "show",
    "log",
    "blame",
    "annotate",
    "grep",
    "cat-file",
    "archive",
    "format-patch",
    "whatchanged",
    "diff-tree",
    "diff-index",
    "diff-files",
    "hash-object",
];
const CHANGING: &[&str] = &["rm", "mv", "restore", "clean", "checkout", "checkout-index", "stash"];
/// Options that take a value, and choose commits or files.
const CHOOSING_VALUES: &str = "-n --max-count --skip --since --after --until --before --author \
    --committer --grep -S -G --diff-filter";
const OTHER_VALUES: &str = "-L -o --output --output-directory";
const GREP_VALUES: &str = "-e -f -A -B -C -m --max-count --max-depth --threads";
const PATCH: &str =
    "-p -u --patch -U --unified --cc -c --word-diff --color-words --patch-with-stat";
/// A git command, split at its subcommand.
struct Git<'a> {
    /// Where it runs, after any `-C`.
    folder: PathBuf,
    verb: &'a str,
    words: &'a [String],
    args: Args<'a>,
}

impl<'a> Git<'a> {
    /// The command, if it is git with one of these subcommands.
    fn of(command: &'a Command, verbs: &[&str]) -> Option<Self> {
        let rest = command.words.get(1..).filter(|_| command.program() == "git")?;
        let (global, rest) = Args::leading(rest, GIT_GLOBAL_VALUES);
        let (verb, words) =
            rest.split_first().filter(|(verb, _)| verbs.contains(&verb.as_str()))?;
        let folder = global.values("-C").fold(PathBuf::from("."), |all, next| all.join(next));
        let folder = toolmap::absolute(&command.path(folder.to_str()?)?.to_string_lossy(), None);
        let args = match verb.as_str() {
            "grep" => Args::plain(words, GREP_VALUES),
            "rm" | "mv" | "clean" => Args::plain(words, "-e --exclude"),
            "blame" | "annotate" => Args::plain(words, "-L"),
            "checkout" => Args::plain(words, "-b -B"),
            "stash" => Args::plain(words, "-m --message"),
            "restore" => Args::plain(words, "-s --source"),
            _ => Args::plain(words, &format!("{CHOOSING_VALUES} {OTHER_VALUES}")),
        };
        Some(Self { folder, verb, words, args })
    }

    /// The revisions and paths, without the pattern of `git grep`.
    fn operands(&self) -> impl Iterator<Item = &'a str> {
        self.args.operands().skip(usize::from(self.verb == "grep" && !self.args.has("-e -f")))
    }

    /// The words after `--`, which can only be paths.
    fn pathspecs(&self) -> &'a [String] {
        self.words.splitn(2, |word| word == "--").nth(1).unwrap_or_default()
    }

    fn top(&self) -> Option<PathBuf> {
        let has_git = |folder: &&Path| folder.join(".git").exists();
        let named = self.folder.ancestors().find(has_git).map(Path::to_owned);
        named.or_else(|| resolved(&self.folder).ancestors().find(has_git).map(Path::to_owned))
    }

    /// The path in a pathspec or in `REVISION:path`, unless it is one to leave out.
    fn path(&self, word: &str) -> Option<String> {
        let from_top = |path: &str| self.top().unwrap_or_else(|| self.folder.clone()).join(path);
        let path = match word.split_once(':') {
            None => self.folder.join(word),
            Some(("", rest)) if rest.starts_with(['!', '^']) => return None,
            Some(("", rest)) if rest.starts_with('(') => match rest.split_once(')')? {
                (magic, _) if magic.contains("exclude") => return None,
                (magic, path) if magic.contains("top") => from_top(path),
                (_, path) => self.folder.join(path),
            },
            Some((_, rest)) => match rest.rsplit(':').next()? {
                path if path.starts_with("./") || path.starts_with("../") => self.folder.join(path),
                path => from_top(path.trim_start_matches('/')),
            },
        };
        path.to_str().map(String::from)
    }

    /// The paths among the operands. Before any `--`, a word such as `fix/secrets` is a revision
    /// unless a file has that name.
    fn paths(&self) -> impl Iterator<Item = String> {
        let revisions = self.operands().count().saturating_sub(self.pathspecs().len());
        let is_path = move |index, word: &str, path: &String| {
            let is_like_a_file =
                word.contains(':') || (word.contains(['.', '*']) && !word.contains(".."));
            index >= revisions || is_like_a_file || Path::new(path).exists()
        };
        let operands = self.operands().enumerate();
        operands.filter_map(move |(index, word)| {
            self.path(word).filter(|path| is_path(index, word, path))
        })
    }
}

/// The paths that a git command is asked to show.
pub fn named(command: &Command) -> Vec<String> {
    let shows_content = |git: &Git| git.verb != "log" || git.args.has(PATCH) || git.args.has("-L");
    let Some(git) = Git::of(command, SHOWING).filter(shows_content) else { return Vec::new() };
    let ranges = git.args.values("-L").filter_map(|range| git.path(range.rsplit_once(':')?.1));
    git.paths().chain(ranges).collect()
}

/// The paths that a git command is asked to change in the working tree.
pub fn changed(command: &Command) -> Vec<(String, Reach)> {
    let Some(git) = Git::of(command, CHANGING) else { return Vec::new() };
    let (args, each) = (&git.args, git.operands().filter_map(|word| git.path(word)));
    match git.verb {
        _ if args.has("-n --dry-run --cached --help") => Vec::new(),
        "rm" => each.map(|path| (path, Reach::Tree)).collect(),
        "mv" => {
            let mut sources = Vec::from_iter(each);
            let destination = sources.pop().map(|path| (path, Reach::Name));
            sources.into_iter().map(|path| (path, Reach::Tree)).chain(destination).collect()
        }
        "restore" if args.has("-S --staged") && !args.has("-W --worktree") => Vec::new(),
        "restore" | "clean" | "checkout-index" => each.map(|path| (path, Reach::Name)).collect(),
        "checkout" => {
            let is_path = |path: &String| Path::new(path).exists() && !args.has("-b -B");
            let sure = git.pathspecs().iter().filter_map(|word| git.path(word));
            sure.chain(each.filter(is_path)).map(|path| (path, Reach::Name)).collect()
        }
        "stash" => {
            git.pathspecs().iter().filter_map(|word| Some((git.path(word)?, Reach::Name))).collect()
        }
        _ => Vec::new(),
    }
}
