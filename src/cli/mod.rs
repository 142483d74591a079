//! The command line: parsing, dispatch and exit codes. Each command has a file.

mod backup;
mod chat_status;
mod checkpoint;
mod completions;
mod demo;
mod doctor;
mod edit;
mod forget;
mod gates;
mod history;
mod hook;
mod interrupt;
mod lease;
mod output;
mod plugin;
mod profile;
mod progress;
#[cfg(test)]
mod reference;
mod restore;
mod salvage;
mod serve;
mod setup;
mod status;
mod stop;
mod text;
mod transcript;
mod uninstall;
mod vacuum;
mod when;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Guard Hermes Agent's history, tool calls and edits.
///
/// Every command works on the Hermes home in $HERMES_HOME, or else ~/.hermes. With
/// --profile NAME it works on that profile, and with --profile default on the root.
#[derive(Parser)]
#[command(name = "hermes-sidecar", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Work on this profile
    #[arg(long, global = true, value_name = "NAME")]
    profile: Option<String>,
}

// Only the chosen command's arguments are built: `hook` and `edit` start on every tool call.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Install the sidecar into Hermes and turn it on in every profile.
    ///
    /// New profiles and updates of Hermes are covered from then on. Run it again after an upgrade
    /// of the sidecar; it is safe to repeat. With --profile, it also covers a profile again that
    /// `uninstall` left out.
    Setup(setup::Args),
    /// Undo `setup` in every profile, or with --profile in that one alone.
    ///
    /// Hermes's history and the sidecar's backups stay. Only `setup` turns the sidecar on again.
    Uninstall(uninstall::Args),
    /// Show the whole product on a scratch home, without Hermes.
    ///
    /// Everything shown is really performed, and your own home is not touched.
    Demo(demo::Args),
    /// Run the daemon in the foreground, until SIGTERM, Ctrl-C or `stop`.
    ///
    /// This is rarely needed: the first client starts a daemon by itself.
    Serve(serve::Args),
    /// Stop the daemon, and wait until it is gone.
    Stop(stop::Args),
    /// Show whether the daemon runs, what it has done, and what needs attention.
    ///
    /// This starts no daemon, and exits 0 whether or not one runs. With --check, it exits 1 if
    /// there is a warning, a feature has gone off, or the sidecar is off in this home.
    Status(status::Args),
    /// Copy the WAL into state.db.
    ///
    /// Exits 1 if a reader or writer kept the checkpoint from finishing.
    Checkpoint(checkpoint::Args),
    /// Optimise the search indexes, rebuild state.db, and return its free space.
    ///
    /// Hermes may keep running: its writes wait. This needs free space of twice the data.
    Vacuum(vacuum::Args),
    /// Print a session's active messages as Claude-shaped JSONL.
    Transcript(transcript::Args),
    /// Keep a session from being compressed automatically, for a while.
    Lease(lease::Args),
    /// Take a verified snapshot of state.db while Hermes runs, and print its path.
    ///
    /// Snapshots taken this way are never removed automatically.
    Backup(backup::Args),
    /// Show how far back `restore` can go and what that takes on disk, or find a conversation.
    History(history::Args),
    /// Put state.db, or one conversation, back to the last commit, a time or a snapshot.
    ///
    /// It shows the change first, and can be undone. Hermes may keep running, and goes on against
    /// the restored data.
    Restore(restore::Args),
    /// Copy every readable session and message from a damaged database into a new one.
    ///
    /// It reports what was lost, and exits 0 if the new database was written.
    Salvage(salvage::Args),
    /// Remove a deleted conversation, or mask a secret, in every copy on this machine.
    ///
    /// It names the other files that have the text. Exits 1 if one of the sidecar's may still hold it.
    Forget(forget::Args),
    /// Check the installation and every profile, and exit 1 if something needs attention.
    ///
    /// The report holds paths and versions, but no message or key, so it can go into a bug report.
    Doctor(doctor::Args),
    /// Run the gates on a Hermes hook payload from stdin, and print Hermes's response.
    ///
    /// It always answers, and exits 0. The plugin that `setup` installs runs it for you.
    Hook(hook::Args),
    /// Manage the gates that check Hermes's tool calls, prompts and answers.
    Gates(gates::Args),
    /// Edit or search files by their content, and undo edits.
    ///
    /// patch, batch and read take a tool's arguments as JSON on stdin and print its result as JSON.
    /// They exit 1 if they refuse, and then no file has changed.
    Edit(edit::Args),
    /// Print a shell's completion script.
    Completions(completions::Args),
    /// Answer the Hermes plugin. Not a stable interface.
    #[command(hide = true)]
    Plugin(plugin::Args),
}

/// Runs the command named in the process's arguments.
pub fn run() -> ExitCode {
    let Cli { command, profile } = Cli::parse();
    let entered = profile.as_deref().map_or(Ok(()), profile::enter);
    entered.and_then(|()| dispatch(command)).unwrap_or_else(|error| {
        if output::is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn dispatch(command: Command) -> anyhow::Result<ExitCode> {
    match command {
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
        Command::History(args) => history::run(args),
        Command::Restore(args) => restore::run(args),
        Command::Salvage(args) => salvage::run(args),
        Command::Forget(args) => forget::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Hook(args) => hook::run(args),
        Command::Gates(args) => gates::run(args),
        Command::Edit(args) => edit::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Plugin(args) => plugin::run(args),
    }
}
