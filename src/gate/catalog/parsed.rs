//! Parsing each manifest once in a runner that stays, since that is most of a call's work.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::mistakes::slips;
use super::{about, admits_host};
use crate::gate::manifest::Manifest;
use crate::gate::manifest::matcher::meant_tool;
use crate::gate::text::json;

#[derive(Clone)]
pub struct Parsed {
    pub manifest: Manifest,
    /// The gates that a misspelling would keep from firing, each by its place, with the cause.
    pub slips: Vec<(usize, String)>,
}

thread_local! {
    /// For each file, the bytes that it last loaded from.
    static PARSED: RefCell<HashMap<PathBuf, (Vec<u8>, Parsed)>> = RefCell::default();
}

/// The manifest in `bytes`, which were read from `path`.
pub fn manifest(path: &Path, bytes: &[u8]) -> Result<Parsed, String> {
    PARSED.with_borrow_mut(|parsed| {
        if parsed.get(path).is_none_or(|(known, _)| known != bytes) {
            parsed.insert(path.into(), (bytes.into(), parse(path, bytes)?));
        }
        Ok(parsed[path].1.clone())
    })
}

/// A misspelt tool is read as it was meant.
fn parse(path: &Path, bytes: &[u8]) -> Result<Parsed, String> {
    let (mut manifest, mut found): (Manifest, _) = (json::parse_file(path, bytes)?, Vec::new());
    // An import has named the slips of its source, where those hooks never ran either.
    let is_checked = manifest.source.is_none() && admits_host(manifest.hosts.as_deref());
    for (place, gate) in manifest.gates.iter_mut().enumerate() {
        if !is_checked || gate.enabled == Some(false) || !admits_host(gate.hosts.as_deref()) {
            continue;
        }
        let Some(slip) = slips(gate).into_iter().next() else { continue };
        found.push((place, about(path, gate, &slip)));
        gate.matcher.respell();
        if let Some(filter) = &mut gate.filter {
            filter.tool = meant_tool(&filter.tool).unwrap_or(&filter.tool).into();
        }
    }
    Ok(Parsed { manifest, slips: found })
}
