//! Comparing the home with the index, and keeping what differs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::HumanBytes;
use rusqlite::ffi;

use super::database::{self, Stamp};
use super::index::{Content, Index, Kind, State, Version};
use super::retention;
use super::selection::{Selection, link_above};
use super::store::{Store, hash};
use crate::config::Config;
use crate::hermes::contents::{self, CREDENTIALS, Treasure};
use crate::hermes::home::Home;
use crate::state::db::Cancel;
use crate::state::db::space::{self, RESERVE_BYTES};
use crate::state::error::{Error, Result};
use crate::state::history::time;
use crate::sys::files::{self, FileId};

const MAX_FILES: usize = 50_000;
/// A file that changed this lately may change again without a new stamp, on a coarse clock.
const SETTLING_MICROS: u64 = 2_000_000;
/// The clock that stamps files lags by up to this. A version must not be dated before it began.
const STAMP_LAG_MICROS: i64 = 10_000;
/// A database is copied again only after this many times as long as its last copy took, so that a
/// large one cannot keep a core busy. A quick copy earns no wait.
const COPY_BACKOFF: u32 = 200;
const QUICK_COPY: Duration = Duration::from_millis(100);

/// Who looks, which decides how hard.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Routine,
    /// It also checks the stored copy of each file.
    Command,
    /// It may use the last part of the disk. No version is dated before `since`, and none expires.
    /// That is 0 before the restore.
    Restore {
        since: i64,
    },
}

/// What spares the next look from reading everything again.
#[derive(Default)]
pub struct Memory {
    revision: Option<u64>,
    index: Index,
    stamps: HashMap<String, [Option<Stamp>; 3]>,
    not_before: HashMap<String, Instant>,
    has_swept: bool,
}

fn failure_note(home: &Home) -> PathBuf {
    home.cache_dir().join("files-failure")
}

/// Why the latest look did not keep everything.
pub fn failure(home: &Home) -> Option<String> {
    let cause = fs::read_to_string(failure_note(home)).ok()?;
    let is_on = Config::in_force(home).history.enabled;
    is_on.then(|| format!("new versions of the home's files are not being kept: {cause}"))
}

/// For a command: keeps what has changed, unless the history is off.
pub fn look_now(home: &Home) -> Result<()> {
    look_if_on(home, &mut Memory::default(), Purpose::Command, &Cancel::default())
}

pub fn look_if_on(home: &Home, memory: &mut Memory, why: Purpose, cancel: &Cancel) -> Result<()> {
    if !Config::in_force(home).history.enabled || !home.sidecar_dir().is_dir() {
        return Ok(());
    }
    let outcome =
        Store::enter(home).and_then(|(store, _turn)| look(home, &store, memory, why, cancel));
    // The caller has the error too.
    let _ = match &outcome {
        Ok(()) | Err(Error::Cancelled) => fs::remove_file(failure_note(home)),
        Err(error) => {
            let note = error.to_string();
            files::replace_unsynced(&failure_note(home), note.as_bytes(), files::PRIVATE)
        }
    };
    outcome
}

/// The caller has the store's lock. What can be kept is kept, even if the result is an error.
pub fn look(
    home: &Home,
    store: &Store,
    memory: &mut Memory,
    purpose: Purpose,
    cancel: &Cancel,
) -> Result<()> {
    let revision = store.revision();
    if revision != memory.revision {
        *memory = Memory { revision, index: store.index()?, ..Memory::default() };
    }
    let (config, slip) = Config::with_slip(home);
    let budget = config.history.max_bytes(files::size(&home.state_db())) / 2;
    let mut look = Look {
        home,
        store,
        purpose,
        memory,
        now: time::now(),
        max_file_bytes: config.files.max_file_bytes(),
        budget,
        room: None,
        written: BTreeSet::new(),
        changes: Vec::new(),
    };
    let selection = Selection { home, settings: &config.files };
    let looked = look.compare(&selection, cancel);
    let (credentials, now) = (credentials(&selection), look.now);
    let Look { written, changes, .. } = look;
    let is_same = changes.is_empty() && written.is_empty();
    if is_same && credentials == memory.index.credentials && memory.has_swept {
        return looked;
    }

    let mut index = Index { credentials, ..memory.index.clone() };
    for (path, version) in changes {
        index.files.entry(path).or_default().0.push(version);
    }
    // Settings with a mistake may ask to keep more than those in force do.
    if slip.is_none() && !matches!(purpose, Purpose::Restore { .. }) {
        retention::expire(&mut index, &store.sizes(), config.history.keep_micros(), budget, now);
    }
    let saved = written.iter().try_for_each(|hash| store.sync(hash)).and_then(|()| {
        (index != memory.index).then(|| store.save(&index)).transpose()?;
        store.sweep(&index)
    });
    match saved {
        Ok(()) => {
            (memory.index, memory.revision, memory.has_swept) = (index, store.revision(), true)
        }
        Err(_) => *memory = Memory::default(),
    }
    saved.and(looked)
}

fn credentials(selection: &Selection) -> BTreeMap<String, Vec<String>> {
    let has_any = |path: PathBuf| match fs::read_dir(&path) {
        Ok(mut entries) => entries.next().is_some(),
        Err(_) => files::size(&path) > 0,
    };
    let left = CREDENTIALS.iter().filter(|it| has_any(selection.home.root().join(it)));
    let names = |path| if path == ".env" { contents::env_names(selection.home) } else { vec![] };
    left.filter(|it| !selection.covers(it)).map(|it| (it.to_string(), names(*it))).collect()
}

struct Look<'a> {
    home: &'a Home,
    store: &'a Store,
    purpose: Purpose,
    memory: &'a mut Memory,
    now: i64,
    max_file_bytes: u64,
    budget: u64,
    /// The bytes and the number of files that may still be added, once that has been worked out.
    room: Option<(u64, usize)>,
    written: BTreeSet<String>,
    changes: Vec<(String, Version)>,
}

impl Look<'_> {
    fn compare(&mut self, selection: &Selection, cancel: &Cancel) -> Result<()> {
        let (found, mut outcome) = (selection.walk(), Ok(()));
        // Skills come last, since they are many, and room or time may run out.
        let (skills, others): (Vec<_>, Vec<_>) =
            found.iter().partition(|(path, _)| path.starts_with("skills/"));
        for (path, about) in others.into_iter().chain(skills) {
            match about {
                _ if cancel.is_requested() => return Err(Error::Cancelled),
                Ok(about) => outcome = outcome.and(self.compare_file(path, about)),
                Err(cause) => self.note(path, left_out(cause), self.now),
            }
        }
        let absent = self.memory.index.files.keys().filter(|path| !found.contains_key(*path));
        for path in Vec::from_iter(absent.cloned()) {
            let about = self.home.root().join(&path).symlink_metadata();
            let state = match (about, link_above(self.home, &path)) {
                _ if !selection.covers(&path) => State::Excluded,
                (_, Some(link)) => left_out(format!("{link} is a link")),
                (Err(error), _) if !is_absence(&error) => left_out(error),
                // It was being replaced while its folder was read.
                (Ok(about), _) if about.is_file() => continue,
                _ => State::Missing,
            };
            self.memory.stamps.remove(&path);
            self.note(&path, state, self.now);
        }
        outcome
    }

    fn compare_file(&mut self, path: &str, about: &Metadata) -> Result<()> {
        let file = self.home.root().join(path);
        let versions = self.memory.index.files.get(path).map_or(&[][..], |it| &it.0);
        let kind = versions.iter().rev().find_map(Version::content).map(|content| content.kind);
        let was_database = kind == Some(Kind::Database);
        let is_database = about.is_file() && (was_database || contents::is_database(path));
        let stamps = match is_database {
            // An empty WAL comes and goes with each reader.
            true => database::stamps(&file).map(|it| it.filter(|stamp| stamp.bytes > 0)),
            false => [Some(about.into()), None, None],
        };
        if self.memory.stamps.get(path) == Some(&stamps)
            || self.memory.not_before.get(path).is_some_and(|at| Instant::now() < *at)
            // Hermes is only just making it.
            || (is_database && !was_database && about.len() == 0)
        {
            return Ok(());
        }
        let state = match self.read(path, about, is_database) {
            Ok((content, bytes)) => self.keep(path, content, &bytes)?,
            Err(Error::Io { cause, .. }) if is_absence(&cause) => return Ok(()),
            Err(error) if error.is_damage() => State::Damaged,
            Err(error) if self.is_passing(&error) => return Ok(()),
            Err(error) if error.is(ffi::SQLITE_FULL) => return Err(error),
            Err(error) => left_out(error),
        };
        let changed = stamps.iter().flatten().map(|stamp| stamp.changed).max().unwrap_or(self.now);
        // What is left out may be let in by the settings, and damage may have been a bad moment.
        if matches!(&state, State::Kept(it) if (it.kind == Kind::Database) == is_database)
            && self.now.abs_diff(changed) > SETTLING_MICROS
        {
            self.memory.stamps.insert(path.into(), stamps);
        }
        self.note(path, state, changed + STAMP_LAG_MICROS);
        Ok(())
    }

    /// A restore must know that the present is not kept. Others just look again later.
    fn is_passing(&self, error: &Error) -> bool {
        error.is(ffi::SQLITE_BUSY) && !matches!(self.purpose, Purpose::Restore { .. })
    }

    fn read(&mut self, path: &str, about: &Metadata, is_db: bool) -> Result<(Content, Vec<u8>)> {
        let file = self.home.root().join(path);
        let failed = |cause| Error::Io { action: "it cannot be read".into(), cause };
        if about.len() > self.max_file_bytes {
            let limit = HumanBytes(self.max_file_bytes);
            return Err(Error::Invalid(format!("it is over {limit}, which `max_file_mb` sets")));
        }
        if about.nlink() > 1 && self.is_open_in_daemon(about.into()) {
            return Err(Error::Invalid("it is another name of state.db or sidecar.db".into()));
        }
        let (kind, bytes, items) = if about.is_symlink() {
            (Kind::Link, fs::read_link(&file).map_err(failed)?.into_os_string().into_vec(), None)
        } else if is_db || starts_as_database(&file).map_err(failed)? {
            self.require_room(about.len())?;
            let began = Instant::now();
            let copied = database::copy(&file, self.store);
            if began.elapsed() > QUICK_COPY && about.len() > 1 << 20 {
                self.memory.not_before.insert(path.into(), began + began.elapsed() * COPY_BACKOFF);
            }
            let (bytes, tasks) = copied?;
            (Kind::Database, bytes, Treasure::at(path).map(|_| tasks))
        } else {
            let bytes = fs::read(&file).map_err(failed)?;
            let items = contents::count_items(path, &bytes);
            (Kind::File, bytes, items)
        };
        let garbled = kind == Kind::File && contents::is_garbled(path, &bytes);
        let (sha256, mode) = (hash(&bytes), about.mode() & 0o777);
        Ok((Content { kind, sha256, bytes: bytes.len() as u64, mode, items, garbled }, bytes))
    }

    /// Opening and closing such a file would drop the daemon's locks on it.
    fn is_open_in_daemon(&self, file: FileId) -> bool {
        let databases = [self.home.state_db(), self.home.sidecar_db()];
        let mut all = databases.iter().flat_map(|it| files::database_files(&files::resolved(it)));
        all.any(|path| FileId::of(&path) == Some(file))
    }

    fn require_room(&self, bytes: u64) -> Result<()> {
        let reserve = if let Purpose::Restore { .. } = self.purpose { 0 } else { RESERVE_BYTES };
        space::require("keeping a version", self.store.folder(), bytes + reserve)
    }

    fn keep(&mut self, path: &str, content: Content, bytes: &[u8]) -> Result<State> {
        let present = self.memory.index.files.get(path).and_then(|it| it.0.last()?.content());
        let is_present = present.is_some_and(|it| it.sha256 == content.sha256);
        // Only what the index names is known to be whole, since a kill may have cut a write short.
        let is_stored = self.written.contains(&content.sha256)
            || match is_present {
                true if self.purpose == Purpose::Routine => self.store.has(&content.sha256),
                _ => self.store.read(&content).is_ok(),
            };
        if !is_stored {
            if let Some(cause) = self.refusal(path, content.bytes) {
                return Ok(left_out(cause));
            }
            self.require_room(content.bytes)?;
            self.store.write(&content.sha256, bytes)?;
        }
        if !is_stored || !is_present {
            self.written.insert(content.sha256.clone());
        }
        Ok(State::Kept(content))
    }

    /// Why a file that is new to the index does not fit. One that is there only replaces itself.
    fn refusal(&mut self, path: &str, bytes: u64) -> Option<String> {
        let index = &self.memory.index;
        if index.files.get(path).is_some_and(|versions| versions.last_sound().is_some()) {
            return None;
        }
        let (room, places) = self.room.get_or_insert_with(|| {
            let taken = retention::lasting_bytes(index, &self.store.sizes());
            let kept = index.files.values().filter(|it| it.last_sound().is_some()).count();
            (self.budget.saturating_sub(taken), MAX_FILES.saturating_sub(kept))
        });
        if *places == 0 {
            return Some(format!("{MAX_FILES} files are kept already"));
        }
        if bytes > *room {
            return Some("the kept files would take over half of the history's `max_mb`".into());
        }
        (*room, *places) = (*room - bytes, *places - 1);
        None
    }

    fn note(&mut self, path: &str, state: State, changed: i64) {
        let last = self.memory.index.files.get(path).and_then(|versions| versions.0.last());
        if last.is_none_or(|last| last.state != state) {
            let since = if let Purpose::Restore { since } = self.purpose { since } else { 0 };
            let earliest = last.map_or(0, |last| last.seen + 1).max(since);
            let at = changed.max(earliest).min(time::now());
            self.changes
                .push((path.into(), Version { at, seen: self.now, restored: since > 0, state }));
        }
    }
}

fn left_out(cause: impl ToString) -> State {
    State::LeftOut { cause: cause.to_string() }
}

fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn starts_as_database(file: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(file)?.take(database::MAGIC.len() as u64).read_to_end(&mut start)?;
    Ok(start == database::MAGIC)
}
