//! The layout that Hermes's own package manager, `pm`, keeps in a root.
//!
//! Hermes runs from a source checkout. Its dependencies are in a virtual environment,
//! `installs/KEY/environments/ID/venv`, called a generation. An update builds another generation
//! and selects it in `installs/KEY/facts.json`.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use sha2::{Digest, Sha256};

use super::Home;

/// The variable that keeps an import of Hermes from finishing an update, which downloads packages.
pub const NO_INSTALLS: &str = "HERMES_DISABLE_LAZY_INSTALLS";

/// Where a checkout keeps the command that every other `hermes` forwards to.
const LAUNCHER: &str = ".hermes/bin/hermes";

/// The checkout that a launcher starts, if it is one of `pm`'s.
pub fn checkout_of(launcher: &Path) -> Option<&Path> {
    launcher.ancestors().nth(3).filter(|_| launcher.ends_with(LAUNCHER))
}

/// The Python of the generation with which a checkout runs, if `pm` has built one.
///
/// A root that has not run the checkout yet gets that of the root that installed it.
pub fn python_for(checkout: &Path, root: &Home) -> Option<PathBuf> {
    let checkout = checkout.canonicalize().ok()?;
    let digest = Sha256::digest(checkout.as_os_str().as_bytes());
    let key: String = digest[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    let default_root = env::home_dir().map(|user| user.join(".hermes"));
    let roots = [Some(root.root()), checkout.parent(), default_root.as_deref()];
    roots.into_iter().flatten().find_map(|root| selected(&root.join("installs").join(&key)))
}

/// The Python that has taken the place of one in an earlier generation. Any other is returned as is.
pub fn successor(python: PathBuf) -> PathBuf {
    let generations = python.ancestors().nth(4).filter(|folder| folder.ends_with("environments"));
    generations.and_then(Path::parent).and_then(selected).unwrap_or(python)
}

fn selected(install: &Path) -> Option<PathBuf> {
    let text = fs::read_to_string(install.join("facts.json")).ok()?;
    let facts: serde_json::Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    Some(Path::new(facts["packages"]["venv"]["environment"].as_str()?).join("bin/python"))
}
