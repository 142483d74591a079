//! The Python package, the binary and the .pth file in Hermes's environment.
//!
//! A wheel's files belong to pip and are left to it. Without a wheel, the package
//! embedded here is written out with a copy of this binary, so that it outlives the build.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::environment::answer;
use super::{Account, Environment, READABLE, ensure_file, holds, remove};
use crate::hermes::home::Home;
use crate::sys::files;

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/package_files.rs"));
const PTH: &[u8] = include_bytes!("../../python/hermes_sidecar.pth");
const BINARY: &str = "bin/hermes-sidecar";
/// Where the survey of the environment is kept, in a package that we wrote.
pub const SURVEY: &str = "__pycache__/survey.json";
/// Where the adapter keeps its index of Hermes there.
const INDEX: &str = "__pycache__/index";
const STAGING: &str = ".hermes_sidecar.staging";
const EXECUTABLE: u32 = 0o755;

/// How the installed package compares with this binary's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Missing,
    /// Another build's, or damaged.
    Different,
    Current,
}

pub fn folder(environment: &Environment) -> PathBuf {
    environment.site_packages.join("hermes_sidecar")
}

fn pth(environment: &Environment) -> PathBuf {
    environment.site_packages.join("hermes_sidecar.pth")
}

/// Where `setup` puts its copy of the binary.
pub(super) fn binary(environment: &Environment) -> PathBuf {
    folder(environment).join(BINARY)
}

pub(super) fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o100 != 0)
}

/// The version of the wheel that is installed, if one is.
pub fn wheel_version(environment: &Environment) -> Option<String> {
    fs::read_dir(&environment.site_packages).ok()?.flatten().find_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        Some(name.strip_prefix("hermes_sidecar-")?.strip_suffix(".dist-info")?.to_owned())
    })
}

pub fn state(environment: &Environment) -> anyhow::Result<State> {
    let folder = folder(environment);
    if !folder.join("__init__.py").exists() {
        return Ok(State::Missing);
    }
    let current = FILES.iter().all(|(name, content)| holds(&folder.join(name), content))
        && match wheel_version(environment) {
            Some(version) => version == env!("CARGO_PKG_VERSION"),
            None => {
                let copy = binary(environment);
                is_executable(&copy) && holds(&copy, &own_binary()?)
            }
        };
    Ok(if current { State::Current } else { State::Different })
}

/// Installs or refreshes the package. The caller holds the environment's lock.
pub fn install(environment: &Environment, account: &mut Account) -> anyhow::Result<()> {
    let folder = folder(environment);
    match (state(environment)?, wheel_version(environment)) {
        (State::Current, None) => account.remark("the Python package and the binary are current"),
        (State::Current, Some(version)) => {
            account.remark(format!("using the wheel that pip installed, version {version}"));
            remove(&folder.join(SURVEY))?;
            remove(&folder.join(INDEX))?;
            if remove(&folder.join("bin"))? {
                account.change("removed an earlier copy of the binary: the wheel's is in use");
            }
        }
        (_, Some(version)) => bail!(
            "pip installed hermes-sidecar {version} in {}, and its files differ from this build's
  To use this build: `pip uninstall hermes-sidecar` there, then run `setup` again
  To use the wheel: reinstall it, then run the `hermes-sidecar setup` that comes with it",
            environment.site_packages.display()
        ),
        (state, None) => {
            replace_package(environment).with_context(|| {
                format!("cannot install into {}", environment.site_packages.display())
            })?;
            let verb = if state == State::Missing { "installed" } else { "refreshed" };
            account.change(format!(
                "{verb} the Python package and the binary in {}",
                folder.display()
            ));
        }
    }
    // Last, so that Python never starts a shim that is not there yet.
    if ensure_file(&pth(environment), PTH, READABLE)? {
        account.change(format!("wrote {}, which starts the shim", pth(environment).display()));
    }
    Ok(())
}

/// Does ahead of time what Hermes's first start would, where it holds up nobody.
///
/// Inside a starting Hermes the same work takes many times as long, since every file that it reads
/// means waiting for Python's lock, and Hermes drops a plugin that takes ten seconds to load.
pub(super) fn warm_up(environment: &Environment, root: &Home) {
    let mut command = environment.script(include_str!("scripts/warm_up.py"));
    command.arg(&environment.site_packages).env("HERMES_HOME", root.root());
    // If this fails, the first start does the work.
    let _ = answer::<()>(command.env_remove("HERMES_SIDECAR"));
}

/// Removes what [`install`] wrote. The caller holds the environment's lock.
pub fn uninstall(environment: &Environment, account: &mut Account) -> anyhow::Result<()> {
    let folder = folder(environment);
    let ours = match wheel_version(environment) {
        Some(_) => {
            account.remark(
                "left the wheel, which is idle now; `pip uninstall hermes-sidecar` removes it",
            );
            vec![folder.join("bin"), folder.join(SURVEY), folder.join(INDEX)]
        }
        None => vec![pth(environment), folder, environment.site_packages.join(STAGING)],
    };
    for path in ours {
        if remove(&path)? {
            account.change(format!("removed {}", path.display()));
        }
    }
    Ok(())
}

pub fn own_binary() -> anyhow::Result<Vec<u8>> {
    // The link still leads to this binary after a rebuild has replaced its file.
    fs::read("/proc/self/exe")
        .or_else(|_| fs::read(std::env::current_exe()?))
        .context("cannot read this program's own file")
}

/// Builds the package beside the old one and swaps them, so that no mix of the two is ever seen.
fn replace_package(environment: &Environment) -> anyhow::Result<()> {
    let staging = environment.site_packages.join(STAGING);
    remove(&staging)?;
    let outcome = write_package(&staging).and_then(|()| swap(&staging, &folder(environment)));
    // NFS cannot remove a binary that still runs; the next refresh will.
    let _ = remove(&staging);
    outcome?;
    Ok(files::sync_folder(&environment.site_packages)?)
}

fn write_package(root: &Path) -> anyhow::Result<()> {
    let binary = own_binary()?;
    let sources = FILES.iter().map(|&(name, content)| (name, content, READABLE));
    for (name, content, mode) in sources.chain([(BINARY, &binary[..], EXECUTABLE)]) {
        let path = root.join(name);
        fs::create_dir_all(path.parent().expect("joined to the root"))?;
        for folder in path.ancestors().skip(1).take_while(|folder| folder.starts_with(root)) {
            fs::set_permissions(folder, Permissions::from_mode(EXECUTABLE))?;
        }
        let mut file = File::create(&path)?;
        file.write_all(content)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        // Hermes gives a plugin ten seconds to load, and on macOS each `sync_all` would empty the
        // drive's cache. The caller has that done once.
        nix::unistd::fsync(&file)?;
    }
    Ok(())
}

/// Puts `new` at `target`. What was there is left at `new`, or removed.
fn swap(new: &Path, target: &Path) -> anyhow::Result<()> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
        if renameat2(AT_FDCWD, new, AT_FDCWD, target, RenameFlags::RENAME_EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    let old = new.with_extension("old");
    remove(&old)?;
    if target.symlink_metadata().is_ok() {
        fs::rename(target, &old)?;
    }
    fs::rename(new, target)?;
    let _ = remove(&old);
    Ok(())
}
