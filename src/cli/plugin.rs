//! `hermes-sidecar plugin`: what the Hermes plugin asks the binary.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::json;

use super::output;
use crate::config::Config;
use crate::gate::resident;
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
    // A typo elsewhere in the file must not let one MCP tool turn into another.
    let config = Config::load(&Home::from_env()?).unwrap_or_else(|error| {
        eprintln!("{error}; using the default exclusions from fuzzy repair");
        Config::default()
    });
    let pattern = names.iter().find_map(|name| config.repair.exclusion(name));
    Ok(output::json(&json!({ "pattern": pattern }))?)
}
