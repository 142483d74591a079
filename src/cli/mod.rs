//! The command line: parsing, dispatch and exit codes. Each command has a file.

mod completions;
mod doctor;
mod edit;
mod gates;
mod hook;
mod output;
mod plugin;
mod setup;
mod uninstall;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Guard Hermes Agent's history, tool calls and edits.
///
/// Every command works on the Hermes home in $HERMES_HOME, or else ~/.hermes.
#[derive(Parser)]
#[command(name = "hermes-sidecar", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Each command's help is the doc comment of its `Args`.
#[derive(Subcommand)]
enum Command {
    Setup(setup::Args),
    Uninstall(uninstall::Args),
    Doctor(doctor::Args),
    Hook(hook::Args),
    Gates(gates::Args),
    Edit(edit::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Plugin(plugin::Args),
}

/// Runs the command named in the process's arguments.
pub fn run() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Setup(args) => setup::run(args),
        Command::Uninstall(args) => uninstall::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Hook(args) => hook::run(args),
        Command::Gates(args) => gates::run(args),
        Command::Edit(args) => edit::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Plugin(args) => plugin::run(args),
    };
    outcome.unwrap_or_else(|error| {
        if output::is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
