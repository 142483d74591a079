//! The files whose content a git command would print. Git itself is asked for their names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{CHOOSING_VALUES, Git, PATCH, SHOWING};
use crate::gate::access::resolved;
use crate::gate::access::sweep::{Deadline, Folders, typed};
use crate::gate::shell::{Command, UNKNOWN};
use crate::sys::process;

/// Options without a value that choose commits or files. Only such options are passed on to git,
/// since others can write files and start programs.
const CHOOSING: &str = "--cached --staged --merge-base --all --branches --tags --remotes --merges \
    --no-merges --first-parent --follow --full-diff -g --walk-reflogs -m -i --invert-grep --no-walk";
const NO_PATCH: &str = "--stat --numstat --shortstat --dirstat --name-only --name-status --summary \
    --compact-summary --raw --quiet -s --no-patch";
/// The pathspec for the whole repository.
const EVERYWHERE: &str = ":/";
const MAX_LISTING_BYTES: usize = 64 << 20;

/// The way to have git name the files whose content a command would print.
pub struct Listing {
    folder: PathBuf,
    top: PathBuf,
    /// Git's arguments.
    words: Vec<String>,
    pathspecs: Vec<String>,
    /// The pathspecs that the script stages first, whose changes may be printed too.
    staged: Vec<String>,
    takes_pathspecs: bool,
    /// The arguments of the `git merge-base` whose output is the one unknown revision.
    merge_base: Option<Vec<String>>,
}

impl Listing {
    /// `before` are the commands before this one in the script.
    pub fn of(command: &Command, before: &[Command]) -> Option<Self> {
        let git = Git::of(command, SHOWING).or_else(|| Git::of(command, &["stash", "status"]))?;
        let args = &git.args;
        if git.verb == "status" && !args.has("-v --verbose") {
            return None;
        }
        let has_patch = args.has(PATCH);
        let names = "--name-only --no-renames --no-ext-diff --no-textconv --no-relative -z";
        let mut operands = Vec::from_iter(git.operands());
        operands.truncate(operands.len().saturating_sub(git.pathspecs().len()));
        let is_blob =
            |word: &&str| word.contains(':') && !word.starts_with(":(") && !word.starts_with(":!");
        let start = match git.verb {
            _ if args.has("--help") || (args.has(NO_PATCH) && !has_patch && git.verb != "grep") => {
                return None;
            }
            // Showing a file of a revision prints that file alone.
            "show" if !operands.is_empty() && operands.iter().all(is_blob) => {
                return None;
            }
            "diff" if !args.has("--no-index") => format!("diff {names}"),
            "show" => {
                operands.retain(|word| !is_blob(word));
                format!("show --format= --no-show-signature {names}")
            }
            "log" | "whatchanged" if has_patch => {
                format!("log --format= --no-show-signature {names}")
            }
            "format-patch" if args.has("--stdout") => {
                format!("log --format= --no-show-signature {names}")
            }
            "diff-tree" if has_patch => format!("diff-tree -r --root --no-commit-id {names}"),
            "diff-index" | "diff-files" if has_patch => format!("{} {names}", git.verb),
            "stash" if has_patch && operands.first() == Some(&"show") => {
                operands.remove(0);
                format!("stash show {names}")
            }
            "status" => format!("diff HEAD {names}"),
            "grep" if !args.has("-l -L -c -q --name-only --files-with-matches --count --quiet") => {
                let untracked = args.given("--untracked --no-index --no-exclude-standard --cached");
                let options = Vec::from_iter(untracked.map(|(option, _)| option)).join(" ");
                format!("grep -l -z --full-name --no-color {options} -e ^")
            }
            _ => return None,
        };
        let mut words = Vec::from_iter(start.split_whitespace().map(String::from));
        if matches!(
            git.verb,
            "diff" | "show" | "log" | "whatchanged" | "format-patch" | "diff-index"
        ) {
            words.extend(choosing(&git));
        }
        match operands[..] {
            // To `format-patch`, one revision means the commits since then.
            [since]
                if git.verb == "format-patch"
                    && !since.contains("..")
                    && choosing(&git).is_empty() =>
            {
                words.push(format!("{since}.."));
            }
            _ => words.extend(operands.into_iter().map(String::from)),
        }
        let staged_by = |earlier: Git| match Vec::from_iter(earlier.operands().map(String::from)) {
            paths if earlier.verb == "add" && earlier.folder == git.folder && !paths.is_empty() => {
                Some(paths)
            }
            _ if earlier.verb == "add" || earlier.args.has("-a --all") => {
                Some(vec![EVERYWHERE.to_owned()])
            }
            _ => None,
        };
        let staging = before.iter().filter_map(|earlier| Git::of(earlier, &["add", "commit"]));
        let staged = staging.filter_map(staged_by).flatten().collect();
        let bases = before.iter().filter_map(|earlier| Git::of(earlier, &["merge-base"]));
        let merge_base = match (&Vec::from_iter(bases)[..], words.concat().matches(UNKNOWN).count())
        {
            ([base], 1) => {
                Some([base.verb].into_iter().chain(base.operands()).map(String::from).collect())
            }
            _ => None,
        };
        Some(Self {
            top: git.top()?,
            merge_base,
            words,
            pathspecs: git.pathspecs().to_vec(),
            staged,
            takes_pathspecs: !matches!(git.verb, "stash" | "status"),
            folder: git.folder,
        })
    }

    pub fn each_file(
        &self,
        wanted: &Folders,
        deadline: Deadline,
        mut visit: impl FnMut(&Path, Option<&Path>),
    ) -> Result<(), String> {
        let real = resolved(&self.top);
        if !wanted.overlap(&self.top) && !wanted.overlap(&real) {
            return Ok(());
        }
        let ask = |words: &[String], pathspecs: &[String]| self.ask(words, pathspecs, deadline);
        // `within` counts unless the command names paths to show itself.
        let list = |options: &str, within: &[String]| {
            let names_paths = self.pathspecs.iter().any(|word| !word.starts_with(':'));
            let words = "ls-files -z --full-name".split(' ').chain(options.split_whitespace());
            let pathspecs = [if names_paths { &[] } else { within }, &self.pathspecs].concat();
            ask(&Vec::from_iter(words.map(String::from)), &pathspecs).map(Option::unwrap_or_default)
        };
        let mut words = self.words.clone();
        if let Some(base) =
            self.merge_base.as_ref().map(|words| ask(words, &[])).transpose()?.flatten()
        {
            let base = String::from_utf8_lossy(base.trim_ascii());
            words.iter_mut().for_each(|word| *word = word.replace(UNKNOWN, &base));
        }
        // A revision may be known only when the script runs. Then any tracked file may be printed.
        let mut names = match ask(&words, &self.pathspecs)? {
            Some(names) => names,
            None => list("", &[EVERYWHERE.to_owned()])?,
        };
        if !self.staged.is_empty() {
            names.extend(list("--modified --others --exclude-standard", &self.staged)?);
        }
        for name in names
            .split(|byte| *byte == 0)
            .map(<[u8]>::trim_ascii_start)
            .filter(|name| !name.is_empty())
        {
            // `git grep` puts the revision and a colon in front.
            let after_revision = name.splitn(2, |byte| *byte == b':').nth(1);
            for name in after_revision.into_iter().chain([name]).map(OsStr::from_bytes) {
                visit(&self.top.join(name), None);
                if real != self.top {
                    visit(&real.join(name), None);
                }
            }
        }
        Ok(())
    }

    /// What git prints for these arguments, or `None` if it does not take them.
    fn ask(
        &self,
        words: &[String],
        pathspecs: &[String],
        deadline: Deadline,
    ) -> Result<Option<Vec<u8>>, String> {
        if words.iter().any(|word| word.contains(UNKNOWN)) || !self.folder.is_dir() {
            return Ok(None);
        }
        let mut git = std::process::Command::new("git");
        // This look starts no monitor and leaves the index as it is.
        git.current_dir(&self.folder).args(["-c", "core.fsmonitor=false", "--no-optional-locks"]);
        git.args(words);
        // Paths that are known only when the script runs could be any, but for those left out.
        let is_sure = pathspecs.iter().all(|word| !word.contains(UNKNOWN));
        let is_kept =
            |word: &&String| is_sure || (word.starts_with(':') && !word.contains(UNKNOWN));
        if !pathspecs.is_empty() {
            git.arg("--").args(pathspecs.iter().filter(is_kept));
        }
        match process::run_keeping(MAX_LISTING_BYTES, &mut git, b"", deadline.time_left()?) {
            Ok(done) if done.overflowed => Err(Deadline::missed()),
            // `git grep` exits with 1 if it finds nothing.
            Ok(done) => Ok(matches!(done.status.code(), Some(0 | 1)).then_some(done.stdout)),
            Err(process::RunError::Io(error)) if error.kind() == std::io::ErrorKind::NotFound => {
                Ok(None)
            }
            Err(process::RunError::Io(error)) => Err(format!("git could not run: {error}")),
            Err(_) => Err(Deadline::missed()),
        }
    }

    pub fn leaving_out(&self, places: &[PathBuf]) -> String {
        if !self.takes_pathspecs {
            return "Use `git diff`, which can leave paths out.".to_owned();
        }
        let real = resolved(&self.top);
        let pathspec = |place: &PathBuf| {
            let inside =
                place.strip_prefix(&self.top).or_else(|_| place.strip_prefix(&real)).ok()?;
            Some(format!(":(top,exclude){}", inside.display()))
        };
        let dashes = self.pathspecs.is_empty().then(|| "--".to_owned());
        let mut pathspecs = Vec::from_iter(places.iter().filter_map(pathspec));
        pathspecs.dedup();
        format!(
            "To leave it out, end the git command with: {}",
            typed(dashes.into_iter().chain(pathspecs))
        )
    }
}

/// The command's options that choose commits or files.
fn choosing(git: &Git) -> Vec<String> {
    let is_count =
        |word: &&String| word.strip_prefix('-').is_some_and(|count| count.parse::<u32>().is_ok());
    let mut words = Vec::from_iter(git.words.iter().filter(is_count).cloned());
    let is_switch = |word: &&String| CHOOSING.split(' ').any(|option| option == *word);
    words.extend(git.words.iter().filter(is_switch).cloned());
    words.extend(git.args.given(CHOOSING_VALUES).filter_map(|(option, value)| {
        let joint = if option.starts_with("--") { "=" } else { "" };
        Some(format!("{option}{joint}{}", value.filter(|value| !value.is_empty())?))
    }));
    words
}
