//! One repository for a root and its profiles.

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::receipt::Receipt;
use super::restic::Restic;
use crate::config::{BackupSettings, Config};
use crate::hermes::home::Home;
use crate::sys::ticker::Ticker;

/// The settings to ship by: the root's, for a profile that says nothing of a repository.
pub fn settings(home: &Home) -> BackupSettings {
    let own = Config::in_force(home).backup;
    home.parent().filter(|_| own.remote.is_none()).map_or(own, |it| Config::in_force(&it).backup)
}

/// Whether the home has a repository, its own or its root's.
pub fn has_repository(home: &Home) -> bool {
    Restic::configured(home, &settings(home)).is_some()
}

/// Waits for the turn to make a repository, since two `restic init` at once would ruin it.
/// Says also whether one may be made: if the root has shipped to it, it has only gone missing.
pub fn turn_to_create(home: &Home, restic: &Restic) -> (Option<File>, bool) {
    let root = home.parent().unwrap_or(home.clone());
    let turn = File::create(root.cache_dir().join("restic-init.lock")).ok();
    let turn = turn.filter(|file| file.lock().is_ok());
    (turn, Receipt::load(&root, restic).shipped.is_none())
}

/// Has each profile ship that has not yet, one after another. A profile that nobody uses has no
/// daemon that would.
pub fn ship_dormant(root: &Home, ticker: &Ticker) {
    let entries = std::fs::read_dir(root.profiles_dir()).into_iter().flatten().flatten();
    for path in entries.map(|entry| entry.path()) {
        let home = Home::at(&path);
        let Some(restic) = Restic::configured(&home, &settings(&home)) else { continue };
        if !home.is_enabled() || Receipt::load(&home, &restic).is_good() {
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
            }
            Err(error) => {
                tracing::warn!(%error, profile = %path.display(), "cannot ship a profile")
            }
        }
    }
}
