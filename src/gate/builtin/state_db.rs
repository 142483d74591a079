//! `protect-state-db`: keeps the agent's hands off the live databases of every profile, and off the
//! history and snapshots that could bring them back.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::Objection;
use crate::gate::access::archives::{self, Listing, Unpacking};
use crate::gate::access::find::Selection;
use crate::gate::access::harm::{self, Reach};
use crate::gate::access::{self, resolved};
use crate::gate::event::subject::Subject;
use crate::gate::shell::{Command, UNKNOWN};
use crate::hermes::home::Home;
use crate::hermes::toolmap;
use crate::sys::files::{FileId, companion, database_files};

const GLOB_CHARS: [char; 3] = ['*', '?', '['];
/// Matching takes time exponential in the number of stars.
const MAX_STARS: usize = 8;
/// How many files of the history and the snapshots a pattern is tried on.
const MAX_KEPT_FILES: usize = 10_000;

pub fn check(subject: &Subject) -> Objection {
    let homes = LazyCell::new(|| subject.home.with_relatives());
    let live = LazyCell::new(|| {
        let databases = homes.iter().map(Home::state_db).chain(subject.home.kanban_dbs());
        Vec::from_iter(databases.flat_map(|database| live_files(&database)))
    });
    let kept = LazyCell::new(|| {
        let named = homes.iter().map(Home::backups_dir);
        let mut folders = Vec::from_iter(named.flat_map(|folder| [resolved(&folder), folder]));
        folders.dedup();
        folders
    });
    let commands = &subject.reading().commands;
    let by_find = |find: &Selection, reach| {
        let reaches = |file: &Path| find.reaches(file, reach == Reach::Tree);
        let is_near = |folder: &Path| {
            find.roots()
                .map(|it| resolved(it))
                .any(|it| it.starts_with(folder) || folder.starts_with(it))
        };
        let in_kept = || kept.iter().find(|it| is_near(it) && files_in(it).any(|it| reaches(&it)));
        let in_database = live.iter().find(|file| reaches(file)).map(|file| about_database(file));
        in_database.or_else(|| in_kept().map(|folder| about_kept(folder)))
    };
    let objection = |path: &Path, reach| match path {
        _ if path == Path::new("/dev/null") => None,
        _ => {
            let target = Target::new(path, reach);
            let in_database = target.first_harmed(&live).map(|file| about_database(file));
            in_database
                .or_else(|| kept.iter().find(|it| target.harms_folder(it)).map(|it| about_kept(it)))
        }
    };
    let mut count = 0;
    match (subject.call.name.as_str(), subject.file()) {
        ("Write" | "Edit", Some(file)) => Ok(objection(&file, Reach::Content)),
        _ => subject.find_command(|command| {
            let before = &commands[..count];
            count += 1;
            let on_target = |(word, reach): (String, Reach)| match (
                Selection::behind(&word, command, before),
                command.path(&word),
            ) {
                (Some(find), _) => by_find(&find, reach),
                (None, Some(path)) => objection(&path, reach),
                // Whatever `rm backups/$name` comes to, it is in that folder.
                (None, None) => {
                    let path = resolved(&command.path(&word.replace(UNKNOWN, "_"))?);
                    kept.iter()
                        .find(|folder| path.starts_with(folder))
                        .map(|folder| about_kept(folder))
                }
            };
            let in_archive = || unpacked_over(command, &Unpacking::by(command)?, subject, &live);
            let in_cleaning = || {
                let root = resolved(&cleaned_folder(command)?);
                let is_aimed = homes.iter().any(|home| root.starts_with(home.root()));
                let holds = |it: &&PathBuf| {
                    root.starts_with(it) || (is_aimed && it.starts_with(&root) && it.exists())
                };
                kept.iter().find(holds)
            };
            (harm::targets(command).into_iter().find_map(on_target))
                .or_else(|| in_archive().map(|file| about_database(file)))
                .or_else(|| in_cleaning().map(|folder| about_kept(folder)))
        }),
    }
}

fn about_database(file: &Path) -> String {
    format!(
        "This would delete, move, overwrite or edit {}, part of a live database of Hermes's, and could \
         lose or corrupt every conversation or task in it. For a copy of state.db run `hermes-sidecar \
         backup`; to put one back, ask the user to run `hermes-sidecar restore`. To read it, use \
         `sqlite3 -readonly`. Unpack an archive that may hold it into an empty folder.",
        file.display()
    )
}

fn about_kept(folder: &Path) -> String {
    format!(
        "This would delete, move or change files in {}, the history and the snapshots from which lost \
         conversations are brought back. They are trimmed automatically. To free space, ask the user, \
         who can see their size with `hermes-sidecar history`.",
        folder.display()
    )
}

/// The folder in which `git clean` deletes whatever git does not track.
fn cleaned_folder(command: &Command) -> Option<PathBuf> {
    let args =
        command.runs("git clean").then(|| command.args()).filter(|it| !it.has("-n --dry-run"))?;
    let folder = args.values("-C").fold(PathBuf::from("."), |all, next| all.join(next));
    command.path(folder.join(args.operands().nth(1).unwrap_or(".")).to_str()?)
}

/// The files and folders of the history and the snapshots.
fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = ignore::WalkBuilder::new(folder).standard_filters(false).build();
    walk.flatten().take(MAX_KEPT_FILES).map(ignore::DirEntry::into_path)
}

/// The live file that a member of the archive would replace.
fn unpacked_over<'a>(
    command: &Command,
    unpacking: &Unpacking,
    subject: &Subject,
    live: &'a [PathBuf],
) -> Option<&'a PathBuf> {
    let folder = resolved(&command.path(&unpacking.folder)?);
    let at_risk = live.iter().find(|file| unpacking.absolute || file.starts_with(&folder))?;
    let archive = match &unpacking.archive {
        Some(name) => command.path(name).filter(|file| file.is_file()),
        // As in `zcat FILE | tar x` or `tar x < FILE`.
        None => access::read(subject).into_iter().find(|file| file.is_file()),
    };
    match archive.map_or(Listing::Unreadable, |file| archives::members_with(&file, ".db")) {
        Listing::Members(members) => members.iter().find_map(|member| {
            Target::new(&folder.join(unpacking.landing(member)?), Reach::Content).first_harmed(live)
        }),
        Listing::TooSlow => Some(at_risk),
        // Unseen, it counts in the Hermes home itself. Downloads are often unpacked in a folder
        // above that, so there it counts only if the command mentions Hermes.
        Listing::Unreadable => {
            let script = subject.call.input["command"].as_str().unwrap_or_default();
            let is_aimed = at_risk.parent() == Some(&folder) || script.contains("hermes");
            let landing = unpacking.landing(&at_risk.strip_prefix(&folder).ok()?.to_string_lossy());
            (is_aimed && landing.is_some()).then_some(at_risk)
        }
    }
}

/// The database and its side files. If it is a link, SQLite keeps them beside the real file.
fn live_files(database: &Path) -> Vec<PathBuf> {
    let named = database_files(database);
    let real = database_files(&companion(database, ""));
    if named == real { named.into() } else { [named, real].concat() }
}

/// A path that a call harms. It may be a glob pattern.
struct Target {
    reach: Reach,
    /// The file and its real path, if it is written through any link.
    file: Option<(FileId, PathBuf)>,
    folder: PathBuf,
    rest: PathBuf,
    pattern: Option<Pattern>,
}

impl Target {
    fn new(path: &Path, reach: Reach) -> Self {
        let file =
            FileId::of(path).filter(|_| reach == Reach::Content).map(|id| (id, resolved(path)));
        let (folder, rest) = resolve_folder(path);
        let text = rest.to_string_lossy();
        let is_glob = text.contains(GLOB_CHARS) && text.matches('*').count() <= MAX_STARS;
        let pattern = is_glob.then(|| Pattern::new(&text).ok()).flatten();
        Self { reach, file, folder, rest, pattern }
    }

    fn first_harmed<'a>(&self, files: &'a [PathBuf]) -> Option<&'a PathBuf> {
        let is_same =
            |file: &Path| self.file.as_ref().is_some_and(|(id, _)| FileId::of(file) == Some(*id));
        files.iter().find(|file| is_same(file) || self.takes_in(file))
    }

    fn harms_folder(&self, folder: &Path) -> bool {
        let has_match = || files_in(folder).any(|file| self.takes_in(&file));
        self.folder.join(&self.rest).starts_with(folder)
            || self.file.as_ref().is_some_and(|(_, real)| real.starts_with(folder))
            || (self.reach == Reach::Tree && self.takes_in(folder))
            || (self.pattern.is_some() && folder.starts_with(&self.folder) && has_match())
    }

    /// Whether it names the file or, for a whole tree, a folder above it.
    fn takes_in(&self, file: &Path) -> bool {
        let fits = |below: &Path, pattern: &Pattern| {
            // The shell's `*` passes over hidden names, and `find`, for which `**` stands, does not.
            let options = MatchOptions {
                require_literal_separator: true,
                require_literal_leading_dot: !pattern.as_str().contains("**"),
                ..MatchOptions::new()
            };
            below != Path::new("") && pattern.matches_path_with(below, options)
        };
        let is_named = |below: &Path| {
            below == self.rest || self.pattern.as_ref().is_some_and(|it| fits(below, it))
        };
        let levels = if self.reach == Reach::Tree { usize::MAX } else { 1 };
        file.strip_prefix(&self.folder)
            .is_ok_and(|below| below.ancestors().take(levels).any(is_named))
    }
}

/// Splits a path into its nearest folder that exists, with links resolved, and the rest.
///
/// The last name is never resolved unless a slash follows it, as with `rm`.
fn resolve_folder(path: &Path) -> (PathBuf, PathBuf) {
    let text = path.to_string_lossy();
    let names_folder = text.ends_with('/') || text.ends_with("/.") || text.ends_with("/..");
    let real = path
        .ancestors()
        .skip(usize::from(!names_folder))
        .find_map(|folder| Some((folder.canonicalize().ok()?, path.strip_prefix(folder).ok()?)));
    match real {
        Some((folder, rest)) if !rest.iter().any(|name| name == "..") => (folder, rest.into()),
        _ => (PathBuf::new(), toolmap::absolute(&text, None)),
    }
}
