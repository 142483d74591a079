//! Getting a home back from the repository, on any machine.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;

use super::restic::Restic;
use super::{AS_OF_TAG, DELETED_TAG, FILES_TAG, LAST_MESSAGE_TAG, PROFILE_TAG, ROOT, TAG};
use crate::hermes::home::Home;
use crate::state::db::{Cancel, Progress};
use crate::state::error::{Error, Result};
use crate::state::files::Store;
use crate::state::history::{self, Exported};
use crate::sys::files;

/// A row of `restic snapshots --json`.
#[derive(Clone, Deserialize)]
pub struct Shipment {
    pub id: String,
    pub short_id: String,
    #[serde(default)]
    pub hostname: String,
    time: String,
    #[serde(default)]
    tags: Vec<String>,
}

impl Shipment {
    /// The time up to which it has every commit. Shipments of 0.1.0 have only restic's own time.
    pub fn at(&self) -> i64 {
        let started = || self.time.parse().map_or(0, Timestamp::as_microsecond);
        self.number(AS_OF_TAG).unwrap_or_else(started)
    }

    /// The profiles that had been deleted from the root that shipped this.
    pub fn deleted_profiles(&self) -> impl Iterator<Item = &str> {
        self.values(DELETED_TAG)
    }

    fn values(&self, prefix: &str) -> impl Iterator<Item = &str> {
        self.tags.iter().filter_map(move |tag| tag.strip_prefix(prefix))
    }

    fn number(&self, prefix: &str) -> Option<i64> {
        self.values(prefix).find_map(|value| value.parse().ok())
    }
}

/// The shipment to restore.
pub struct Choice {
    pub shipment: Shipment,
    /// The newest shipment, if it was passed over for lacking most of the history.
    pub passed_over: Option<Shipment>,
}

/// A shipment's files. They are removed when this is dropped.
pub struct Fetched {
    folder: PathBuf,
}

impl Fetched {
    /// A home that has only what was fetched.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn history(&self) -> PathBuf {
        history::folder(&Home::at(&self.folder))
    }

    /// False for a home that had no `state.db`.
    pub fn has_history(&self) -> bool {
        !history::bases(&Home::at(&self.folder)).is_empty()
    }

    /// Builds the database as of its last commit, or the last one at or before `at`.
    pub fn build(&self, at: Option<i64>, progress: &dyn Fn(Progress)) -> Result<Exported> {
        history::export(&Home::at(&self.folder), at, progress)
    }

    /// The versions of the home's other files. A shipment of 0.1.0 has none.
    pub fn files(&self) -> Store {
        Store::inside(&self.folder)
    }

    /// Makes its history the home's, in place of the one there. No daemon may run.
    pub fn hand_over_history(&self, home: &Home) -> Result<()> {
        let (own, discarded) = (history::folder(home), self.folder.join("discarded"));
        let cleared = if own.exists() { fs::rename(&own, discarded) } else { Ok(()) };
        (cleared.and_then(|()| fs::rename(self.history(), &own)))
            .and_then(|()| files::sync_folder(&home.backups_dir()))
            .map_err(Error::io("replace", &own))
    }
}

impl Drop for Fetched {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

pub struct Repository {
    restic: Restic,
    /// Oldest first.
    shipments: Vec<Shipment>,
}

impl Repository {
    /// Lists the repository of this home's settings, or else of restic's variables.
    pub fn open(home: &Home) -> Result<Self> {
        let restic = Restic::attended(home, &super::profiles::settings(home))?;
        home.create_dirs().map_err(Error::io("create", &home.cache_dir()))?;
        let mut repository = Self { restic, shipments: Vec::new() };
        let listed = repository.run(&["snapshots", "--json", "--tag", TAG].map(OsStr::new))?;
        repository.shipments = serde_json::from_str(&listed)
            .map_err(|error| Error::Unavailable(format!("cannot read restic's list: {error}")))?;
        repository.shipments.sort_by_key(Shipment::at);
        Ok(repository)
    }

    /// In the user's folder, since restic's variables may hold relative paths. Without a lock, which
    /// a read-only repository cannot take, and which the lost machine may have left behind.
    fn run(&self, arguments: &[&OsStr]) -> Result<String> {
        let arguments = [arguments, &["--no-lock".as_ref()]].concat();
        self.restic.run(Path::new("."), &arguments, &Cancel::default())
    }

    /// The names of the profiles that have shipped. The root's is `None`.
    pub fn profiles(&self) -> BTreeSet<Option<&str>> {
        let names = self.shipments.iter().flat_map(|shipment| shipment.values(PROFILE_TAG));
        // A name becomes a folder's.
        let names = names.filter(|it| !it.is_empty() && !it.starts_with('.') && !it.contains('/'));
        names.map(|name| (name != ROOT).then_some(name)).collect()
    }

    /// The shipment whose id starts with `id`, or else the profile's best one for `at`.
    pub fn choose(
        &self,
        profile: Option<&str>,
        id: Option<&str>,
        at: Option<i64>,
    ) -> Result<Choice> {
        let tag = format!("{PROFILE_TAG}{}", profile.unwrap_or(ROOT));
        let is_meant =
            |it: &&Shipment| id.map_or(it.tags.contains(&tag), |id| it.id.starts_with(id));
        let all = Vec::from_iter(self.shipments.iter().filter(is_meant));
        let shipment = best(&all, at).ok_or_else(|| {
            Error::NotFound(format!(
                "the repository has no snapshot {}; `restic snapshots` lists those that you can name",
                id.map_or(format!("with the tag {tag}"), Into::into)
            ))
        })?;
        let passed_over = all.last().filter(|newest| at.is_none() && newest.id != shipment.id);
        Ok(Choice { shipment: shipment.clone(), passed_over: passed_over.map(|it| (*it).clone()) })
    }

    pub fn fetch(&self, shipment: &Shipment, home: &Home) -> Result<Fetched> {
        // Under one name, so that the next fetch removes what an interrupted one left.
        let fetched = Fetched { folder: home.backups_dir().join("fetched") };
        let _ = fs::remove_dir_all(&fetched.folder);
        let target = fetched.history();
        (home.create_dirs().and_then(|()| files::private_dir(&home.backups_dir())))
            .and_then(|()| fs::create_dir_all(&target))
            .map_err(Error::io("create", &target))?;
        self.run(&[
            "restore".as_ref(),
            shipment.id.as_ref(),
            "--target".as_ref(),
            target.as_ref(),
        ])?;
        let shipped = Store::inside(&target);
        if shipped.folder().exists() {
            let moved = fs::rename(shipped.folder(), fetched.files().folder());
            moved.map_err(Error::io("move", shipped.folder()))?;
        }
        Ok(fetched)
    }
}

/// Without a time, the newest that has had at least half as many messages as any: a new machine's
/// Hermes may have run, and shipped its empty history, before anyone thought of restoring. For a
/// home that never had a message, its files are counted.
fn best<'a>(oldest_first: &[&'a Shipment], at: Option<i64>) -> Option<&'a Shipment> {
    let mut all = oldest_first.iter().copied();
    if let Some(at) = at {
        return all.find(|it| it.at() >= at).or(oldest_first.last().copied());
    }
    let has_messages = all.clone().any(|it| it.number(LAST_MESSAGE_TAG) > Some(0));
    let tag = if has_messages { LAST_MESSAGE_TAG } else { FILES_TAG };
    let size = |shipment: &Shipment| shipment.number(tag).unwrap_or(0);
    let most = all.clone().map(size).max()?;
    all.rfind(|shipment| size(shipment).saturating_mul(2) >= most)
}
