//! `hermes-sidecar gates`.

mod check;
mod explain;
mod import;
mod list;
mod log;
mod replay;
mod switch;

use std::process::ExitCode;

use serde::Serialize;

use crate::gate::catalog::Catalog;
use crate::hermes::home::Home;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    List(list::Args),
    /// Turn gates or packs on
    Enable(switch::Args),
    /// Turn gates or packs off
    Disable(switch::Args),
    Explain(explain::Args),
    Check(check::Args),
    Log(log::Args),
    Import(import::Args),
    Replay(replay::Args),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    match args.command {
        Command::List(args) => list::run(&home, args)?,
        Command::Enable(args) => switch::run(&home, args, true)?,
        Command::Disable(args) => switch::run(&home, args, false)?,
        Command::Explain(args) => explain::run(&home, args)?,
        Command::Check(args) => return check::run(&home, args),
        Command::Log(args) => log::run(&home, args)?,
        Command::Import(args) => import::run(&home, args)?,
        Command::Replay(args) => replay::run(&home, args)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The home's gates with `extra` turned on, after a warning for each file that did not load.
fn catalog(home: &Home, extra: &[String]) -> anyhow::Result<Catalog> {
    let mut catalog = Catalog::load(home);
    catalog.problems.iter().for_each(|problem| eprintln!("warning: {problem}"));
    extra.iter().try_for_each(|name| catalog.try_out(name)).map_err(anyhow::Error::msg)?;
    Ok(catalog)
}

/// An enum's variant as JSON spells it, so that both forms of output agree.
fn word(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or("-").to_owned()
}

fn time(unix_seconds: f64) -> String {
    crate::hermes::clock::text(unix_seconds).unwrap_or_else(|| "-".into())
}
