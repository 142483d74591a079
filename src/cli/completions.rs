//! `hermes-sidecar completions`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::CommandFactory;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // The generator panics on a closed pipe, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "hermes-sidecar", &mut script);
    // For bash it spells the hyphen in our name in two ways, so that no flag would complete.
    let script = String::from_utf8(script)?.replace("hermes__subcmd__sidecar", "hermes__sidecar");
    io::stdout().lock().write_all(script.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
