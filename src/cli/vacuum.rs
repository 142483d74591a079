//! `hermes-sidecar vacuum`.

use std::process::ExitCode;

use indicatif::HumanBytes;

use super::output::{self, say};
use crate::client::Client;
use crate::hermes::home::Home;

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    let size = || home.state_db().metadata().map_or(0, |about| about.len());
    let before = size();
    Client::connect_or_start(&home)?.vacuum()?;
    if args.json {
        output::json(&serde_json::json!({"bytes_before": before, "bytes_after": size()}))?;
    } else {
        say!("Vacuumed state.db from {} to {}.", HumanBytes(before), HumanBytes(size()));
    }
    Ok(ExitCode::SUCCESS)
}
