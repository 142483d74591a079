//! Getting a database back from the repository, on any machine.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;

use super::restic::Restic;
use super::{LAST_MESSAGE_TAG, TAG, home_tag};
use crate::config::Config;
use crate::hermes::home::Home;
use crate::state::db::Cancel;
use crate::state::error::{Error, Result};
use crate::state::history::{self, Exported};
use crate::state::recovery::Progress;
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
    fn at(&self) -> i64 {
        self.time.parse().map_or(0, Timestamp::as_microsecond)
    }

    fn last_message_id(&self) -> i64 {
        let id = |tag: &String| tag.strip_prefix(LAST_MESSAGE_TAG)?.parse().ok();
        self.tags.iter().find_map(id).unwrap_or(0)
    }
}

/// A shipment's files. They are removed when this is dropped.
pub struct Fetched {
    pub shipment: Shipment,
    /// The newest shipment, if it was passed over for lacking most of the history.
    pub passed_over: Option<Shipment>,
    folder: PathBuf,
}

impl Fetched {
    /// Builds the database as of its last commit, or the last one at or before `at`.
    pub fn build(&self, at: Option<i64>, progress: &dyn Fn(Progress)) -> Result<Exported> {
        history::export(&Home::at(&self.folder), at, progress)
    }
}

impl Drop for Fetched {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// Fetches the shipment whose id starts with `name`, or else this home's best one for `at`.
pub fn fetch(home: &Home, name: Option<&str>, at: Option<i64>) -> Result<Fetched> {
    let config = Config::load(home).map_err(|error| Error::Invalid(error.to_string()))?;
    let restic = Restic::attended(&config.backup)?;
    let run = |folder, arguments: &[&str]| restic.run(folder, arguments, &Cancel::default());
    let listed = run(home.root(), &["snapshots", "--json", "--tag", TAG])?;
    let mut all: Vec<Shipment> = serde_json::from_str(&listed)
        .map_err(|error| Error::Unavailable(format!("cannot read restic's list: {error}")))?;
    let tag = home_tag(home);
    all.retain(|it| name.map_or(it.tags.contains(&tag), |name| it.id.starts_with(name)));
    all.sort_by_key(Shipment::at);
    let shipment = choose(&all, at).cloned().ok_or_else(|| {
        Error::NotFound(format!(
            "the repository has no snapshot {}; `restic snapshots` lists those that you can name",
            name.map_or(format!("with the tag {tag}"), Into::into)
        ))
    })?;
    let passed_over = all.pop().filter(|newest| at.is_none() && newest.id != shipment.id);

    // Under one name, so that the next fetch removes what an interrupted one left.
    let fetched = Fetched { shipment, passed_over, folder: home.backups_dir().join("fetched") };
    let target = history::folder(&Home::at(&fetched.folder));
    let _ = fs::remove_dir_all(&fetched.folder);
    (home.create_dirs().and_then(|()| files::private_dir(&home.backups_dir())))
        .and_then(|()| fs::create_dir_all(&target))
        .map_err(Error::io("create", &target))?;
    run(&target, &["restore", "--target", ".", "--", &fetched.shipment.id])?;
    Ok(fetched)
}

/// Without a time, the newest that has had at least half as many messages as any: a new machine's Hermes may have run, and
/// shipped its empty history, before anyone thought of restoring.
fn choose(oldest_first: &[Shipment], at: Option<i64>) -> Option<&Shipment> {
    let most = oldest_first.iter().map(Shipment::last_message_id).max()?;
    match at {
        Some(at) => oldest_first.iter().find(|it| it.at() >= at).or(oldest_first.last()),
        None => oldest_first.iter().rfind(|it| it.last_message_id().saturating_mul(2) >= most),
    }
}
