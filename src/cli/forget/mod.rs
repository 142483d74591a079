//! `hermes-sidecar forget`.

mod remains;
mod secret;
mod typed;

use std::process::ExitCode;

use super::output::{confirm, say};
use super::text::one_line;
use super::{interrupt, progress};
use crate::client::Client;
use crate::hermes::home::Home;
use crate::state::archive::Cleaned;
use crate::sys::mask::Mask;

#[derive(clap::Args)]
pub struct Args {
    /// The id, or the start of the id, of a conversation that has been deleted in Hermes.
    #[arg(required_unless_present = "text", conflicts_with = "text")]
    session: Option<String>,
    /// Mask a secret in every profile. It is read from stdin, or asked for without being shown.
    #[arg(long)]
    text: bool,
    /// Do not ask.
    #[arg(long, short)]
    yes: bool,
}

pub fn run(Args { session, yes, .. }: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    let is_clean = match session {
        Some(id) => conversation(&home, &id, yes)?,
        None => secret::forget(&home, yes)?,
    };
    Ok(if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Returns whether all our copies are clean.
fn conversation(home: &Home, id: &str, yes: bool) -> anyhow::Result<bool> {
    let mut client = Client::connect_or_start(home)?;
    let found = progress::with_bar(|progress| client.check_forgettable(id, progress))?;
    say!("Removing \"{}\" from all in {}", one_line(&found.title), home.sidecar_dir().display());
    found.sessions.iter().try_for_each(|id| anyhow::Ok(say!("  session {}", one_line(id))))?;
    confirm("This cannot be undone.", yes)?;
    let (done, phrases) = interrupt::call(Client::connect_or_start(home)?, |client| {
        progress::with_bar(|progress| client.forget(&found.sessions, progress))
    })?;
    say!("Removed it from {} snapshots and {} logged commits.", done.snapshots, done.records);
    if phrases.is_empty() {
        say!("No prompt of it was long enough to look for in other files.");
    }
    conclude(home, &done, &Mask::of_all(&phrases), &found.sessions)
}

/// Says what else was removed, and what still has the text.
fn conclude(home: &Home, done: &Cleaned, text: &Mask, sessions: &[String]) -> anyhow::Result<bool> {
    if done.entries > 0 {
        say!("Removed {} entries of the gate log and the edit journal.", done.entries);
    }
    for path in &done.removed {
        say!("Removed {path}, a damaged file that could not be edited.");
    }
    for (path, why) in &done.left {
        eprintln!("error: {path} may still hold it ({why}); remove that yourself");
    }
    remains::report(home, text, sessions)?;
    Ok(done.left.is_empty())
}
