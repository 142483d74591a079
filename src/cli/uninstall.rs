//! `hermes-sidecar uninstall`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::conclude;
use crate::install::{discover, homes};

#[derive(clap::Args)]
pub struct Args {
    /// The Python that runs Hermes, or its virtual environment [default: those that `setup` used]
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let root = homes::root()?;
    let environments = match args.python {
        Some(python) => discover::distinct(
            discover::recorded(&root).into_iter().chain([discover::named(&python)?]),
        ),
        None => discover::recorded_or_found(&root),
    };
    let mut account = crate::install::uninstall(&root, &environments);
    if account.changed() {
        account.advise(
            "Restart running Hermes processes to unload the plugin. state.db needs no conversion.",
        );
    } else if account.failures().is_empty() {
        account.advise(format!("The sidecar is not set up in {}.", root.root().display()));
    }
    conclude(&account)
}
