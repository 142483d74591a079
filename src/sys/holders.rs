//! Which processes have a file open.

use std::fs;
use std::path::PathBuf;

/// The id and the name of each process with a descriptor on one of `files`. Its arguments are left
/// out, since they may hold a prompt. Only root sees other users'. `None` on a system without `/proc`.
pub fn of(files: &[PathBuf]) -> Option<Vec<(i32, String)>> {
    fs::read_dir("/proc/self/fd").ok()?;
    let holders = fs::read_dir("/proc").ok()?.flatten().filter_map(|process| {
        let pid = process.file_name().to_str()?.parse().ok()?;
        let mut descriptors = fs::read_dir(process.path().join("fd")).ok()?.flatten();
        descriptors.find(|it| fs::read_link(it.path()).is_ok_and(|file| files.contains(&file)))?;
        let name = fs::read(process.path().join("comm")).ok()?;
        Some((pid, format!("{} (pid {pid})", String::from_utf8_lossy(&name).trim_end())))
    });
    Some(holders.collect())
}
