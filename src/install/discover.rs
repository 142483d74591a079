//! Finding Hermes's Python environment, however Hermes was installed.
//!
//! A candidate is an interpreter, or a source checkout for which Hermes builds environments itself.

use std::collections::HashSet;
use std::env;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::switch::Switch;
use super::{Environment, homes};
use crate::hermes::home::{Home, installs};

/// How many launchers may stand between the `hermes` command and its Python.
const LAUNCHER_DEPTH: usize = 4;
const LAUNCHER_BYTES: u64 = 16 * 1024;

/// The environments that the sidecar was installed in, or that an update has put in their place.
pub fn recorded(root: &Home) -> Vec<Environment> {
    from_records(root, homes::recorded_pythons)
}

/// The recorded environments, with those that an update has replaced and not yet removed.
pub fn ever_used(root: &Home) -> Vec<Environment> {
    from_records(root, |home| Switch::read(home).pythons)
}

fn from_records(root: &Home, pythons: fn(&Home) -> Vec<PathBuf>) -> Vec<Environment> {
    let homes = homes::all(root);
    let checkouts: Vec<_> = homes.iter().flat_map(|home| Switch::read(home).checkouts).collect();
    let mut found: Vec<_> = with_hermes(checkouts.clone()).collect();
    let mut tried: HashSet<_> = found.iter().map(|known| known.python.clone()).collect();
    for python in homes.iter().flat_map(pythons).filter(|python| tried.insert(python.clone())) {
        // An earlier generation may have no Hermes but the checkout's.
        let with_a_checkout =
            || checkouts.iter().find_map(|at| Environment::of_checkout(&python, at).ok());
        found.extend(Environment::of(&python).ok().or_else(with_a_checkout));
    }
    distinct(found)
}

/// The environment in which a running Hermes would start again, from its interpreter and `sys.path`.
pub fn of_process(python: &Path, module_path: Vec<PathBuf>) -> anyhow::Result<Environment> {
    let folders = module_path.into_iter().filter(|entry| entry.is_dir());
    with_hermes(folders).next().map_or_else(|| Environment::of(python), Ok)
}

/// The environment of the `hermes` command on `PATH`.
pub fn of_command() -> Option<Environment> {
    with_hermes(on_path("hermes").flat_map(|hermes| behind(&hermes, 0))).next()
}

/// The recorded environments. Failing those, the command's; failing that, the first in a usual place.
pub fn recorded_or_found(root: &Home) -> Vec<Environment> {
    let mut found = recorded(root);
    if found.is_empty() {
        found.extend(of_command().or_else(|| with_hermes(usual_places(root)).next()));
    }
    found
}

/// Keeps the first of the interpreters that share their packages.
pub fn distinct(environments: impl IntoIterator<Item = Environment>) -> Vec<Environment> {
    let mut seen = HashSet::new();
    environments.into_iter().filter(|found| seen.insert(found.site_packages.clone())).collect()
}

/// Takes an interpreter, the folder of a virtual environment or of Hermes's source, or a `hermes` command.
pub fn named(path: &Path) -> anyhow::Result<Environment> {
    if path.is_dir() {
        return of_checkout(path).unwrap_or_else(|| Environment::of(&path.join("bin/python")));
    }
    if path.ends_with("hermes") {
        let found = with_hermes(behind(path, 0)).next();
        return found.ok_or_else(|| anyhow::anyhow!("{} leads to no Python", path.display()));
    }
    Environment::of(path)
}

fn with_hermes(candidates: impl IntoIterator<Item = PathBuf>) -> impl Iterator<Item = Environment> {
    let mut tried = HashSet::new();
    candidates.into_iter().filter(move |path| tried.insert(path.clone())).filter_map(|path| {
        if path.is_file() { Environment::of(&path).ok() } else { of_checkout(&path)?.ok() }
    })
}

/// `None` unless Hermes has built an environment for this folder.
fn of_checkout(folder: &Path) -> Option<anyhow::Result<Environment>> {
    let python = installs::python_for(folder, &homes::root().ok()?)?;
    Some(Environment::of_checkout(&python, folder))
}

fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.into_iter().map(move |folder| folder.join(name)).filter(|path| path.is_file())
}

/// The candidates that a `hermes` command may run, likeliest first. It is read, never run.
fn behind(launcher: &Path, depth: usize) -> Vec<PathBuf> {
    let Ok(launcher) = launcher.canonicalize() else { return Vec::new() };
    if let Some(checkout) = installs::checkout_of(&launcher) {
        return vec![checkout.into()];
    }
    let mut head = Vec::new();
    let read =
        File::open(&launcher).and_then(|file| file.take(LAUNCHER_BYTES).read_to_end(&mut head));
    if read.is_err() || !head.starts_with(b"#!") {
        return Vec::new();
    }
    let mut pythons = Vec::new();
    for path in paths_in(&String::from_utf8_lossy(&head[2..])) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with("python") {
            pythons.push(path);
        } else if name == "activate" {
            pythons.push(path.with_file_name("python"));
        } else if name == "hermes" && depth < LAUNCHER_DEPTH {
            pythons.extend(behind(&path, depth + 1));
        }
    }
    // All but the first are for the launcher at the top of a source checkout.
    let beside = ["python", "", "venv/bin/python", ".venv/bin/python"];
    pythons.extend(beside.map(|name| launcher.with_file_name(name)));
    pythons
}

/// The absolute paths that a script's words name, with the home folder filled in.
fn paths_in(script: &str) -> Vec<PathBuf> {
    let user = env::home_dir().unwrap_or_default();
    let words = script.lines().filter_map(shlex::split).flatten();
    let paths = words.map(|word| {
        let value = match word.split_once('=') {
            Some((name, value)) if !name.contains('/') => value,
            _ => &word,
        };
        let under_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|p| value.strip_prefix(p));
        under_home.map_or_else(|| value.into(), |rest| user.join(rest))
    });
    paths.filter(|path| path.is_absolute()).collect()
}

/// The environments in a folder of pipx or `uv tool` that are named for Hermes, or for a fork of it.
fn hermes_tools(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().as_bytes().starts_with(b"hermes-agent"));
    let mut venvs: Vec<_> = named.map(|entry| entry.path()).collect();
    venvs.sort();
    venvs
}

fn usual_places(root: &Home) -> Vec<PathBuf> {
    let user = env::home_dir().unwrap_or_default();
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let data = variable("XDG_DATA_HOME").unwrap_or_else(|| user.join(".local/share"));

    let checkouts = [
        variable("HERMES_INSTALL_DIR"),
        Some(root.root().join("hermes-agent")),
        Some(user.join(".hermes/hermes-agent")),
        Some("/usr/local/lib/hermes-agent".into()),
        Some("/opt/hermes".into()),
    ];
    let tool_folders = [
        variable("PIPX_HOME").map(|pipx| pipx.join("venvs")),
        Some(data.join("pipx/venvs")),
        Some(user.join(".local/pipx/venvs")),
        variable("UV_TOOL_DIR"),
        Some(data.join("uv/tools")),
    ];
    let venvs = (variable("VIRTUAL_ENV").into_iter())
        .chain(checkouts.iter().flatten().flat_map(|at| [at.join("venv"), at.join(".venv")]))
        .chain(tool_folders.iter().flatten().flat_map(|at| hermes_tools(at)));

    // A wheel puts this binary beside the Python that it was installed for.
    let mut pythons = Vec::from_iter(env::current_exe().map(|us| us.with_file_name("python")));
    pythons.extend(behind(&user.join(".local/bin/hermes"), 0));
    pythons.extend(checkouts.iter().flatten().cloned());
    pythons.extend(venvs.map(|venv| venv.join("bin/python")));
    pythons.extend(on_path("python3").chain(on_path("python")));
    pythons
}
