//! The files that a `find` deletes or hands to another command, by its own expression.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use regex::{Regex, RegexBuilder};

use super::{expanded, reads};
use crate::gate::shell::{Command, UNKNOWN, find};
use crate::gate::text::posix;

/// Tests that are not worked out here, and that take a value.
const OTHER_TESTS: &str = "-amin -anewer -atime -cmin -cnewer -ctime -fstype -gid -group -ilname \
    -inum -links -lname -newer -perm -samefile -uid -used -user";
/// How deeply parentheses and negations are followed.
const MAX_NESTING: usize = 32;

pub struct Selection {
    /// Each starting point, and how `find` spells it in the paths that it tests.
    roots: Vec<(PathBuf, PathBuf)>,
    expression: Test,
    /// What each `grep` that its results pass through asks of a path.
    filters: Vec<Test>,
    min_depth: usize,
    pub max_depth: Option<usize>,
    pub follows_links: bool,
}

/// A file or folder. One without metadata may have any size and age.
#[derive(Clone, Copy)]
pub struct Entry<'e> {
    pub path: &'e Path,
    pub is_folder: bool,
    pub about: Option<&'e Metadata>,
}

enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    Not(Box<Test>),
    /// A pattern for the name, or for the whole path.
    Like {
        pattern: Pattern,
        is_for_path: bool,
        case_sensitive: bool,
    },
    Matches(Regex),
    Type(String),
    Empty,
    /// Each has a number such as `+7`. That of a size has its unit in bytes.
    Size(String, u64),
    Days(String),
    Minutes(String),
    Prune,
    /// The action in question. The result is its own, which for `-exec` is unknown.
    Action(Option<bool>),
    /// `None` if it may be true or false.
    Fixed(Option<bool>),
}

#[derive(Default)]
struct Outcome {
    may_act: bool,
    is_pruned: bool,
}

impl Selection {
    /// That of the `find` whose results `word` stands for: `command` itself, or one before it.
    pub fn behind(word: &str, command: &Command, before: &[Command]) -> Option<Self> {
        let gives_it = |find: &Command| {
            find.program() == "find" && find::results(&find.words[1..]).iter().any(|it| it == word)
        };
        if !word.contains(find::ANY_DEPTH) {
            return None;
        } else if gives_it(command) {
            return Some(Self::of(command, true));
        }
        let near = &before[before.len().saturating_sub(find::MAX_DISTANCE)..];
        let (find, between) = near[near.iter().rposition(gives_it)?..].split_first()?;
        let is_fed = |it: &&Command| it.stdin.as_deref().is_some_and(|text| text.contains(word));
        let filters = between.iter().filter(is_fed).filter_map(grep).collect();
        Some(Self { filters, ..Self::of(find, false) })
    }

    /// What `find` deletes by itself, or else what it prints or hands to `-exec`.
    fn of(find: &Command, by_deleting: bool) -> Self {
        let (roots, tests) = find::split(&find.words[1..]);
        let spelt = |word: &str| {
            let found = find.path(word).map(expanded).unwrap_or_default();
            let typed = Some(PathBuf::from(word)).filter(|_| !word.contains(['*', '?', '[']));
            found.into_iter().map(move |path| (path.clone(), typed.clone().unwrap_or(path)))
        };
        let mut parser = Parser { rest: tests, by_deleting, ..Parser::default() };
        let expression = match parser.any(0) {
            _ if !parser.rest.is_empty() => Test::Action(None),
            tests if parser.has_action => tests,
            tests => Test::All(vec![tests, parser.action(false, Some(true))]),
        };
        Self {
            roots: roots.into_iter().flat_map(spelt).collect(),
            expression,
            filters: Vec::new(),
            min_depth: parser.min_depth,
            max_depth: parser.max_depth,
            follows_links: find.words.iter().any(|word| word == "-L" || word == "-follow"),
        }
    }

    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.roots.iter().map(|(root, _)| root)
    }

    /// Whether it may act on an entry that it comes to.
    pub fn selects(&self, entry: Entry) -> bool {
        self.outcomes(entry).any(|outcome| outcome.may_act)
    }

    /// Whether it may look into a folder that it comes to.
    pub fn enters(&self, folder: &Path) -> bool {
        let entry = Entry { path: folder, is_folder: true, about: None };
        self.outcomes(entry).any(|outcome| !outcome.is_pruned)
    }

    /// Whether it may act on `file`, whatever its size and age, or if `by_a_folder` on a folder
    /// above it. The file need not exist. Links in the starting points are followed.
    pub fn reaches(&self, file: &Path, by_a_folder: bool) -> bool {
        self.roots().any(|root| {
            let Ok(below) = file.strip_prefix(super::resolved(root)) else { return false };
            let mut path = root.clone();
            for name in below {
                let folder = Entry { path: &path, is_folder: true, about: None };
                if by_a_folder && self.selects(folder) {
                    return true;
                } else if !self.enters(&path) {
                    return false;
                }
                path.push(name);
            }
            self.selects(Entry { path: &path, is_folder: false, about: None })
        })
    }

    /// One for each starting point that the entry is in.
    fn outcomes(&self, entry: Entry) -> impl Iterator<Item = Outcome> {
        self.roots.iter().filter_map(move |(root, typed)| {
            let below = entry.path.strip_prefix(root).ok()?;
            let (depth, mut outcome) = (below.iter().count(), Outcome::default());
            if depth >= self.min_depth {
                let spelt = if depth == 0 { typed.clone() } else { typed.join(below) };
                self.expression.run(entry, &spelt, true, &mut outcome);
                let passes = |it: &Test| it.run(entry, &spelt, true, &mut Outcome::default());
                outcome.may_act &= self.filters.iter().all(|it| passes(it) != Some(false));
            }
            self.max_depth.is_none_or(|most| depth <= most).then_some(outcome)
        })
    }
}

impl Test {
    /// `None` if it may be true or false. `is_sure` is whether `find` surely gets as far as this.
    fn run(&self, entry: Entry, spelt: &Path, is_sure: bool, out: &mut Outcome) -> Option<bool> {
        let age = || Some(entry.about?.modified().ok()?.elapsed().ok()?.as_secs());
        match self {
            Self::All(tests) | Self::Any(tests) => {
                let (ends_at, mut is_known) = (matches!(self, Self::Any(_)), true);
                for test in tests {
                    match test.run(entry, spelt, is_sure && is_known, out) {
                        Some(result) if result == ends_at => return Some(result),
                        result => is_known &= result.is_some(),
                    }
                }
                is_known.then_some(!ends_at)
            }
            Self::Not(test) => test.run(entry, spelt, is_sure, out).map(|result| !result),
            &Self::Like { ref pattern, is_for_path, case_sensitive } => {
                let name = spelt.file_name().filter(|_| !is_for_path).unwrap_or(spelt.as_os_str());
                let options = MatchOptions { case_sensitive, ..MatchOptions::new() };
                Some(pattern.matches_with(&name.to_string_lossy(), options))
            }
            Self::Matches(regex) => Some(regex.is_match(&spelt.to_string_lossy())),
            Self::Type(kinds) => Some(kinds.contains(if entry.is_folder { 'd' } else { 'f' })),
            // A folder without metadata is one on the way to a file.
            Self::Empty if entry.is_folder && entry.about.is_none() => Some(false),
            Self::Empty if entry.is_folder => Some(entry.path.read_dir().ok()?.next().is_none()),
            Self::Empty => Some(entry.about?.len() == 0),
            Self::Size(number, unit) => compare(entry.about?.len().div_ceil(*unit), number),
            Self::Days(number) => compare(age()? / (24 * 3600), number),
            // GNU's rounds minutes down or up as suits the sign, and BSD's always up.
            Self::Minutes(number) => compare(age()? / 60, number).filter(|result| {
                age().and_then(|it| compare(it / 60 + 1, number)) == Some(*result)
            }),
            Self::Prune => {
                out.is_pruned |= is_sure;
                Some(true)
            }
            Self::Action(result) => {
                out.may_act = true;
                *result
            }
            Self::Fixed(result) => *result,
        }
    }
}

/// The test of a `grep` that picks lines from its input.
fn grep(command: &Command) -> Option<Test> {
    let escaped = match command.program() {
        "grep" | "fgrep" => posix::BASIC,
        "egrep" | "rg" => "",
        _ => return None,
    };
    let (args, files) = reads::filter(command);
    if !files.is_empty() || args.has("-q --quiet -c --count -f --file -A -B -C") {
        return None;
    }
    let translate = |text: &str| match escaped {
        _ if command.program() == "fgrep" || args.has("-F --fixed-strings") => regex::escape(text),
        _ if args.has("-E --extended-regexp -P") => text.into(),
        escaped => posix::translate(text, escaped),
    };
    let any = Vec::from_iter(args.values("-e --regexp").chain(args.operands()).map(translate));
    let any = match any.join("|") {
        any if args.has("-x --line-regexp") => format!("^(?:{any})$"),
        any if args.has("-w --word-regexp") => format!(r"\b{{start-half}}(?:{any})\b{{end-half}}"),
        any => any,
    };
    let test = matching(&any, args.has("-i --ignore-case"));
    Some(if args.has("-v --invert-match") { Test::Not(test.into()) } else { test })
}

fn matching(expression: &str, in_any_case: bool) -> Test {
    let built = RegexBuilder::new(expression).case_insensitive(in_any_case).build();
    built.ok().filter(|_| !expression.contains(UNKNOWN)).map_or(Test::Fixed(None), Test::Matches)
}

fn compare(value: u64, number: &str) -> Option<bool> {
    let bound: u64 = number.trim_start_matches(['+', '-']).parse().ok()?;
    Some(match number.as_bytes()[0] {
        b'+' => value > bound,
        b'-' => value < bound,
        _ => value == bound,
    })
}

#[derive(Default)]
struct Parser<'w> {
    rest: &'w [String],
    by_deleting: bool,
    has_action: bool,
    is_extended: bool,
    min_depth: usize,
    max_depth: Option<usize>,
}

impl<'w> Parser<'w> {
    fn next(&mut self) -> &'w str {
        self.rest.split_off_first().map_or("", String::as_str)
    }

    fn is_at(&self, words: &[&str]) -> bool {
        self.rest.first().is_some_and(|word| words.contains(&word.as_str()))
    }

    fn any(&mut self, nesting: usize) -> Test {
        let mut alternatives = Vec::new();
        loop {
            let mut all = Vec::new();
            while !self.rest.is_empty() && !self.is_at(&["-o", "-or", ")", ","]) {
                all.push(self.one(nesting));
            }
            alternatives.push(Test::All(all));
            if !self.is_at(&["-o", "-or"]) {
                return Test::Any(alternatives);
            }
            self.next();
        }
    }

    fn one(&mut self, nesting: usize) -> Test {
        match self.next() {
            "(" | "!" | "-not" if nesting > MAX_NESTING => Test::Action(None),
            "(" => (self.any(nesting + 1), self.next()).0,
            "!" | "-not" => Test::Not(self.one(nesting + 1).into()),
            test @ ("-name" | "-iname" | "-path" | "-ipath" | "-wholename" | "-iwholename") => {
                let (is_for_path, case_sensitive) =
                    (!matches!(test, "-name" | "-iname"), !test.starts_with("-i"));
                let text = Some(self.next()).filter(|text| !text.contains(UNKNOWN));
                let pattern = text.and_then(|it| Pattern::new(&it.replace("**", "*")).ok());
                let like = |pattern| Test::Like { pattern, is_for_path, case_sensitive };
                pattern.map_or(Test::Fixed(None), like)
            }
            test @ ("-regex" | "-iregex") => {
                let escaped = if self.is_extended { "" } else { posix::EMACS };
                let whole = format!("^(?:{})$", posix::translate(self.next(), escaped));
                matching(&whole, test == "-iregex")
            }
            "-regextype" => {
                let kind = self.next();
                self.is_extended = ["extended", "egrep", "awk"].iter().any(|it| kind.contains(it));
                Test::Fixed(Some(true))
            }
            "-type" | "-xtype" => Test::Type(self.next().into()),
            "-empty" => Test::Empty,
            "-size" => {
                let text = self.next();
                let units = [('c', 1), ('k', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)];
                let given = units.iter().find_map(|it| Some((text.strip_suffix(it.0)?, it.1)));
                let (number, unit) = given.unwrap_or((text, 512));
                Test::Size(number.into(), unit)
            }
            "-mtime" => Test::Days(self.next().into()),
            "-mmin" => Test::Minutes(self.next().into()),
            "-prune" => Test::Prune,
            "-delete" => self.action(true, Some(true)),
            "-print" | "-print0" | "-ls" => self.action(false, Some(true)),
            "-printf" => (self.next(), self.action(false, Some(true))).1,
            word if find::ACTIONS.contains(&word) => {
                while !self.rest.is_empty() && !matches!(self.next(), ";" | "+") {}
                self.action(false, None)
            }
            "-maxdepth" => {
                self.max_depth = self.next().parse().ok();
                Test::Fixed(Some(true))
            }
            "-mindepth" => {
                self.min_depth = self.next().parse().unwrap_or(0);
                Test::Fixed(Some(true))
            }
            "-a" | "-and" | "-true" | "-depth" | "-xdev" | "-mount" => Test::Fixed(Some(true)),
            word => {
                if word.starts_with("-newer") || OTHER_TESTS.split(' ').any(|it| it == word) {
                    self.next();
                }
                Test::Fixed(None)
            }
        }
    }

    fn action(&mut self, deletes: bool, result: Option<bool>) -> Test {
        self.has_action = true;
        if deletes == self.by_deleting { Test::Action(result) } else { Test::Fixed(result) }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;

    use proptest::prelude::*;

    use super::*;

    const FILES: [&str; 6] = ["a.py", ".env", "src/B.PY", "src/empty", "src/lib/a.py", "lib/.env"];
    const TESTS: [&str; 15] = [
        r"-regex .*\.\(py\|env\)",
        "-name *.py",
        "-iname b*",
        "-name .*",
        "-name lib",
        "-path ./src/*",
        "-path */lib",
        "-type f",
        "-type d",
        "-empty",
        "-size -2c",
        "-mtime -1",
        "-mmin +5",
        "-prune",
        "-print",
    ];

    fn expression() -> impl Strategy<Value = String> {
        let test = proptest::sample::select(&TESTS[..]).prop_map(String::from);
        test.prop_recursive(3, 8, 2, |inner| {
            let forms = proptest::sample::select(&["A B", "A -o B", "! ( A ) -a B", "( A ) B"][..]);
            (forms, inner.clone(), inner)
                .prop_map(|(form, a, b)| form.replace('A', &a).replace('B', &b))
        })
    }

    proptest! {
        #![proptest_config(crate::testing::seeded::cases(150))]

        #[test]
        fn it_selects_the_files_that_find_prints(
            depth in "|-maxdepth 2|-mindepth 2",
            expression in expression(),
        ) {
            let folder = tempfile::tempdir().unwrap();
            for file in FILES.map(|name| folder.path().join(name)) {
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(&file, if file.ends_with("empty") { "" } else { "word" }).unwrap();
            }
            let line = format!("find . {depth} {expression}");
            let words = Vec::from_iter(line.split_whitespace().map(String::from));
            let mut real = std::process::Command::new("find");
            let printed = real.args(&words[1..]).current_dir(&folder).output().unwrap().stdout;
            let printed = String::from_utf8(printed).unwrap();
            let printed = printed.lines().filter_map(|line| line.strip_prefix("./"));

            let find = Command { words, cwd: Some(folder.path().into()), ..Command::default() };
            let selection = Selection::of(&find, false);
            let is_selected = |name: &&str| {
                let path = folder.path().join(name);
                let about = path.metadata().unwrap();
                let mut above = path.ancestors().skip(1).take_while(|it| it.starts_with(&folder));
                above.all(|it| selection.enters(it))
                    && selection.selects(Entry { path: &path, is_folder: false, about: Some(&about) })
            };
            let ours = BTreeSet::from_iter(FILES.into_iter().filter(is_selected));
            let theirs = BTreeSet::from_iter(printed.filter(|name| FILES.contains(name)));
            // A folder's size and age are not looked at, so pruning by those is never counted on.
            if line.contains("-prune") && (line.contains(" -size") || line.contains(" -m")) {
                prop_assert!(ours.is_superset(&theirs), "{line}");
            } else {
                prop_assert_eq!(ours, theirs, "{}", line);
            }
        }
    }
}
