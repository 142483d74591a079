//! `hermes-sidecar setup`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{anyhow, bail};

use super::output::conclude;
use crate::health::features;
use crate::hermes::home::{self, Home};
use crate::install::{Environment, discover, homes};

const GETTING_HERMES: &str = "
  To get Hermes: see https://github.com/NousResearch/hermes-agent
  If you have it, name the Python that runs it: `hermes-sidecar setup --python PATH`
  To see the sidecar work without Hermes: `hermes-sidecar demo`";

#[derive(clap::Args)]
pub struct Args {
    /// The Python that runs Hermes, or its virtual environment [default: look for it]
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    #[arg(from_global)]
    profile: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let root = homes::root()?;
    let returning = args.profile.map(|name| homes::profile(&root, &name)).transpose()?;
    let environments = find(&root, args.python.as_deref())?;
    let mut account = crate::install::set_up(&root, &environments, returning.as_ref());
    features::overview(&root).into_iter().for_each(|line| account.advise(line));
    if account.changed() {
        account.advise(
            "Restart running Hermes processes (chat, gateway, terminal UI) to use the sidecar.",
        );
    } else if account.failures().is_empty() {
        account.advise("Everything was already in place.");
    }
    if home::switched_off() {
        account.advise(
            "HERMES_SIDECAR turns the sidecar off in this shell. Unset it before you run Hermes.",
        );
    }
    conclude(&account)
}

fn find(root: &Home, python: Option<&Path>) -> anyhow::Result<Vec<Environment>> {
    if let Some(python) = python {
        return Ok(vec![
            discover::named(python).map_err(|error| anyhow!("{error:#}{GETTING_HERMES}"))?,
        ]);
    }
    // The command may have moved to another environment since the last run.
    let found = discover::recorded_or_found(root).into_iter().chain(discover::of_command());
    match discover::distinct(found) {
        none if none.is_empty() => bail!("cannot find Hermes Agent{GETTING_HERMES}"),
        found => Ok(found),
    }
}
