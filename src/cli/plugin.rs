//! `hermes-sidecar plugin`: what the Hermes plugin asks the binary.

use std::io;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::json;

use super::output;
use crate::config::Config;
use crate::hermes::home::Home;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    question: Question,
}

#[derive(clap::Subcommand)]
enum Question {
    /// Read a JSON list of tool names, and print the pattern that excludes one from fuzzy repair.
    RepairExclusion,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.question {
        Question::RepairExclusion => repair_exclusion()?,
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
