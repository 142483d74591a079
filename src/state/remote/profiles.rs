//! One repository for a root and its profiles.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::receipt::Receipt;
use super::restic::{Restic, missing_file};
use crate::config::{BackupSettings, Config};
use crate::hermes::home::Home;
use crate::state::files::Store;
use crate::sys::files;
use crate::sys::ticker::Ticker;

/// A profile's files can be edited while it has no daemon to see that.
const LONGEST_UNSEEN: Duration = Duration::from_secs(24 * 3600);

/// The settings to ship by: the root's, for a profile that says nothing of a repository.
pub fn settings(home: &Home) -> BackupSettings {
    let own = Config::in_force(home).backup;
    home.parent().filter(|_| own.remote.is_none()).map_or(own, |it| Config::in_force(&it).backup)
}

/// Whether the home has a repository, its own or its root's.
pub fn has_repository(home: &Home) -> bool {
    Restic::configured(home, &settings(home)).is_some()
}

/// The files that the home's own settings name for restic, and that are not there.
pub fn missing_files(home: &Home) -> Vec<PathBuf> {
    let variables = Config::in_force(home).backup.remote_env;
    variables.iter().filter_map(|(name, value)| missing_file(name, value)).collect()
}

/// Waits for the turn to make a repository, since two `restic init` at once would ruin it.
/// Says also whether one may be made: if the root has shipped to it, it has only gone missing.
pub fn turn_to_create(home: &Home, restic: &Restic) -> (Option<File>, bool) {
    let root = home.shared_root();
    let turn = File::create(root.cache_dir().join("restic-init.lock")).ok();
    let turn = turn.filter(|file| file.lock().is_ok());
    (turn, Receipt::load(&root, restic).shipped.is_none())
}

/// It is written each time that the root has had the profile ship.
fn mark(profile: &Home) -> PathBuf {
    profile.cache_dir().join("shipped-by-root")
}

fn may_have_news(profile: &Home) -> bool {
    let changed = |path: &Path| path.metadata().and_then(|about| about.modified()).ok();
    let last =
        changed(&mark(profile)).filter(|it| it.elapsed().is_ok_and(|age| age < LONGEST_UNSEEN));
    let database = profile.state_db();
    let places =
        [files::companion(&database, "-wal"), database, Store::of(profile).folder().into()];
    last.is_none() || places.into_iter().any(|place| changed(&place) > last)
}

/// Has each profile ship that may have something new, one after another. A profile that nobody
/// uses has no daemon that would.
pub fn ship_dormant(root: &Home, ticker: &Ticker) {
    let entries = std::fs::read_dir(root.profiles_dir()).into_iter().flatten().flatten();
    for path in entries.map(|entry| entry.path()) {
        let home = Home::at(&path);
        let Some(restic) = Restic::configured(&home, &settings(&home)) else { continue };
        if !home.is_enabled() || (Receipt::load(&home, &restic).is_good() && !may_have_news(&home))
        {
            continue;
        }
        let started = std::env::current_exe().and_then(|binary| {
            let mut command = Command::new(binary);
            command.args(["history", "--wait"]).env("HERMES_HOME", &path);
            // A failure is on the profile's receipt.
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        });
        match started {
            Ok(mut child) => {
                while matches!(child.try_wait(), Ok(None)) {
                    if !ticker.sleep(Duration::from_millis(200)) {
                        return;
                    }
                }
                // Without the mark, it is only asked again.
                let _ = files::replace_unsynced(&mark(&home), b"", files::PRIVATE);
            }
            Err(error) => {
                tracing::warn!(%error, profile = %path.display(), "cannot ship a profile")
            }
        }
    }
}
