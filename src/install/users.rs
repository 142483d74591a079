//! Which Hermes roots use an environment, so that only the last to leave removes the package.
//!
//! Each has a file in `site-packages/hermes_sidecar.users-v1/` that holds its path.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use super::{Environment, READABLE, ensure_file, homes, remove};
use crate::hermes::home::Home;

fn folder(environment: &Environment) -> PathBuf {
    environment.site_packages.join("hermes_sidecar.users-v1")
}

/// Notes that `root` uses the environment, unless this user may not write there.
///
/// Such a user's plugin still says what to do if the package goes away.
pub fn join(environment: &Environment, root: &Home) {
    let path = root.root().as_os_str().as_bytes();
    let name = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(path));
    let _ = fs::create_dir(folder(environment));
    let _ = ensure_file(&folder(environment).join(name), path, READABLE);
}

/// Forgets the roots where the sidecar is off, and returns the rest.
pub fn remaining(environment: &Environment) -> Vec<Home> {
    let mut roots = Vec::new();
    for entry in fs::read_dir(folder(environment)).into_iter().flatten().flatten() {
        let Ok(path) = fs::read(entry.path()) else { continue };
        let root = Home::at(OsString::from_vec(path));
        // A home that we may not look into is another user's, and counts as in use.
        if homes::all(&root).iter().any(|home| home.switch().try_exists().unwrap_or(true)) {
            roots.push(root);
        } else {
            let _ = remove(&entry.path());
        }
    }
    let _ = fs::remove_dir(folder(environment));
    roots.sort_by(|a, b| a.root().cmp(b.root()));
    roots
}
