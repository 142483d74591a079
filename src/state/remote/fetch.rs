//! Getting a home back from the repository, on any machine.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::choice::{self, Choice, Shipment};
use super::restic::Restic;
use super::{PROFILE_TAG, TAG};
use crate::hermes::home::{Home, ROOT_PROFILE};
use crate::state::db::{Cancel, Progress};
use crate::state::error::{Error, Result};
use crate::state::files::Store;
use crate::state::history::{self, Exported};
use crate::sys::files;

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
        // A name becomes a folder's.
        let is_name = |it: &str| !it.is_empty() && !it.starts_with('.') && !it.contains('/');
        self.shipments.iter().map(Shipment::profile).filter(|it| it.is_none_or(is_name)).collect()
    }

    fn of_profile(&self, profile: Option<&str>) -> Vec<&Shipment> {
        self.shipments.iter().filter(|it| it.profile() == profile).collect()
    }

    /// The root's last shipment by this time.
    pub fn of_root_before(&self, at: i64) -> Option<&Shipment> {
        self.of_profile(None).into_iter().rfind(|it| it.at() <= at)
    }

    /// The name under which a profile's history has gone on, if the profile was renamed.
    pub fn new_name_of(&self, profile: &str) -> Option<&str> {
        let last = *self.of_profile(Some(profile)).last()?;
        self.shipments.iter().find(|it| it.is_renamed_from(last))?.profile()
    }

    /// Leaves only the shipment with this id, and for each other profile the newest that its
    /// machine shipped before the named profile began a new history there.
    pub fn narrow_to(&mut self, id: &str) -> Result<()> {
        let named = self.choose(None, Some(id), None)?.shipment;
        let is_there = |it: &&Shipment| it.hostname == named.hostname;
        let own = Vec::from_iter(self.of_profile(named.profile()).into_iter().filter(is_there));
        let anew =
            own.windows(2).find(|it| it[1].at() > named.at() && !it[1].reaches_back_to(it[0].at()));
        let end = anew.and_then(|pair| pair[1].since()).unwrap_or(i64::MAX);
        let goes_with_it = |it: &&Shipment| is_there(it) && it.at() < end;
        let others = self.profiles().into_iter().filter(|profile| *profile != named.profile());
        let others = others.filter_map(|it| self.of_profile(it).into_iter().rfind(goes_with_it));
        self.shipments = others.chain([&named]).cloned().collect();
        Ok(())
    }

    /// The shipment whose id starts with `id`, or else the profile's best one for `at`.
    pub fn choose(
        &self,
        profile: Option<&str>,
        id: Option<&str>,
        at: Option<i64>,
    ) -> Result<Choice> {
        let all = match id {
            Some(id) => self.shipments.iter().filter(|it| it.id.starts_with(id)).collect(),
            None => self.of_profile(profile),
        };
        let best = at.map_or_else(|| choice::newest(&all), |at| choice::as_of(&all, at));
        let shipment = best.ok_or_else(|| {
            let tag = format!("with the tag {PROFILE_TAG}{}", profile.unwrap_or(ROOT_PROFILE));
            let what = id.unwrap_or(&tag);
            Error::NotFound(format!(
                "the repository has no snapshot {what}; `restic snapshots` lists those that you can name"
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
