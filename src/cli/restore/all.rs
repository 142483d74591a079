//! Bringing back a root and all its profiles from the restic repository.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;

use super::remote::{build, create, note_passed_over};
use crate::cli::output::{confirm, say};
use crate::cli::text::printable;
use crate::cli::{progress, when};
use crate::client::Client;
use crate::hermes::home::Home;
use crate::install::{daemons, discover, homes, upkeep};
use crate::state::files::{self, Wanted};
use crate::state::remote::{self, Fetched, Repository, Shipment};
use crate::wire::{CatchUp, address};

/// A running Hermes starts its daemon again, and may be quicker.
const STOP_ATTEMPTS: u32 = 5;

pub fn restore(id: Option<PathBuf>, at: Option<i64>, yes: bool) -> anyhow::Result<()> {
    let root = create(&homes::root()?)?;
    let mut repository = Repository::open(&root)?;
    id.map(|id| repository.narrow_to(&id.to_string_lossy())).transpose()?;
    let of_root = match at {
        Some(at) => repository.of_root_before(at).cloned(),
        None => repository.choose(None, None, None).ok().map(|it| it.shipment),
    };
    let deleted = Vec::from_iter(of_root.iter().flat_map(Shipment::deleted_profiles));
    let choose = |profile| {
        let choice = repository.choose(profile, None, at).ok();
        choice.filter(|it| at.is_none_or(|at| it.shipment.reaches_back_to(at)))
    };
    let new_name = |old| repository.new_name_of(old).filter(|new| choose(Some(new)).is_some());
    let mut chosen = Vec::new();
    for profile in repository.profiles() {
        let name = name(profile);
        if profile.is_some_and(|profile| deleted.contains(&profile)) {
            say!("Leaving out {name}, which was deleted. With --at, an earlier time has it.");
            continue;
        } else if let Some(new) = profile.and_then(new_name) {
            say!("Leaving out {name}, which is now called {}.", printable(new));
            continue;
        }
        let Some(choice) = choose(profile) else {
            say!("Leaving out {name}, of which no copy reaches back to that time.");
            continue;
        };
        let (from, time) = (&choice.shipment, Timestamp::from_microsecond(choice.shipment.at())?);
        let (id, host) = (&from.short_id, printable(&from.hostname));
        say!("Restoring {name}: the copy {id} from {host}, shipped {}", when::show(time));
        note_passed_over(&choice)?;
        chosen.push((profile, choice.shipment));
    }
    ensure!(!chosen.is_empty(), "the repository has no snapshot of hermes-sidecar's to restore");
    confirm("This replaces each one's state.db and files. What is there now is kept.", yes)?;

    // The root comes last, since its settings make the profiles ship.
    let mut failed = Vec::new();
    for (profile, shipment) in chosen.into_iter().rev() {
        say!("\n{}", name(profile));
        let home = profile.map_or(root.clone(), |name| Home::at(root.profiles_dir().join(name)));
        if let Err(error) = restore_home(&repository, &shipment, &root, &home, at) {
            eprintln!("error: {error:#}");
            failed.push(name(profile));
        }
    }
    ensure!(failed.is_empty(), "not all of {} came back", failed.join(" and "));
    if !root.is_enabled() {
        say!("\nRun `hermes-sidecar setup` to turn the sidecar on.");
    }
    Ok(())
}

fn name(profile: Option<&str>) -> String {
    profile.map_or("the root".into(), |name| format!("the profile {}", printable(name)))
}

fn restore_home(
    repository: &Repository,
    shipment: &Shipment,
    root: &Home,
    home: &Home,
    at: Option<i64>,
) -> anyhow::Result<()> {
    let home = &create(home)?;
    let fetched = repository.fetch(shipment, home)?;
    // Neither half is given up because the other fails.
    let history = match fetched.has_history() {
        true => daemons::borrowing(home, || restore_history(&fetched, home, at)),
        false => Ok(()),
    };
    let files = restore_files(&fetched, home, at);
    remote::note_restored(home, shipment)?;
    for file in remote::missing_files(home) {
        say!("  Enter again, for restic: {}", printable(&file.to_string_lossy()));
    }
    if let Some(environment) = discover::recorded(root).first() {
        upkeep::adopt(root, home, environment)?;
    }
    history.and(files)
}

fn restore_history(fetched: &Fetched, home: &Home, at: Option<i64>) -> anyhow::Result<()> {
    let client = || Client::connect_or_start(home);
    let own = client()?.history(CatchUp::Local)?.local;
    let is_new = own.spans.iter().all(|span| span.messages == 0)
        && client()?.plan_history_restore(None)?.is_none_or(|plan| plan.after.messages == 0);
    // The database must end where the history does that it takes over.
    let built = build(fetched, at.filter(|_| !is_new))?;
    let contents = client()?.plan_restore(&built.file)?.snapshot;
    let mut restorer = client()?;
    let restored = progress::with_bar(|progress| restorer.restore(&built.file, progress))?;
    let mut counts = (contents.sessions, contents.messages);
    drop(built);
    if is_new {
        let no_daemon = keep_daemon_out(home)?;
        fetched.hand_over_history(home)?;
        drop(no_daemon);
        client()?.history(CatchUp::Local)?;
    }
    if is_new && at.is_some() {
        let plan = client()?.plan_history_restore(at)?.context("the copy has no history")?;
        client()?.restore_from_history(Some(plan.moment), &mut |_| {})?;
        counts = (plan.after.sessions, plan.after.messages);
    }
    let past = if is_new { ", with their past" } else { "" };
    say!("  {} sessions and {} messages{past}", counts.0, counts.1);
    if let Some(at) = restored.undo_at.filter(|_| !is_new) {
        say!(
            "  It keeps the history that it had here. `{} --at {at}` goes back to that.",
            home.command("restore")
        );
    }
    if let Some(kept) = restored.kept {
        say!("  The database as it was is in {}", kept.path.display());
    }
    Ok(())
}

/// Stops the home's daemon, and takes its lock.
fn keep_daemon_out(home: &Home) -> anyhow::Result<File> {
    for _ in 0..STOP_ATTEMPTS {
        daemons::stop(home)?;
        let lock = File::options().write(true).open(address::lock_file(home))?;
        if lock.try_lock().is_ok() {
            return Ok(lock);
        }
    }
    bail!("state.db is back, but not its past, since Hermes keeps starting the daemon")
}

fn restore_files(fetched: &Fetched, home: &Home, at: Option<i64>) -> anyhow::Result<()> {
    let index = fetched.files().index()?;
    if fetched.files().revision().is_none() {
        say!("  This copy is from 0.1.0, which shipped no other files.");
        return Ok(());
    }
    files::adopt(home, &fetched.files())?;
    let plan = files::plan(home, "", Wanted::AsIn(&index, at))?;
    let done = files::restore(home, &plan)?;
    let count = plan.steps.len().saturating_sub(done.failures.len());
    say!("  {count} files, with their versions");
    let left_out = index.files.keys().filter_map(|path| match index.state(path)? {
        files::State::LeftOut { cause } => Some(format!("{path}: {cause}")),
        _ => None,
    });
    for line in left_out {
        say!("  Was left out, so is older or missing: {}", printable(&line));
    }
    for (path, names) in &index.credentials {
        let names =
            if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) };
        say!("  Enter again: {}", printable(&format!("{path}{names}")));
    }
    super::file::conclude(&done)
}
