//! `hermes-sidecar uninstall`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output::say;
use crate::install::{Changes, discover, homes, package, users};

/// Undo `setup`. Hermes's history and the sidecar's backups stay.
#[derive(clap::Args)]
pub struct Args {
    /// The Python that runs Hermes, if it is not found by itself
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let root = homes::root()?;
    let environments = discover::environments(&root, args.python.as_deref())?;
    let mut changes = Changes::new();
    for home in homes::all(&root) {
        homes::disable(&home, &mut changes)?;
    }
    for environment in &environments {
        let _lock = environment.lock()?;
        if users::remaining(environment).is_empty() {
            changes.extend(package::uninstall(environment)?);
        }
    }
    for change in changes {
        say!("{change}");
    }
    Ok(ExitCode::SUCCESS)
}
