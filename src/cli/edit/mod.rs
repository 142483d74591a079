//! `hermes-sidecar edit`.

mod undo;

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use super::output;
use crate::edit::command::{self, Options, Tool};
use crate::edit::journal::observed;
use crate::hermes::home::Home;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Replace the one place of a text in a file: {"path", "find", "replace", "encoding"}.
    Patch(PluginFlags),
    /// Make several edits, all or none: {"edits": [{"path", "find", "replace"}, ...], "encoding"}.
    Batch(PluginFlags),
    /// Show the lines that match: {"path", "query", "context_lines", "max_matches", "encoding"}.
    Read(PluginFlags),
    /// List what the file tools changed, or take back one edit.
    ///
    /// With an ID, it shows the change and asks. Later edits of other lines stay, and the ID of an
    /// undo takes back that undo. Without one, it takes back the newest edit that still stands.
    Undo(undo::Args),
    /// Journal an edit that the plugin has seen Hermes make.
    #[command(hide = true)]
    Record,
}

// Between the plugin and the binary of the same release, and no part of the interface.
#[derive(clap::Args)]
struct PluginFlags {
    #[arg(long, hide = true)]
    preview: bool,
    #[arg(long, hide = true)]
    root: Option<PathBuf>,
    #[arg(long, hide = true)]
    hide_keys: bool,
    #[arg(long, hide = true)]
    session: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (tool, PluginFlags { preview, root, hide_keys, session }) = match args.action {
        Action::Patch(flags) => (Tool::Patch, flags),
        Action::Batch(flags) => (Tool::Batch, flags),
        Action::Read(flags) => (Tool::Read, flags),
        Action::Undo(args) => return undo::run(&args),
        Action::Record => {
            observed::record(&Home::from_env()?, &input()?).map_err(anyhow::Error::msg)?;
            return Ok(ExitCode::SUCCESS);
        }
    };
    // Copies of remote files are thrown away, so there is nothing to undo or recover.
    let home = Home::from_env().ok().filter(|_| root.is_none());
    let result =
        command::run(tool, &input()?, &Options { home, preview, root, hide_keys, session });
    answer(&result)
}

/// Prints a result. The exit status says what happened to the files even if nobody reads it.
fn answer(result: &serde_json::Value) -> anyhow::Result<ExitCode> {
    if let Err(error) = output::json(result)
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        eprintln!("warning: cannot print the result: {error}");
    }
    Ok(if result["success"] == true { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn input() -> anyhow::Result<Vec<u8>> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input).context("cannot read the arguments from stdin")?;
    Ok(input)
}
