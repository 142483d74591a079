//! `hermes-sidecar transcript`.

use std::io::Write;
use std::process::ExitCode;

use crate::client::Client;
use crate::hermes::home::Home;

#[derive(clap::Args)]
pub struct Args {
    /// The session's id, as `hermes sessions list` shows it.
    session: String,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let transcript =
        Client::connect_or_start(&Home::from_env()?)?.transcript(&args.session, None)?;
    std::io::stdout().lock().write_all(transcript.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
