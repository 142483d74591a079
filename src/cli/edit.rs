//! `hermes-sidecar edit`.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::json;

use super::output::{self, say};
use crate::edit::command::{self, Options, Tool};
use crate::edit::journal;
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
    /// Revert the last edit or batch, unless one of its files has changed since.
    Undo {
        /// Print the result as JSON.
        #[arg(long)]
        json: bool,
    },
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
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (tool, PluginFlags { preview, root, hide_keys }) = match args.action {
        Action::Patch(flags) => (Tool::Patch, flags),
        Action::Batch(flags) => (Tool::Batch, flags),
        Action::Read(flags) => (Tool::Read, flags),
        Action::Undo { json } => return undo(json),
    };
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input).context("cannot read the arguments from stdin")?;
    // Copies of remote files are thrown away, so there is nothing to undo or recover.
    let home = Home::from_env().ok().filter(|_| root.is_none());
    let result = command::run(tool, &input, &Options { home, preview, root, hide_keys });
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

fn undo(as_json: bool) -> anyhow::Result<ExitCode> {
    let outcome = journal::undo(&Home::from_env()?);
    if as_json {
        return answer(&match outcome {
            Ok(paths) => {
                json!({"success": true, "files": paths.iter().map(|p| p.to_string_lossy()).collect::<Vec<_>>()})
            }
            Err(error) => json!({"success": false, "error": error}),
        });
    }
    for path in outcome.map_err(anyhow::Error::msg)? {
        say!("Reverted {}", path.display());
    }
    Ok(ExitCode::SUCCESS)
}
