//! Which running Hermes processes open `state.db` themselves, and why.
//!
//! A shim that falls back to stock writes its reason to `.cache/bypass/PID`, and removes
//! the file when it has a daemon again.

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;

use crate::hermes::home::Home;

pub fn warnings(home: &Home) -> Vec<String> {
    let entries =
        std::fs::read_dir(home.cache_dir().join("bypass")).into_iter().flatten().flatten();
    let warnings = entries.filter_map(|entry| {
        let pid = entry.file_name().to_str()?.parse().ok().filter(|pid| *pid > 0)?;
        if kill(Pid::from_raw(pid), None) == Err(Errno::ESRCH) {
            let _ = std::fs::remove_file(entry.path());
            return None;
        }
        let why = std::fs::read_to_string(entry.path()).ok()?;
        Some(format!("process {pid} opens state.db itself, as stock Hermes does: {why}"))
    });
    warnings.collect()
}
