//! Finding the user's ssh agent, for an `sftp:` repository.
//!
//! An agent's socket changes with each login, and the daemon outlives logins. So clients note
//! their agent in a file, and the daemon takes the latest one that still answers.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use crate::hermes::home::Home;
use crate::sys::files;

const VARIABLE: &str = "SSH_AUTH_SOCK";

fn note_path(home: &Home) -> PathBuf {
    home.cache_dir().join("ssh-agents")
}

/// The noted sockets, latest first.
fn noted(home: &Home) -> Vec<PathBuf> {
    let bytes = std::fs::read(note_path(home)).unwrap_or_default();
    bytes.split(|byte| *byte == 0).map(|path| OsStr::from_bytes(path).into()).collect()
}

fn answers(socket: &PathBuf) -> bool {
    UnixStream::connect(socket).is_ok()
}

/// Lets the home's daemon use this process's agent, if it has one.
pub fn share_ssh_agent(home: &Home) {
    let Some(own) = std::env::var_os(VARIABLE).map(PathBuf::from) else { return };
    let earlier = noted(home);
    if own.is_absolute() && earlier.first() != Some(&own) {
        let earlier = earlier.iter().filter(|it| **it != own && it.exists());
        let all: Vec<_> = [&own].into_iter().chain(earlier).map(|it| it.as_os_str()).collect();
        // Without the note, a shipment that needs the agent fails, and `status` says so.
        let note = all.join(OsStr::from_bytes(b"\0"));
        let _ = files::replace_unsynced(&note_path(home), note.as_bytes(), files::PRIVATE);
    }
}

/// The variable that leads ssh to the agent. A profile may use its root's.
pub(super) fn variable(home: &Home) -> Option<(&'static str, PathBuf)> {
    let homes = [home.clone()].into_iter().chain(home.parent());
    homes.flat_map(|home| noted(&home)).find(answers).map(|socket| (VARIABLE, socket))
}
