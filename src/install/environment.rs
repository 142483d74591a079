//! A Python environment that holds Hermes, and asking it questions.

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::hermes::home::installs;
use crate::sys::process;

/// How long a script may run. A cold import of Hermes on a busy machine is slow.
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(120);

const DESCRIBE: &str = concat!(
    include_str!("../../python/hermes_sidecar/hermes/tree.py"),
    include_str!("../hermes/describe.py"),
);

/// A Python environment that holds Hermes.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Environment {
    pub python: PathBuf,
    pub python_version: String,
    pub hermes_version: String,
    pub site_packages: PathBuf,
    /// The `_config_version` that this Hermes puts in a new config.yaml.
    #[serde(skip_serializing)]
    pub config_version: Option<u32>,
    /// The source that Hermes runs from, if its own package manager built this environment.
    #[serde(skip)]
    pub checkout: Option<PathBuf>,
}

impl Environment {
    /// Asks an interpreter about itself. Fails if it cannot import Hermes.
    pub fn of(python: &Path) -> anyhow::Result<Self> {
        Self::describe(python, None)
    }

    /// The same for a generation, whose own copy of Hermes may be older than the checkout.
    pub(super) fn of_checkout(python: &Path, checkout: &Path) -> anyhow::Result<Self> {
        Self::describe(python, Some(&checkout.canonicalize()?))
    }

    fn describe(python: &Path, checkout: Option<&Path>) -> anyhow::Result<Self> {
        let mut command = script(python, checkout, DESCRIBE);
        let found = answer(command.env("HERMES_SIDECAR", "off"))
            .with_context(|| format!("cannot find Hermes with {}", python.display()))?;
        Ok(Self { checkout: checkout.map(Into::into), ..found })
    }

    /// A command that runs `source` with the modules that Hermes has.
    pub(super) fn script(&self, source: &str) -> Command {
        script(&self.python, self.checkout.as_deref(), source)
    }

    /// Runs `source` as Hermes would run in `home`, and decodes the JSON on its last line.
    pub fn ask<T: DeserializeOwned>(&self, source: &str, home: &Path) -> anyhow::Result<T> {
        answer(self.script(source).env("HERMES_HOME", home).env_remove("HERMES_SIDECAR"))
    }

    /// Keeps out other runs of `setup` and `uninstall` until the result is dropped.
    pub fn lock(&self) -> anyhow::Result<File> {
        let folder = File::open(&self.site_packages)
            .with_context(|| format!("cannot open {}", self.site_packages.display()))?;
        // NFS cannot lock a folder. Each step is atomic by itself, so go on without.
        let _ = fs2::FileExt::lock_exclusive(&folder);
        Ok(folder)
    }
}

impl fmt::Display for Environment {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "Hermes {} on Python {}: {}",
            self.hermes_version,
            self.python_version,
            self.python.display()
        )
    }
}

/// A command that runs `source`, without the current folder on the module path.
fn script(python: &Path, checkout: Option<&Path>, source: &str) -> Command {
    let mut command = Command::new(python);
    command.arg("-c").arg(source).env("PYTHONSAFEPATH", "1");
    if let Some(checkout) = checkout {
        command.env("PYTHONPATH", checkout).env(installs::NO_INSTALLS, "1");
    }
    command
}

/// Runs a script and decodes the JSON on the last line of its output.
pub(super) fn answer<T: DeserializeOwned>(command: &mut Command) -> anyhow::Result<T> {
    let finished = process::run_in_foreground(command, SCRIPT_TIMEOUT)?;
    if !finished.status.success() {
        let cause = last_line(&finished.stderr);
        bail!(if cause.is_empty() { finished.status.to_string() } else { cause });
    }
    serde_json::from_str(&last_line(&finished.stdout))
        .ok()
        .context("it did not answer as Python would")
}

fn last_line(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end().lines().last().unwrap_or_default().to_owned()
}
