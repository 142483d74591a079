//! Parsing each manifest once in a runner that stays, since that is most of a call's work.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::gate::manifest::Manifest;
use crate::gate::text::json;

thread_local! {
    /// For each file, the bytes that it last loaded from.
    static PARSED: RefCell<HashMap<PathBuf, (Vec<u8>, Manifest)>> = RefCell::default();
}

/// The manifest in `bytes`, which were read from `path`.
pub fn manifest(path: &Path, bytes: &[u8]) -> Result<Manifest, String> {
    PARSED.with_borrow_mut(|parsed| {
        if parsed.get(path).is_none_or(|(known, _)| known != bytes) {
            parsed.insert(path.into(), (bytes.into(), json::parse_file(path, bytes)?));
        }
        Ok(parsed[path].1.clone())
    })
}
