//! Restoring a file, a folder or one of the smaller databases.

use std::path::Path;

use anyhow::bail;
use jiff::Timestamp;

use crate::cli::history::kept::{describe, diff, path_in_home};
use crate::cli::output::{confirm, say};
use crate::cli::text::printable;
use crate::cli::when;
use crate::health::files::restore_command;
use crate::hermes::home::Home;
use crate::state::files::{self, Plan, Restored, State, Step, Store, Wanted};

pub fn restore(home: &Home, path: &Path, wanted: Wanted, yes: bool) -> anyhow::Result<()> {
    let path = path_in_home(home, path)?;
    let plan = files::plan(home, &path, wanted)?;
    if plan.steps.is_empty() {
        let see = "`hermes-sidecar history files PATH` shows the versions";
        match wanted {
            Wanted::Before => bail!("no earlier version of {path:?} is kept; {see}"),
            _ if plan.younger.contains(&path) => bail!("no version of {path:?} is that old; {see}"),
            _ => say!("There is nothing to change."),
        }
        return print_younger(&plan);
    }
    print_plan(home, &plan)?;
    confirm("What is there now is kept.", yes)?;
    let done = files::restore(home, &plan)?;
    let can_undo = |step: &Step| matches!(step.now, Some(State::Kept(_) | State::Missing));
    let outcome = if done.failures.is_empty() { "Restored" } else { "Restored in part" };
    match plan.steps.iter().any(can_undo) {
        _ if done.failures.len() >= plan.steps.len() => {}
        true => say!("{outcome}. To undo it: {}", restore_command(home, &path, done.undo_at)),
        false => say!("{outcome}."),
    }
    conclude(&done)
}

/// Says where damaged databases went, and what failed.
pub fn conclude(done: &Restored) -> anyhow::Result<()> {
    for path in &done.set_aside {
        say!("The damaged database is in {}", printable(&path.to_string_lossy()));
    }
    let failures = Vec::from_iter(done.failures.iter().map(|it| printable(&it.to_string())));
    if failures.is_empty() { Ok(()) } else { bail!("{}", failures.join("\n")) }
}

fn print_plan(home: &Home, plan: &Plan) -> anyhow::Result<()> {
    for Step { path, now, to } in &plan.steps {
        let verb = if to.content().is_some() { "Restoring" } else { "Removing" };
        let at = when::show(Timestamp::from_microsecond(to.at)?);
        say!("{verb} {} as of {at}", printable(path));
        say!("  now:    {}", describe(path, now.as_ref().unwrap_or(&State::Missing)));
        say!("  after:  {}", describe(path, &to.state));
    }
    if let [Step { now: Some(State::Kept(now)), to, .. }] = &plan.steps[..] {
        let diff = to.content().and_then(|to| diff(&Store::of(home), now, to));
        for line in diff.iter().flat_map(|diff| diff.lines()) {
            say!("    {}", printable(line));
        }
    }
    print_younger(plan)
}

fn print_younger(plan: &Plan) -> anyhow::Result<()> {
    if let Some(first) = plan.younger.first() {
        let (count, first) = (plan.younger.len(), printable(first));
        say!("Files with no version that old stay as they are: {count}, such as {first}");
    }
    Ok(())
}
