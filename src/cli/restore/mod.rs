//! `hermes-sidecar restore`.

mod all;
mod database;
mod file;
mod remote;
mod session;

use std::path::PathBuf;
use std::process::ExitCode;

use jiff::Timestamp;

use super::output::say;
use super::when;
use crate::hermes::home::Home;
use crate::state::archive::Origin;
use crate::state::files::Wanted;
use crate::state::recovery::Gap;

#[derive(clap::Args)]
pub struct Args {
    /// A snapshot's path, or its name in sidecar/backups/. With --from-remote, the id of a restic
    /// snapshot. The default is the last commit.
    #[arg(conflicts_with = "at")]
    snapshot: Option<PathBuf>,
    /// Go back to the last commit at or before this time, such as "10m ago", "yesterday 18:00"
    /// or "2026-01-31 14:05".
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    at: Option<Timestamp>,
    /// Bring back only this conversation, with its earlier and later parts and its subagents, as
    /// it last was or as it was at TIME. The start of an id is enough.
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Bring back a file, a folder or a smaller database of the home: as it was at TIME, or else
    /// before its last loss or change.
    #[arg(long, value_name = "PATH", conflicts_with = "session")]
    file: Option<PathBuf>,
    /// Restore from the restic repository in config.toml, or else in RESTIC_REPOSITORY.
    #[arg(long)]
    from_remote: bool,
    /// With --from-remote: the root and every profile, each with its files and its past.
    #[arg(long, requires = "from_remote", conflicts_with_all = ["file", "session"])]
    all: bool,
    /// Do not ask.
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (home, at) = (Home::from_env()?, args.at.map(Timestamp::as_microsecond));
    if let Some(path) = &args.file {
        match args.snapshot {
            name if args.from_remote => remote::restore_file(&home, name, path, at, args.yes)?,
            Some(_) => anyhow::bail!("a snapshot has only state.db; --file takes --at TIME"),
            None => file::restore(&home, path, at.map_or(Wanted::Before, Wanted::At), args.yes)?,
        }
        return Ok(ExitCode::SUCCESS);
    }
    match (args.snapshot, args.session) {
        (name, _) if args.all => all::restore(name, at, args.yes)?,
        (name, Some(id)) if args.from_remote => {
            let home = remote::create(&home)?;
            let (_, fetched) = remote::fetch(&home, name, at)?;
            session::restore(
                &home,
                Origin::CopiedHistory(fetched.folder().into()),
                &id,
                at,
                args.yes,
            )?;
        }
        (name, None) if args.from_remote => remote::restore(&home, name, at, args.yes)?,
        (Some(name), Some(id)) => {
            session::restore(
                &home,
                Origin::Snapshot(snapshot_path(&home, name)?),
                &id,
                None,
                args.yes,
            )?;
        }
        (Some(name), None) => {
            database::from_snapshot(&home, &snapshot_path(&home, name)?, args.yes)?
        }
        (None, Some(id)) => session::restore(&home, Origin::History, &id, at, args.yes)?,
        (None, None) => database::from_best_source(&home, at, args.yes)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn snapshot_path(home: &Home, name: PathBuf) -> std::io::Result<PathBuf> {
    let ours = home.backups_dir().join(&name);
    if !name.exists() && ours.exists() { Ok(ours) } else { std::path::absolute(name) }
}

fn warn_of(gap: Option<&Gap>) -> anyhow::Result<()> {
    if let Some(gap) = gap {
        let from = when::show(gap.from.parse()?);
        say!("The history has a gap after {from}, so later changes may be missing: {}.", gap.cause);
    }
    Ok(())
}
