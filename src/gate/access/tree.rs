//! The files below a folder that a recursive command reaches, by that program's own way of choosing.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use glob::Pattern;
use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use ignore::{DirEntry, WalkBuilder};

use super::find::{Entry, Selection};
use super::sweep::{Deadline, Folders, typed};
use super::{archives, changed_by, expanded, reads, resolved, searched};
use crate::gate::event::subject::Subject;
use crate::gate::shell::find::ANY_DEPTH;
use crate::gate::shell::{Args, Command};
use crate::hermes::toolmap;

/// Whose options leave a file out.
#[derive(Clone, Copy, Default)]
enum Style {
    Grep,
    Ripgrep,
    Exclude,
    Find,
    #[default]
    None,
}

#[derive(Default)]
pub struct Tree {
    roots: Vec<PathBuf>,
    cwd: PathBuf,
    style: Style,
    follows_links: bool,
    skips_hidden: bool,
    obeys_gitignore: bool,
    max_depth: Option<usize>,
    /// Ripgrep's `--glob`, and its `--type` or `--type-not`.
    globs: Vec<String>,
    types: Vec<(String, bool)>,
    /// Patterns for a file's name, and whether each takes it in. As in grep, the last match counts.
    names: Vec<(Pattern, bool)>,
    skipped_folders: Vec<Pattern>,
    /// A pattern for the whole path.
    selected: Option<Pattern>,
    find: Option<Arc<Selection>>,
    /// Whether it acts on the folders that `find` selects, too.
    takes_folders: bool,
}

fn patterns<'a>(texts: impl Iterator<Item = &'a str>) -> impl Iterator<Item = Pattern> {
    texts.filter_map(|text| Pattern::new(text.trim_end_matches('/')).ok())
}

impl Tree {
    /// Those from which `command` prints. `before` are the commands before it in the script.
    pub fn printed_by(command: &Command, before: &[Command]) -> Vec<Self> {
        let is_given_some = command.words.iter().any(|it| it.contains(ANY_DEPTH));
        let words = match is_given_some && reads::prints(command) {
            true => reads::sources(command),
            false => Vec::new(),
        };
        Self::walked_by(command).into_iter().chain(Self::behind(words, command, before)).collect()
    }

    /// Those in which `command` changes files.
    pub fn changed_by(command: &Command, before: &[Command]) -> Vec<Self> {
        let words = changed_by(command).into_iter().map(|(word, _)| word).collect();
        let trees = Self::behind(words, command, before).into_iter();
        trees.map(|tree| Self { takes_folders: true, ..tree }).collect()
    }

    /// What a recursive command walks by itself.
    fn walked_by(command: &Command) -> Option<Self> {
        let rest = command.words.get(1..)?;
        let (mut tree, operands) = match command.program() {
            "grep" | "egrep" | "fgrep" => match reads::filter(command) {
                _ if !reads::prints(command) => return None,
                (args, files)
                    if args.has("-r -R --recursive --dereference-recursive")
                        || args.gives("-d=recurse") =>
                {
                    (Self::grep(&args), files)
                }
                _ => return None,
            },
            "rg" | "ag" | "ack" => match reads::filter(command) {
                _ if !reads::prints(command) => return None,
                (_, files) if files.is_empty() && command.stdin.is_some() => return None,
                (args, files) => (Self::ripgrep(command.program(), &args), files),
            },
            "diff" => {
                let args = Args::plain(rest, "-x --exclude -U -I");
                let is_folder = |word| command.path(word).is_some_and(|path| path.is_dir());
                if args.has("-q --brief")
                    || args.operands().filter(|word| is_folder(word)).count() < 2
                {
                    return None;
                }
                let max_depth = (!args.has("-r --recursive")).then_some(1);
                let follows_links = !args.has("--no-dereference");
                (
                    Self { max_depth, follows_links, ..Self::excluding(&args, "-x --exclude") },
                    args.operands().collect(),
                )
            }
            "tar" => return Self::tar(command, rest),
            _ => return None,
        };
        let operands = if operands.is_empty() { vec!["."] } else { operands };
        tree.roots =
            operands.iter().filter_map(|word| command.path(word)).flat_map(expanded).collect();
        tree.cwd = command.cwd.as_deref().map(Path::to_owned).unwrap_or_default();
        Some(tree)
    }

    /// What Hermes's own search walks, with ripgrep or without.
    pub fn of_search(subject: &Subject) -> Self {
        let glob = subject.call.input["glob"].as_str().map(String::from);
        Self { roots: searched(subject), globs: Vec::from_iter(glob), ..Self::default() }
    }

    fn grep(args: &Args) -> Self {
        let name = |(option, text): (&str, Option<&str>)| {
            Some((Pattern::new(text?).ok()?, option == "--include"))
        };
        Self {
            style: Style::Grep,
            follows_links: args.has("-R --dereference-recursive"),
            names: args.given("--include --exclude").filter_map(name).collect(),
            skipped_folders: patterns(args.values("--exclude-dir")).collect(),
            ..Self::default()
        }
    }

    fn ripgrep(program: &str, args: &Args) -> Self {
        let unrestricted = args.given("-u --unrestricted").count();
        let kind = |(option, name): (&str, Option<&str>)| {
            Some((name?.to_owned(), matches!(option, "-t" | "--type")))
        };
        let is_rg = program == "rg";
        Self {
            style: if is_rg { Style::Ripgrep } else { Style::None },
            follows_links: args.has("-L --follow"),
            skips_hidden: program != "ack"
                && unrestricted < 1 + usize::from(is_rg)
                && !args.has("--hidden -."),
            obeys_gitignore: program != "ack"
                && unrestricted == 0
                && !args.has("--no-ignore --no-ignore-vcs"),
            max_depth: args.values("-d --max-depth").last().and_then(|depth| depth.parse().ok()),
            globs: args.values("-g --glob --iglob").filter(|_| is_rg).map(String::from).collect(),
            types: args
                .given("-t --type -T --type-not")
                .filter(|_| is_rg)
                .filter_map(kind)
                .collect(),
            ..Self::default()
        }
    }

    fn excluding(args: &Args, options: &str) -> Self {
        Self {
            style: Style::Exclude,
            names: patterns(args.values(options)).map(|name| (name, false)).collect(),
            skipped_folders: patterns(args.values(options)).collect(),
            ..Self::default()
        }
    }

    /// An archive that is written to the standard output.
    fn tar(command: &Command, rest: &[String]) -> Option<Self> {
        let words = archives::tar_words(rest);
        let args = Args::plain(&words, archives::TAR_VALUES);
        if !args.has("-c --create") || args.values("-f --file").any(|file| file != "-") {
            return None;
        }
        let folder = command.path(args.values("-C --directory").last().unwrap_or("."))?;
        let roots = args.operands().flat_map(|word| expanded(folder.join(word))).collect();
        Some(Self { roots, ..Self::excluding(&args, "--exclude") })
    }

    /// The files that the words with `**` stand for. The shell reader puts such a pattern for the
    /// results of a `find`.
    fn behind(words: Vec<String>, command: &Command, before: &[Command]) -> Vec<Self> {
        let tree = |word: &String| {
            let (root, _) = word.split_once(ANY_DEPTH)?;
            if let Some(find) = Selection::behind(word, command, before) {
                return Some(Self {
                    roots: find.roots().cloned().collect(),
                    style: Style::Find,
                    follows_links: find.follows_links,
                    max_depth: find.max_depth,
                    find: Some(find.into()),
                    ..Self::default()
                });
            }
            let folder = Pattern::escape(&command.path(".")?.to_string_lossy());
            let whole = toolmap::absolute(word, Some(Path::new(&folder)));
            let selected = Some(Pattern::new(&whole.to_string_lossy()).ok()?);
            Some(Self { roots: expanded(command.path(root)?), selected, ..Self::default() })
        };
        words.iter().filter_map(tree).collect()
    }

    pub fn each_file(
        &self,
        wanted: &Folders,
        deadline: Deadline,
        mut visit: impl FnMut(&Path, Option<&Path>),
    ) -> Result<(), String> {
        for root in self.roots.iter().filter(|root| root.is_dir()) {
            let real = resolved(root);
            if is_among(&self.skipped_folders, root) || self.find.iter().any(|it| !it.enters(root))
            {
                continue;
            }
            // A link can lead from anywhere into a wanted folder.
            let has_links = self.follows_links || (real != *root && wanted.overlap(&real));
            // What cannot be read here cannot be read by the command either.
            for entry in self.walk(root, (!has_links).then(|| wanted.clone())).flatten() {
                deadline.time_left()?;
                let file = entry.path();
                if self.takes(&entry) {
                    visit(file, None);
                    let mut below_root = file.ancestors().take(entry.depth());
                    if self.follows_links
                        && let Some(link) = below_root.find(|it| it.is_symlink())
                    {
                        visit(&resolved(file), Some(link));
                    } else if let (true, Ok(rest)) = (real != *root, file.strip_prefix(root)) {
                        visit(&real.join(rest), Some(root.as_path()).filter(|it| it.is_symlink()));
                    }
                }
            }
        }
        Ok(())
    }

    /// An option that the library cannot read leaves nothing out.
    fn walk(&self, root: &Path, wanted: Option<Folders>) -> ignore::Walk {
        let mut walk = WalkBuilder::new(root);
        walk.standard_filters(self.obeys_gitignore).hidden(self.skips_hidden);
        walk.follow_links(self.follows_links).max_depth(self.max_depth);
        let mut globs = OverrideBuilder::new(&self.cwd);
        if self.globs.iter().all(|glob| globs.add(glob).is_ok())
            && let Ok(globs) = globs.build()
        {
            walk.overrides(globs);
        }
        if !self.types.is_empty() {
            let mut types = TypesBuilder::new();
            types.add_defaults();
            for (name, is_taken) in &self.types {
                if *is_taken {
                    types.select(name)
                } else {
                    types.negate(name)
                };
            }
            if let Ok(types) = types.build() {
                walk.types(types);
            }
        }
        let (skipped, find) = (self.skipped_folders.clone(), self.find.clone());
        walk.filter_entry(move |entry| {
            let is_entered =
                |folder| !is_among(&skipped, folder) && wanted.iter().all(|it| it.overlap(folder));
            // `find` may act on a folder that it does not enter.
            let is_met =
                |find: &Arc<Selection>| entry.path().parent().is_none_or(|it| find.enters(it));
            find.iter().all(is_met)
                && (entry.file_type().is_none_or(|kind| !kind.is_dir()) || is_entered(entry.path()))
        });
        walk.build()
    }

    fn takes(&self, entry: &DirEntry) -> bool {
        let (file, Some(kind)) = (entry.path(), entry.file_type()) else { return false };
        let is_found = |find: &Arc<Selection>| {
            let about = entry.metadata().ok();
            find.selects(Entry { path: file, is_folder: kind.is_dir(), about: about.as_ref() })
        };
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let by_name = match self.names.iter().rfind(|(pattern, _)| pattern.matches(&name)) {
            Some((_, is_taken)) => *is_taken,
            None => self.names.first().is_none_or(|(_, is_taken)| !is_taken),
        };
        let fits = |pattern: &Pattern| pattern.matches_path(file);
        (kind.is_file() || (kind.is_dir() && self.takes_folders))
            && by_name
            && self.selected.iter().all(fits)
            && self.find.iter().all(is_found)
    }

    pub fn leaving_out(&self, places: &[PathBuf]) -> String {
        let mut names = Vec::from_iter(places.iter().filter_map(|place| {
            Some((Pattern::escape(&place.file_name()?.to_string_lossy()), place.is_dir()))
        }));
        names.sort();
        names.dedup();
        let options = names.into_iter().flat_map(|(name, is_folder)| match self.style {
            Style::Grep if is_folder => vec![format!("--exclude-dir={name}")],
            Style::Grep | Style::Exclude => vec![format!("--exclude={name}")],
            Style::Ripgrep => vec!["-g".into(), format!("!{name}")],
            Style::Find if is_folder => vec!["-not".into(), "-path".into(), format!("*/{name}/*")],
            Style::Find => vec!["-not".into(), "-name".into(), name],
            Style::None => Vec::new(),
        });
        match (self.style, typed(options)) {
            (Style::None, _) => "Name a folder that does not hold it.".to_owned(),
            (Style::Find, options) => format!("To leave it out, give `find` the test: {options}"),
            (_, options) => format!("To leave it out, add: {options}"),
        }
    }
}

fn is_among(names: &[Pattern], path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| names.iter().any(|pattern| pattern.matches(&name.to_string_lossy())))
}
