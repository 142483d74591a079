//! The record that tells the plugin what to do when this binary cannot run.
//!
//! Only the binary reads manifests. It notes whether a gate on tool calls fails closed, and the
//! size and time of each file that this follows from, so that the plugin can tell a stale record.
//! `plugin/gates/fail_closed.py` reads it.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::Serialize;

use crate::hermes::home::Home;
use crate::sys::files;

const NAME: &str = "fail-closed.json";

/// For each file that gates come from, its size and its time in nanoseconds.
#[derive(Default, Serialize)]
pub struct Stamps(BTreeMap<String, (u64, i128)>);

impl Stamps {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Call this before reading the file, so that a change in between makes the record stale.
    pub fn add(&mut self, name: String, path: &Path) {
        if let Ok(about) = fs::metadata(path) {
            let nanos = i128::from(about.mtime()) * 1_000_000_000 + i128::from(about.mtime_nsec());
            self.0.insert(name, (about.len(), nanos));
        }
    }
}

#[derive(Serialize)]
struct Record<'a> {
    gate: Option<&'a str>,
    files: &'a Stamps,
}

/// Writes the record, unless it says the same already.
pub fn record(home: &Home, gate: Option<&str>, stamps: &Stamps) -> io::Result<()> {
    let path = home.cache_dir().join(NAME);
    let content = serde_json::to_vec(&Record { gate, files: stamps })?;
    if fs::read(&path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    home.create_dirs()?;
    files::replace_unsynced(&path, &content, files::PRIVATE)
}
