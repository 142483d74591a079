//! Which processes hold a home's state.db open.

use std::fs;
use std::path::{Path, PathBuf};

use crate::hermes::home::Home;
use crate::sys::files::{companion, database_files, with_suffix};
use crate::wire::address;

/// The processes, other than the daemon, with a descriptor on state.db, its WAL or its shared memory.
///
/// Each is given by name and id; its arguments may hold a prompt. Those of other users
/// are seen only by root. `None` on a system without `/proc`.
pub fn past_the_daemon(home: &Home) -> Option<Vec<String>> {
    fs::read_dir("/proc/self/fd").ok()?;
    let files = database_files(&companion(&home.state_db(), ""));
    let deleted = files.each_ref().map(|file| with_suffix(file, " (deleted)"));
    let names = [files, deleted].concat();
    let holders = fs::read_dir("/proc").ok()?.flatten().filter_map(|process| {
        let pid = process.file_name().to_str()?.parse().ok()?;
        if !holds_any(&process.path(), &names) || address::lock_holder(home) == Some(pid) {
            return None;
        }
        let name = fs::read(process.path().join("comm")).ok()?;
        Some(format!("{} (pid {pid})", String::from_utf8_lossy(&name).trim_end()))
    });
    Some(holders.collect())
}

fn holds_any(process: &Path, files: &[PathBuf]) -> bool {
    let mut descriptors = fs::read_dir(process.join("fd")).into_iter().flatten().flatten();
    descriptors.any(|entry| fs::read_link(entry.path()).is_ok_and(|file| files.contains(&file)))
}
