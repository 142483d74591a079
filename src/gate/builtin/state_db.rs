//! `protect-state-db`: keeps the agent's hands off the live database.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::Objection;
use crate::gate::access::archives::{self, Listing, Unpacking};
use crate::gate::access::harm::{self, Reach};
use crate::gate::access::{self, resolved};
use crate::gate::shell::Command;
use crate::gate::subject::Subject;
use crate::hermes::home::STATE_DB;
use crate::hermes::toolmap;
use crate::sys::files::{FileId, companion, database_files};

const GLOB_CHARS: [char; 3] = ['*', '?', '['];
/// Matching takes time exponential in the number of stars.
const MAX_STARS: usize = 8;

pub fn check(subject: &Subject) -> Objection {
    let live = std::cell::LazyCell::new(|| live_files(&subject.home.state_db()));
    let harmed = match (subject.call.name.as_str(), subject.file()) {
        ("Write" | "Edit", Some(file)) => first_harmed(&file, Reach::Content, &live),
        _ => subject.find_command(|command| {
            harm::targets(command)
                .into_iter()
                .find_map(|(word, reach)| first_harmed(&command.path(&word)?, reach, &live))
                .or_else(|| unpacked_over(command, &Unpacking::by(command)?, subject, &live))
        })?,
    };
    Ok(harmed.map(|file| {
        format!(
            "This would delete, move, overwrite or edit {}, part of Hermes's live database, and could \
             lose or corrupt every conversation. For a copy run `hermes-sidecar backup`; to put one \
             back, ask the user to run `hermes-sidecar restore`. To read it, use `sqlite3 -readonly`. \
             Unpack an archive that may hold it into an empty folder.",
            file.display()
        )
    }))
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
    match archive.map_or(Listing::Unreadable, |file| archives::members_with(&file, STATE_DB)) {
        Listing::Members(members) => members.iter().find_map(|member| {
            first_harmed(&folder.join(unpacking.landing(member)?), Reach::Content, live)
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

fn first_harmed<'a>(path: &Path, reach: Reach, live: &'a [PathBuf]) -> Option<&'a PathBuf> {
    let file = FileId::of(path).filter(|_| reach == Reach::Content);
    let (folder, rest) = resolve_folder(path);
    let text = rest.to_string_lossy();
    let is_glob = text.contains(GLOB_CHARS) && text.matches('*').count() <= MAX_STARS;
    let pattern = is_glob.then(|| Pattern::new(&text).ok()).flatten();
    // The shell's `*` passes over hidden names, and `find`, for which `**` stands, does not.
    let options = MatchOptions {
        require_literal_separator: true,
        require_literal_leading_dot: !text.contains("**"),
        ..MatchOptions::new()
    };
    let is_named = |below: &Path| {
        let fits = |pattern: &Pattern| pattern.matches_path_with(below, options);
        below == rest || (below != Path::new("") && pattern.as_ref().is_some_and(fits))
    };
    live.iter().find(|live| {
        let mut places = live.ancestors().take(if reach == Reach::Tree { usize::MAX } else { 1 });
        (file.is_some() && file == FileId::of(live))
            || places.any(|place| place.strip_prefix(&folder).is_ok_and(is_named))
    })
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
