//! Restoring the whole database, from the history or from a file.

use std::path::Path;

use anyhow::bail;
use jiff::Timestamp;

use crate::cli::output::{confirm, say};
use crate::cli::{interrupt, progress, when};
use crate::client::Client;
use crate::hermes::clock;
use crate::hermes::home::Home;
use crate::state::recovery::{Counts, Plan};
use crate::state::{self, Contents, Restored, Snapshot};

const CAN_BE_UNDONE: &str = "This can be undone.";
const UNREADABLE: &str = "state.db is missing or unreadable";

/// Restores from the history, unless the latest is wanted and a snapshot has something newer.
pub fn from_best_source(home: &Home, at: Option<i64>, yes: bool) -> anyhow::Result<()> {
    let plan = Client::connect_or_start(home)?.plan_history_restore(at)?;
    if let Some(kept) = state::unmended_loss(home).filter(|_| at.is_none()) {
        let (what, remedy) = crate::health::history::loss(home, &kept);
        say!("Note: {what}, and the last commit lacks them too. {remedy}");
    }
    let is_newer = |snapshot: &Snapshot| {
        // A time that has not come yet is from a clock that was wrong, and says nothing.
        let taken = snapshot.taken_at.parse().ok().filter(|taken| *taken <= Timestamp::now());
        let taken = taken.map_or(0, Timestamp::as_microsecond);
        plan.as_ref().is_none_or(|plan| plan.gap.is_some() && taken > plan.moment.at)
    };
    match (state::last_good_snapshot(home).filter(|it| at.is_none() && is_newer(it)), plan) {
        (Some(snapshot), _) => from_snapshot(home, &snapshot.path, yes),
        (None, Some(plan)) => from_history(home, &plan, at.is_none(), yes),
        (None, None) if at.is_none() => bail!(
            "there is no history and no snapshot in {}; name a file to restore",
            home.backups_dir().display()
        ),
        (None, None) => {
            bail!("there is no history; `hermes-sidecar backup list` shows the snapshots")
        }
    }
}

fn from_history(home: &Home, plan: &Plan, wants_latest: bool, yes: bool) -> anyhow::Result<()> {
    say!("Restoring state.db as of {}", when::show(Timestamp::from_microsecond(plan.moment.at)?));
    let describe = |it: Counts| format!("{} sessions, {} messages", it.sessions, it.messages);
    say!("  now:    {}", plan.present.map_or(UNREADABLE.into(), describe));
    say!("  after:  {}", describe(plan.after));
    super::warn_of(plan.gap.as_ref())?;
    confirm(CAN_BE_UNDONE, yes)?;
    let moment = (!wants_latest).then_some(plan.moment);
    conclude(
        home,
        interrupt::call(Client::connect_or_start(home)?, |client| {
            progress::with_bar(|progress| client.restore_from_history(moment, progress))
        })?,
    )
}

pub fn from_snapshot(home: &Home, snapshot: &Path, yes: bool) -> anyhow::Result<()> {
    from_file(home, snapshot, &snapshot.to_string_lossy(), yes)
}

/// `what` names the file to the user.
pub fn from_file(home: &Home, file: &Path, what: &str, yes: bool) -> anyhow::Result<()> {
    let plan = Client::connect_or_start(home)?.plan_restore(file)?;
    say!("Restoring {what}");
    say!("  now:    {}", plan.present.as_ref().map_or(UNREADABLE.into(), describe));
    say!("  after:  {}", describe(&plan.snapshot));
    confirm(CAN_BE_UNDONE, yes)?;
    conclude(
        home,
        interrupt::call(Client::connect_or_start(home)?, |client| {
            progress::with_bar(|progress| client.restore(file, progress))
        })?,
    )
}

fn conclude(home: &Home, restored: Restored) -> anyhow::Result<()> {
    match restored.undo_at {
        Some(at) => say!("Restored. To undo it: {} --at {at}", home.command("restore")),
        None => say!("Restored."),
    }
    if let Some(kept) = restored.kept {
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
