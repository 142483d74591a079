//! Which running Hermes processes open `state.db` themselves, and why.
//!
//! A shim that falls back to stock writes its reason to a file in `.cache/bypass/`, named by its
//! process id and that id's namespace. It keeps the file locked, and removes it when it has a
//! daemon again.

use std::fs::{self, File};

use crate::hermes::home::Home;
use crate::sys::namespaces;

pub fn warnings(home: &Home) -> Vec<String> {
    let entries = fs::read_dir(home.cache_dir().join("bypass")).into_iter().flatten().flatten();
    let warnings = entries.filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let (pid, namespace) = name.split_once('-')?;
        let file = File::open(entry.path()).ok()?;
        // It is locked before it is written to.
        let why = std::io::read_to_string(&file).ok().filter(|why| !why.is_empty())?;
        if fs2::FileExt::try_lock_shared(&file).is_ok() {
            let _ = fs::remove_file(entry.path());
            return None;
        }
        let is_here = namespace == namespaces::of_pids().replace(|c: char| !c.is_numeric(), "");
        let who =
            if is_here { &format!("process {pid}") } else { "a process in another container" };
        Some(format!("{who} opens state.db itself, as stock Hermes does: {why}"))
    });
    warnings.collect()
}
