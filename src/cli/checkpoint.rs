//! `hermes-sidecar checkpoint`.

use std::process::ExitCode;

use super::output::{self, say};
use crate::client::Client;
use crate::hermes::home::Home;
use crate::state::CheckpointMode;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, ignore_case = true, default_value = "truncate")]
    mode: Mode,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    /// Copy what can be copied without waiting.
    Passive,
    /// Take a turn among the writers, copy everything, and empty the WAL.
    Truncate,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mode = match args.mode {
        Mode::Passive => CheckpointMode::Passive,
        Mode::Truncate => CheckpointMode::Truncate,
    };
    let done = Client::connect_or_start(&Home::from_env()?)?.checkpoint(mode)?;
    if args.json {
        output::json(&done)?;
    } else if done.frames < 0 && !done.busy {
        say!("state.db is not in WAL mode, so there is nothing to copy.");
    } else if done.mode == CheckpointMode::Passive {
        say!("Checkpoint PASSIVE: {} of {} frames are in state.db.", done.copied, done.frames);
    } else if !done.busy {
        say!("Checkpoint TRUNCATE: the WAL is empty.");
    }
    anyhow::ensure!(
        !done.busy,
        "the checkpoint is busy: a reader or writer is in its way; try again later"
    );
    Ok(ExitCode::SUCCESS)
}
