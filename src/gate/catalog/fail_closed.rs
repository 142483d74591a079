//! The record that tells the plugin what to do when this binary cannot run.
//!
//! Only the binary reads manifests. It notes whether a gate fails closed, and the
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

/// A file's size, and its time in nanoseconds.
pub type Stamp = (u64, i128);

pub fn stamp(path: &Path) -> Option<Stamp> {
    let about = fs::metadata(path).ok()?;
    Some((about.len(), i128::from(about.mtime()) * 1_000_000_000 + i128::from(about.mtime_nsec())))
}

#[derive(Serialize)]
pub struct Record<'a> {
    /// A gate on tool calls that fails closed.
    pub gate: Option<&'a str>,
    pub prompt_gate: Option<&'a str>,
    /// Each file that gates come from.
    pub files: BTreeMap<String, Stamp>,
}

impl Record<'_> {
    /// Writes the record, unless it says the same already.
    pub fn write(&self, home: &Home) -> io::Result<()> {
        let path = home.cache_dir().join(NAME);
        let content = serde_json::to_vec(self)?;
        if fs::read(&path).is_ok_and(|old| old == content) {
            return Ok(());
        }
        home.create_dirs()?;
        files::replace_unsynced(&path, &content, files::PRIVATE)
    }
}
