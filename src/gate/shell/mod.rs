//! Reads a shell script and lists the commands that it would run, without running any.
//!
//! `syntax`, `words` and `heredoc` parse, `walk`, `expand` and `effects` follow the script as far
//! as its own text allows, `launch`, `wrappers` and `packages` see through programs that start
//! other programs, and `args` tells options from operands.
//!
//! The reader never rejects a script: bash runs the lines before a syntax error,
//! so a gate has to see them too.

mod args;
mod effects;
mod expand;
pub mod find;
mod heredoc;
mod launch;
mod options;
mod packages;
mod syntax;
#[cfg(test)]
mod tests;
mod walk;
mod words;
mod wrappers;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use args::Args;
pub use options::GIT_GLOBAL_VALUES;

/// Stands in a word for text that is only known when the script runs. No real argument holds it.
pub const UNKNOWN: &str = "\0";
/// How deeply constructs may nest, in the text and in scripts that start scripts.
const MAX_DEPTH: usize = 64;
/// The system refuses a longer path, so it names no file.
const MAX_PATH_BYTES: usize = 4096;

/// One program that a script starts, with quoting removed and known variables filled in.
#[derive(Clone, Debug, Default)]
pub struct Command {
    /// The program and its arguments. Empty for a bare redirection or assignment.
    pub words: Vec<String>,
    /// Each `NAME=value` in front of the program.
    pub assignments: Vec<String>,
    /// Whether it runs under the keyword `time`.
    pub is_timed: bool,
    pub cwd: Option<Rc<Path>>,
    /// What is piped or redirected into it.
    pub stdin: Option<Rc<str>>,
    /// The files that its redirections write.
    pub writes: Vec<String>,
    /// Whether it is in a loop, or under a program such as `xargs`.
    pub repeated: bool,
    /// Whether it runs on another machine.
    pub remote: bool,
}

impl Command {
    /// The program's name without its folder.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| base_name(word))
    }

    pub fn args(&self) -> Args<'_> {
        Args::of(self.program(), self.words.get(1..).unwrap_or_default())
    }

    /// Whether this runs `phrase`, such as `gh pr merge`, other than to print its help.
    pub fn runs(&self, phrase: &str) -> bool {
        self.find_phrase(phrase.split_whitespace(), str::eq)
            .is_some_and(|_| !self.args().asks_for_help())
    }

    /// Where in `words` a program's subcommands are, past any options before and among them.
    /// `fits` compares a word of the phrase with an operand. Rules, `if` and `runs` all match by this.
    pub fn find_phrase<'w>(
        &self,
        mut phrase: impl Iterator<Item = &'w str>,
        fits: fn(&str, &str) -> bool,
    ) -> Option<Vec<usize>> {
        let (wanted, program) = (base_name(phrase.next()?), self.program());
        if wanted != program && wanted != packages::unversioned(program) {
            return None;
        }
        Some(self.args().places(phrase, fits)?.into_iter().map(|place| place + 1).collect())
    }

    /// The file on this machine that an argument names, if that can be known.
    pub fn path(&self, word: &str) -> Option<PathBuf> {
        locate(word, self.cwd.as_deref()).filter(|_| !self.remote)
    }
}

/// What a script would run.
#[derive(Debug, Default)]
pub struct Reading {
    pub commands: Vec<Command>,
    /// Each simple or compound command as it was written.
    pub texts: Vec<Rc<str>>,
    /// For each pipeline, which of `commands` each stage runs.
    pub pipelines: Vec<Vec<Range<usize>>>,
    /// The files on this machine that `<` feeds to them.
    pub inputs: Vec<PathBuf>,
    /// Whether the script was too long or too deeply nested to follow to its end.
    pub partial: bool,
}

/// Reads `script` as if it started in `cwd` with these variables set.
pub fn read(script: &str, cwd: Option<&Path>, variables: &[(&str, &str)]) -> Reading {
    let mut reading = walk::Walker::new(cwd, variables, script.len()).finish(script);
    if reading.partial {
        // Without its nesting and quoting the script may still show what it runs.
        let flat = script.replace(['(', ')', '`', '{', '}'], "\n").replace(['"', '\'', '$'], "");
        reading.commands.extend(walk::Walker::new(cwd, variables, 0).finish(&flat).commands);
    }
    reading
}

fn base_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

fn locate(word: &str, cwd: Option<&Path>) -> Option<PathBuf> {
    let path = cwd.map_or_else(|| PathBuf::from(word), |cwd| cwd.join(word));
    let is_known = !word.is_empty() && !word.contains(UNKNOWN) && path.is_absolute();
    (is_known && path.as_os_str().len() <= MAX_PATH_BYTES).then_some(path)
}
