//! `hermes-sidecar forget`.

use std::process::ExitCode;

use anyhow::{Context, ensure};

use super::output::{confirm, say};
use super::progress;
use crate::client::Client;
use crate::hermes::home::Home;

#[derive(clap::Args)]
pub struct Args {
    /// The id of a session that has been deleted in Hermes.
    session: String,
    /// Do not ask.
    #[arg(long, short)]
    yes: bool,
}

pub fn run(Args { session, yes }: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    Client::connect_or_start(&home)?.check_forgettable(&session)?;
    say!("Removing session {session} from all in {}", home.backups_dir().display());
    confirm("This cannot be undone.", yes)?;
    let mut client = Client::connect_or_start(&home)?;
    let done = progress::with_bar(|progress| {
        // The next snapshot would copy what is left of it in free pages and search indexes.
        if home.state_db().exists() {
            client.vacuum().context("cannot vacuum state.db, so nothing was removed")?;
        }
        anyhow::Ok(client.forget(&session, progress)?)
    })?;
    for (path, why) in &done.left {
        eprintln!("error: {path} may still hold it ({why}); remove that yourself");
    }
    ensure!(
        done.snapshots + done.records > 0,
        "no snapshot or log that could be read has a session {session:?}; check the id"
    );
    say!("Removed it from {} snapshots and {} logged commits.", done.snapshots, done.records);
    Ok(if done.left.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
