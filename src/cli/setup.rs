//! `hermes-sidecar setup`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::say;
use crate::install::{Changes, discover, homes, package, users};

/// Install the sidecar into Hermes and turn it on in every profile.
///
/// Safe to repeat. Run it again after upgrading the sidecar or creating a profile.
#[derive(clap::Args)]
pub struct Args {
    /// The Python that runs Hermes, if it is not found by itself
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let root = homes::root()?;
    let environments = discover::environments(&root, args.python.as_deref())?;
    anyhow::ensure!(!environments.is_empty(), discover::NOT_FOUND);
    for environment in &environments {
        let _lock = environment.lock()?;
        let mut changes: Changes = package::install(environment)?;
        users::join(environment, &root);
        for home in homes::all(&root) {
            homes::enable(&home, environment, &mut changes)?;
        }
        for change in changes {
            say!("{change}");
        }
    }
    Ok(ExitCode::SUCCESS)
}
