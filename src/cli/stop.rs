//! `hermes-sidecar stop`.

use std::process::ExitCode;

use super::output::say;
use crate::client::{self, Stopped, whereabouts};
use crate::hermes::home::Home;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    match client::stop(&Home::from_env()?)? {
        None => say!("No daemon is running."),
        Some(Stopped { pid, clients: 0 }) => say!("Stopped the daemon ({}).", whereabouts(pid)),
        Some(Stopped { pid, clients }) => say!(
            "Stopped the daemon ({}). Attached clients: {clients}. They will start another \
             when they next use state.db.",
            whereabouts(pid)
        ),
    }
    Ok(ExitCode::SUCCESS)
}
