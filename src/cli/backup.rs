//! `hermes-sidecar backup`.

use std::process::ExitCode;

use indicatif::{HumanBytes, HumanDuration};

use super::output::{self, say};
use super::progress;
use crate::client::Client;
use crate::hermes::home::Home;
use crate::state;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON.
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the snapshots, newest first.
    List,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    match args.action {
        Some(Action::List) => list(&home, args.json)?,
        None => take(&home, args.json)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn take(home: &Home, json: bool) -> anyhow::Result<()> {
    let mut client = Client::connect_or_start(home)?;
    let taken = progress::with_bar(|progress| client.backup(progress));
    match taken? {
        snapshot if json => output::json(&snapshot)?,
        snapshot => say!("{}", snapshot.path.display()),
    }
    Ok(())
}

fn list(home: &Home, json: bool) -> anyhow::Result<()> {
    let snapshots = state::snapshots(home);
    if json {
        return Ok(output::json(&snapshots)?);
    }
    if snapshots.is_empty() {
        say!("No snapshots yet; `hermes-sidecar backup` takes one.");
    }
    for snapshot in snapshots {
        let (age, size) = (
            format!("{} ago", HumanDuration(snapshot.age())),
            HumanBytes(snapshot.bytes).to_string(),
        );
        say!("{age:<15} {:<14} {size:>10}  {}", snapshot.kind.name(), snapshot.path.display());
    }
    Ok(())
}
