//! `hermes-sidecar plugin`: what the Hermes plugin asks the binary.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::json;

use super::{chat_status, output};
use crate::config::Config;
use crate::gate::hook::resident;
use crate::health::alerts;
use crate::hermes::home::Home;
use crate::install::{Environment, discover, homes, upkeep};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    question: Question,
}

#[derive(clap::Subcommand)]
enum Question {
    /// Run the gates on each payload that comes on stdin, until it ends.
    Gates,
    /// Read a JSON list of tool names, and print the pattern that excludes one from fuzzy repair.
    RepairExclusion,
    /// Print the alerts that are raised.
    Alerts {
        /// Also check what may take seconds
        #[arg(long)]
        thorough: bool,
    },
    /// Print the status for `/sidecar`.
    Status,
    /// Put the package back into an environment that an update rebuilt, and print its folder.
    Mend(Caller),
    /// Cover the home, if it is a new profile of a root that is covered.
    Adopt(Caller),
}

/// The Hermes process that asks.
#[derive(clap::Args)]
struct Caller {
    /// Its `sys.executable`
    python: PathBuf,
    /// Its `sys.path`
    module_path: Vec<PathBuf>,
}

impl Caller {
    fn environment(self) -> anyhow::Result<Environment> {
        discover::of_process(&self.python, self.module_path)
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.question {
        Question::Gates => resident::serve()?,
        Question::RepairExclusion => repair_exclusion()?,
        Question::Alerts { thorough } => output::json(&alerts::look(&Home::from_env()?, thorough))?,
        Question::Status => chat_status::print(&Home::from_env()?)?,
        Question::Mend(caller) => {
            let folder = upkeep::mend(&homes::root()?, &caller.environment()?)?;
            io::stdout().write_all(folder.as_os_str().as_bytes())?;
        }
        Question::Adopt(caller) => {
            upkeep::adopt(&homes::root()?, &Home::from_env()?, &caller.environment()?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn repair_exclusion() -> anyhow::Result<()> {
    let names: Vec<String> = serde_json::from_reader(io::stdin().lock())
        .context("stdin must hold a JSON list of tool names")?;
    let (config, slip) = Config::with_slip(&Home::from_env()?);
    slip.inspect(|slip| eprintln!("{slip}"));
    let pattern = names.iter().find_map(|name| config.repair.exclusion(name));
    Ok(output::json(&json!({ "pattern": pattern }))?)
}
