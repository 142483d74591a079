//! Parsing each manifest once in a runner that stays, since that is most of a call's work.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::mistakes::slips;
use crate::gate::manifest::Manifest;
use crate::gate::text::json;

#[derive(Clone)]
pub struct Parsed {
    pub manifest: Manifest,
    /// The first misspelling in it that keeps a gate from firing, with the file and the gate.
    pub slip: Option<String>,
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

fn parse(path: &Path, bytes: &[u8]) -> Result<Parsed, String> {
    let manifest: Manifest = json::parse_file(path, bytes)?;
    // An import has named those of its source, and must replace what it wrote before.
    let mut meant = manifest.gates.iter().filter(|gate| {
        manifest.source.is_none()
            && gate.enabled != Some(false)
            && [&manifest.hosts, &gate.hosts].iter().all(|it| super::admits_host(it.as_deref()))
    });
    let slip = meant.find_map(|gate| Some(super::about(path, gate, slips(gate).first()?)));
    Ok(Parsed { manifest, slip })
}
