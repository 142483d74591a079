//! `hermes-sidecar doctor`.

use std::process::ExitCode;

use super::output::{self, say};
use crate::health::doctor;
use crate::install::{discover, homes};

#[derive(clap::Args)]
pub struct Args {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let root = homes::root()?;
    let report = doctor::examine(&root, &discover::recorded_or_found(&root));
    if args.json {
        output::json(&report)?;
    } else {
        say!("{report}");
    }
    Ok(if report.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
