//! The command line: parsing, dispatch and exit codes. Each command has a file.

mod backup;
mod checkpoint;
mod completions;
mod demo;
mod doctor;
mod edit;
mod gates;
mod hook;
mod lease;
mod output;
mod plugin;
#[cfg(test)]
mod reference;
mod restore;
mod serve;
mod setup;
mod status;
mod stop;
mod transcript;
mod uninstall;
mod vacuum;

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
    Demo(demo::Args),
    Serve(serve::Args),
    Stop(stop::Args),
    Status(status::Args),
    Checkpoint(checkpoint::Args),
    Vacuum(vacuum::Args),
    Transcript(transcript::Args),
    Lease(lease::Args),
    Backup(backup::Args),
    Restore(restore::Args),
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
    let command = Cli::parse().command;
    crate::logging::start(matches!(&command, Command::Serve(args) if args.is_foreground()));
    let outcome = match command {
        Command::Setup(args) => setup::run(args),
        Command::Uninstall(args) => uninstall::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Stop(args) => stop::run(args),
        Command::Status(args) => status::run(args),
        Command::Checkpoint(args) => checkpoint::run(args),
        Command::Vacuum(args) => vacuum::run(args),
        Command::Transcript(args) => transcript::run(args),
        Command::Lease(args) => lease::run(args),
        Command::Backup(args) => backup::run(args),
        Command::Restore(args) => restore::run(args),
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
