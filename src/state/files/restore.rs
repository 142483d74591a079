//! Putting files back as they were.

use std::cell::LazyCell;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::index::{Content, Index, Kind, State, Version, Versions};
use super::look::{Memory, Purpose, look};
use super::selection::{SET_ASIDE_MARK, link_above};
use super::store::Store;
use super::{database, overwrite};
use crate::config::Config;
use crate::hermes::contents::{self, Treasure};
use crate::hermes::home::Home;
use crate::state::db::Cancel;
use crate::state::error::{Error, Result};
use crate::state::history::time;
use crate::sys::files;

const LOCK_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// Undoes the latest loss, or if nothing is lost, the latest change.
    Before,
    At(i64),
    /// What another machine's index has, by this time if one is given. It removes nothing.
    AsIn(&'a Index, Option<i64>),
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The files that stay as they are, since no version of them is that old.
    pub younger: Vec<String>,
}

pub struct Step {
    pub path: String,
    /// `None` if nothing is known of it.
    pub now: Option<State>,
    /// It is kept, or else missing.
    pub to: Version,
}

#[derive(Default)]
pub struct Restored {
    /// The time to go back to for what was there before.
    pub undo_at: i64,
    /// Where the damaged databases are now.
    pub set_aside: Vec<PathBuf>,
    /// What could not be restored. The other files were.
    pub failures: Vec<Error>,
}

/// Keeps the present, and returns the index with it.
pub(super) fn catch_up(home: &Home, store: &Store, since: i64) -> Result<Index> {
    look(home, store, &mut Memory::default(), Purpose::Restore { since }, &Cancel::default())?;
    store.index()
}

/// What a restore of the file or folder at `path` would change. The empty path is the home.
pub fn plan(home: &Home, path: &str, wanted: Wanted) -> Result<Plan> {
    let (store, _turn) = Store::enter(home)?;
    let index = catch_up(home, &store, 0)?;
    let source = if let Wanted::AsIn(other, _) = wanted { other } else { &index };
    let files = Vec::from_iter(source.under(path));
    if files.is_empty() && !path.is_empty() {
        let list = "`hermes-sidecar history files` lists what is";
        return Err(Error::NotFound(format!("no version of {path:?} is kept; {list}")));
    }
    let places_before = LazyCell::new(|| {
        before_last_mishap(&store, &files, Config::in_force(home).history.keep_micros())
    });

    let mut plan = Plan::default();
    for (number, &(path, versions)) in files.iter().enumerate() {
        let place = match wanted {
            Wanted::Before => places_before[number],
            Wanted::At(at) => {
                let is_known = |it: &Version| matches!(it.state, State::Kept(_) | State::Missing);
                let place = versions.until(at).0.iter().rposition(is_known);
                plan.younger.extend(place.is_none().then(|| path.clone()));
                place
            }
            Wanted::AsIn(_, at) => {
                let then = versions.until(at.unwrap_or(i64::MAX));
                let is_gone = |it: &Version| matches!(it.state, State::Missing | State::Excluded);
                then.last_sound().filter(|_| !then.0.last().is_some_and(is_gone))
            }
        };
        let (now, to) = (index.state(path).cloned(), place.map(|it| versions.0[it].clone()));
        if let Some(to) = to.filter(|to| Some(&to.state) != now.as_ref()) {
            plan.steps.push(Step { path: path.clone(), now, to });
        }
    }
    Ok(plan)
}

/// For each file, the place of the version to go back to, if it was part of the last loss or change.
/// A loss comes before a later change, unless it has stood for over `keep`, and so was surely meant.
fn before_last_mishap(
    store: &Store,
    files: &[(&String, &Versions)],
    keep: u64,
) -> Vec<Option<usize>> {
    let loss = |(_, it): &(&String, &Versions)| lost_at(it).zip(it.way_back());
    let change =
        |(path, it): &(&String, &Versions)| Some((it.0.last()?.seen, previous(store, path, it)?));
    let [losses, changes] =
        [Vec::from_iter(files.iter().map(loss)), files.iter().map(change).collect()];
    let last = |all: &[Option<(i64, usize)>]| all.iter().flatten().map(|(seen, _)| *seen).max();
    let last_change = last(&changes);
    let is_recent = |lost: i64| last_change.is_none_or(|changed| changed - lost <= keep as i64);
    let undoes_a_loss = last(&losses).is_some_and(|lost| files.len() == 1 || is_recent(lost));
    let mishaps = if undoes_a_loss { losses } else { changes };
    let when = last(&mishaps);
    mishaps
        .into_iter()
        .map(|it| it.filter(|(seen, _)| Some(*seen) == when).map(|(_, place)| place))
        .collect()
}

/// When the file went missing, or was damaged or emptied. One that lost most of its items counts
/// until it is changed on a later day.
fn lost_at(versions: &Versions) -> Option<i64> {
    let (lost, newest) = (versions.0[versions.way_back()? + 1].seen, versions.0.last()?);
    let is_in_use = newest.sound_content().is_some_and(|it| it.items > Some(0));
    Some(lost).filter(|lost| !is_in_use || newest.seen.abs_diff(*lost) < time::DAY)
}

/// The place of the newest sound version that differs from the present, by more than a job's run.
fn previous(store: &Store, path: &str, versions: &Versions) -> Option<usize> {
    let jobs = |version: &Version| {
        let content = version.content().filter(|_| Treasure::at(path) == Some(Treasure::CronJobs));
        contents::jobs_as_set_up(&store.read(content?).ok()?)
    };
    let newest = versions.0.last()?;
    let now = jobs(newest);
    versions.0.iter().rposition(|it| {
        it.sound_content().is_some()
            && it.state != newest.state
            && (now.is_none() || jobs(it) != now)
    })
}

/// Carries out a plan. Each file changes whole or not at all, and only once its present is kept.
pub fn restore(home: &Home, plan: &Plan) -> Result<Restored> {
    let (store, _turn) = Store::enter(home)?;
    let index = catch_up(home, &store, 0)?;
    let mut done = Restored { undo_at: time::now(), ..Restored::default() };
    // Removals come first, since a file may stand where a folder is to be.
    let (writes, removals): (Vec<_>, Vec<_>) =
        plan.steps.iter().partition(|step| step.to.content().is_some());
    for Step { path, to, .. } in removals.into_iter().chain(writes) {
        match put(home, &store, path, index.state(path), to.content()) {
            Ok(aside) => done.set_aside.extend(aside),
            Err(error) => {
                done.failures.push(Error::Unavailable(format!("cannot restore {path:?}: {error}")));
            }
        }
    }
    done.failures.extend(catch_up(home, &store, done.undo_at + 1).err());
    Ok(done)
}

/// Makes `path` hold `content`, or removes it. Returns where a damaged database was put.
pub(super) fn put(
    home: &Home,
    store: &Store,
    path: &str,
    now: Option<&State>,
    content: Option<&Content>,
) -> Result<Option<PathBuf>> {
    let file = home.root().join(path);
    if let Some(link) = link_above(home, path) {
        return Err(Error::Invalid(format!(
            "{link} is a link, and nothing is written through one"
        )));
    }
    // An empty folder holds nothing to lose, and neither does an empty file.
    let _ = fs::remove_dir(&file);
    let about = file.symlink_metadata().ok();
    let present = match now {
        _ if about.is_none() => None,
        Some(State::Kept(present)) => Some(present.kind),
        Some(State::Damaged) => Some(Kind::Database),
        _ if about.is_some_and(|it| it.is_file() && it.len() == 0) => content.map(|it| it.kind),
        _ => {
            return Err(Error::Invalid("what is there now is not kept; move it away first".into()));
        }
    };
    let is_sound = matches!(now, Some(State::Kept(_)));
    let stamp = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
    let aside = files::with_suffix(&file, &format!("{SET_ASIDE_MARK}{stamp}"));
    let failed = || Error::io("write", &file);

    let bytes = content.map(|content| store.read(content)).transpose()?.unwrap_or_default();
    let (kind, mode) = (content.map(|it| it.kind), content.map_or(0, |it| it.mode & 0o777));
    if (present, kind) == (Some(Kind::Database), Some(Kind::Database)) {
        if is_sound {
            database::write_into(&file, &bytes, store)?;
        } else {
            overwrite::overwrite(&file, &bytes, &aside).map_err(failed())?;
            database::commit_nothing(&file)?;
        }
        fs::set_permissions(&file, Permissions::from_mode(mode)).map_err(failed())?;
        return Ok(aside.exists().then_some(aside));
    }
    let _hermes_waits = contents::lock_of(path).and_then(|it| lock(&home.root().join(it)));
    let change = || {
        match present {
            Some(Kind::Database) if !is_sound => fs::rename(&file, &aside)?,
            Some(Kind::Database) => overwrite::remove(&file)?,
            Some(_) if kind != Some(Kind::File) => fs::remove_file(&file)?,
            _ => {}
        }
        let Some(kind) = kind else { return Ok(()) };
        create_folders(&file)?;
        if kind == Kind::Database {
            overwrite::move_journals(&file, &aside)?;
        }
        match kind {
            Kind::Link => symlink(std::ffi::OsStr::from_bytes(&bytes), &file),
            _ => files::replace(&file, &bytes, mode),
        }
    };
    change().map_err(failed())?;
    Ok(aside.exists().then_some(aside))
}

fn create_folders(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), |it| DirBuilder::new().recursive(true).mode(0o700).create(it))
}

/// Keeps Hermes from writing back what it read before the restore. Like Hermes, it gives up in time.
fn lock(path: &Path) -> Option<File> {
    let (file, deadline) = (File::open(path).ok()?, Instant::now() + LOCK_PATIENCE);
    while file.try_lock().is_err() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    Some(file)
}
