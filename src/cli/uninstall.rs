//! `hermes-sidecar uninstall`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::output::conclude;
use crate::hermes::home::Home;
use crate::install::{self, Environment, discover, homes};

#[derive(clap::Args)]
pub struct Args {
    /// The Python that runs Hermes, or its virtual environment [default: those that `setup` used]
    #[arg(long, value_name = "PATH", conflicts_with = "profile")]
    python: Option<PathBuf>,
    #[arg(from_global)]
    profile: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let root = homes::root()?;
    let lock = homes::lock(&root);
    let (home, mut account) = match args.profile {
        Some(name) => {
            let profile = homes::profile(&root, &name)?;
            (profile.clone(), install::leave_out(&profile))
        }
        None => (root.clone(), install::uninstall(&root, &find(&root, args.python.as_deref())?)),
    };
    drop(lock);
    if account.changed() {
        account.advise(
            "Restart running Hermes processes to unload the plugin. state.db needs no conversion.",
        );
    } else if account.failures().is_empty() {
        account.advise(format!("The sidecar is not set up in {}.", home.root().display()));
    }
    conclude(&account)
}

fn find(root: &Home, python: Option<&Path>) -> anyhow::Result<Vec<Environment>> {
    let mut found = discover::ever_used(root);
    match python {
        Some(python) => found.push(discover::named(python)?),
        None if found.is_empty() => found = discover::recorded_or_found(root),
        None => {}
    }
    Ok(discover::distinct(found))
}
