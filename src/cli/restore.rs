//! `hermes-sidecar restore`.

use std::cell::RefCell;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use jiff::Timestamp;

use super::output::{confirm, say};
use super::{progress, when};
use crate::client::Client;
use crate::hermes::clock;
use crate::hermes::home::Home;
use crate::state::history::{Counts, Plan, Undo, Wanted};
use crate::state::{self, Contents, Snapshot, remote};

const KEPT: &str = "The present database is kept in sidecar/backups/.";
const UNREADABLE: &str = "state.db is missing or unreadable";

#[derive(clap::Args)]
pub struct Args {
    /// A snapshot's path, or its name in sidecar/backups/. With --from-remote, the id of a restic
    /// snapshot. The default is the last commit.
    #[arg(conflicts_with_all = ["at", "session"])]
    snapshot: Option<PathBuf>,
    /// Go back to the last commit at or before this time, such as "10m ago", "yesterday 18:00"
    /// or "2026-01-31 14:05".
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    at: Option<Timestamp>,
    /// Bring back only this conversation, as it last was or as it was at TIME.
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Restore from the restic repository in config.toml, or else in RESTIC_REPOSITORY.
    #[arg(long, conflicts_with = "session")]
    from_remote: bool,
    /// Do not ask.
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    match args.snapshot {
        name if args.from_remote => from_remote(&home, name, args.at, args.yes)?,
        Some(name) if !name.exists() && home.backups_dir().join(&name).exists() => {
            from_snapshot(&home, &home.backups_dir().join(name), args.yes)?;
        }
        Some(path) => from_snapshot(&home, &std::path::absolute(path)?, args.yes)?,
        None => {
            let wanted =
                Wanted { at: args.at.map(Timestamp::as_microsecond), session: args.session };
            from_best_source(&home, wanted, args.yes)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Restores from the history, unless the latest is wanted and a snapshot has something newer.
fn from_best_source(home: &Home, wanted: Wanted, yes: bool) -> anyhow::Result<()> {
    let wants_latest = wanted.at.is_none() && wanted.session.is_none();
    let plan = Client::connect_or_start(home)?.plan_history_restore(wanted)?;
    if let Some(kept) = state::unmended_loss(home).filter(|_| wants_latest) {
        let (what, remedy) = crate::health::history::loss(&kept);
        say!("Note: {what}, and the last commit lacks them too. {remedy}");
    }
    let is_newer = |snapshot: &Snapshot| {
        let taken = snapshot.taken_at.parse().map_or(0, Timestamp::as_microsecond);
        plan.as_ref().is_none_or(|plan| plan.gap.is_some() && taken > plan.moment.at)
    };
    match (state::last_good_snapshot(home).filter(|it| wants_latest && is_newer(it)), plan) {
        (Some(snapshot), _) => from_snapshot(home, &snapshot.path, yes),
        (None, Some(plan)) => from_history(home, plan, yes),
        (None, None) if wants_latest => bail!(
            "there is no history and no snapshot in {}; name a file to restore",
            home.backups_dir().display()
        ),
        (None, None) => {
            bail!("there is no history; `hermes-sidecar backup list` shows the snapshots")
        }
    }
}

fn from_history(home: &Home, plan: Plan, yes: bool) -> anyhow::Result<()> {
    let session = plan.wanted.session.clone();
    let what = session.as_ref().map_or("state.db".into(), |id| format!("session {id}"));
    say!("Restoring {what} as of {}", when::show(Timestamp::from_microsecond(plan.moment.at)?));
    let describe = |counts: Counts| match session {
        Some(_) if counts.sessions == 0 => "not there".into(),
        Some(_) => format!("{} messages", counts.messages),
        None => format!("{} sessions, {} messages", counts.sessions, counts.messages),
    };
    say!("  now:    {}", plan.present.map_or(UNREADABLE.into(), describe));
    say!("  after:  {}", describe(plan.after));
    if let Some(gap) = &plan.gap {
        let from = when::show(gap.from.parse()?);
        say!("The history has a gap after {from}, so later changes may be missing: {}.", gap.cause);
    }
    confirm(if session.is_some() { "Other sessions stay as they are." } else { KEPT }, yes)?;
    let mut client = Client::connect_or_start(home)?;
    let undo = progress::with_bar(|progress| client.restore_from_history(plan, progress))?;
    let id = session.unwrap_or_default();
    let id = shlex::try_quote(&id).context("the session's id has a NUL in it")?;
    match undo {
        Undo::Snapshot(kept) => return conclude(kept),
        Undo::SessionAt(at) => {
            say!("Restored. To undo it: hermes-sidecar restore --session {id} --at {at}");
        }
        Undo::Delete => say!("Restored. To undo it: hermes sessions delete {id}"),
    }
    Ok(())
}

fn from_remote(
    home: &Home,
    name: Option<PathBuf>,
    at: Option<Timestamp>,
    yes: bool,
) -> anyhow::Result<()> {
    let root = home.root();
    let created = DirBuilder::new().recursive(true).mode(0o700).create(root);
    created.with_context(|| format!("cannot create {}", root.display()))?;
    let (home, at) = (Home::at(root), at.map(Timestamp::as_microsecond));
    let name = name.map(|name| name.to_string_lossy().into_owned());
    eprintln!("Fetching the history with restic...");
    let fetched = remote::fetch(&home, name.as_deref(), at)?;
    let built = progress::with_bar(|progress| {
        let progress = RefCell::new(progress);
        fetched.build(at, &|step| progress.borrow_mut()(step))
    })?;
    if let Some(newest) = &fetched.passed_over {
        let id = &newest.short_id;
        say!("The newest copy, {id}, lacks most of the history. Name it if you want that one.");
    }
    if let Some(cause) = built.gap {
        say!("The history has a gap after this, so later changes may be missing: {cause}.");
    }
    let (from, time) = (&fetched.shipment, when::show(Timestamp::from_microsecond(built.at)?));
    let what = format!("the copy {} from {}, as of {time}", from.short_id, from.hostname);
    from_file(&home, &built.file, &what, yes)
}

fn from_snapshot(home: &Home, snapshot: &Path, yes: bool) -> anyhow::Result<()> {
    from_file(home, snapshot, &snapshot.to_string_lossy(), yes)
}

fn from_file(home: &Home, snapshot: &Path, what: &str, yes: bool) -> anyhow::Result<()> {
    let plan = Client::connect_or_start(home)?.plan_restore(snapshot)?;
    say!("Restoring {what}");
    say!("  now:    {}", plan.present.as_ref().map_or(UNREADABLE.into(), describe));
    say!("  after:  {}", describe(&plan.snapshot));
    confirm(KEPT, yes)?;
    conclude(Client::connect_or_start(home)?.restore(snapshot)?.kept)
}

fn conclude(kept: Option<Snapshot>) -> anyhow::Result<()> {
    say!("Restored.");
    if let Some(kept) = kept {
        say!("The database as it was is in {}", kept.path.display());
    }
    Ok(())
}

fn describe(contents: &Contents) -> String {
    let newest = contents.newest_message_at.and_then(clock::text);
    format!(
        "{} sessions, {} messages{}",
        contents.sessions,
        contents.messages,
        newest.map(|at| format!(", the newest from {at}")).unwrap_or_default()
    )
}
