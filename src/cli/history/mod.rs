//! `hermes-sidecar history`.

mod browse;
mod files;
pub mod kept;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{bail, ensure};
use indicatif::{HumanBytes, HumanDuration};

use super::output::{self, say};
use super::when;
use crate::client::Client;
use crate::hermes::home::Home;
use crate::state::recovery::{Coverage, DiskUse};
use crate::state::remote;
use crate::wire::CatchUp;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// First compare state.db with the history, and bring that and its remote copy up to the
    /// present. Exit 1 if that fails.
    #[arg(long)]
    wait: bool,
    /// Print JSON.
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the conversations, newest first: live, rewritten and deleted.
    List {
        /// Only the deleted ones.
        #[arg(long)]
        deleted: bool,
    },
    /// List the conversations that hold a text in any letter case, now or in the past.
    Search {
        /// Put `--` before one that starts with a hyphen.
        text: String,
    },
    /// Print a conversation, and the moments at which it was compressed, rewritten or deleted.
    Show {
        /// The id of any of its sessions, or the start of one.
        id: String,
        /// As it was at this time. The default is as it last was.
        #[arg(long, value_name = "TIME", value_parser = when::parse)]
        at: Option<jiff::Timestamp>,
    },
    /// List the kept memories, skills, cron jobs, settings and boards, or the versions of one.
    Files {
        /// A file or a folder of the home, such as memories/MEMORY.md or skills.
        path: Option<std::path::PathBuf>,
    },
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    match &args.action {
        None => coverage(&home, &args)?,
        Some(Action::List { deleted }) => browse::list(&home, None, *deleted, args.json)?,
        Some(Action::Files { path }) => files::list(&home, path.as_deref(), args.json)?,
        Some(Action::Search { text }) => browse::list(&home, Some(text), false, args.json)?,
        Some(Action::Show { id, at }) => browse::show(&home, id, *at, args.json)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn coverage(home: &Home, args: &Args) -> anyhow::Result<()> {
    let catch_up = if args.wait { CatchUp::Remote } else { CatchUp::Nothing };
    let report = Client::connect_or_start(home)?.history(catch_up)?;
    if args.json {
        output::json(&report)?;
    } else {
        print(&report.local)?;
        report.remote.iter().try_for_each(print_remote)?;
    }
    if args.wait {
        ensure!(report.local.complete, "the history does not reach the present");
        if let Some(error) = report.remote.and_then(|remote| remote.error) {
            bail!("the copy off the machine is behind: {error}");
        }
    }
    Ok(())
}

fn print(report: &Coverage) -> anyhow::Result<()> {
    let local = |time: &str| time.parse().map(when::show);
    for (index, span) in report.spans.iter().enumerate() {
        let (from, to) = (local(&span.from)?, local(&span.to)?);
        say!("{from} to {to}  {} commits, starting from {} messages", span.commits, span.messages);
        // Each span but the last ends in a gap.
        if let Some(gap) = report.gaps.get(index) {
            let until = if gap.to.is_some() { "" } else { " until the history catches up" };
            say!("  a gap{until}: {}", gap.cause);
        }
    }
    match report {
        Coverage { enabled: false, .. } => say!("The history is turned off in config.toml."),
        Coverage { warning: Some(warning), .. } => say!("Warning: {warning}"),
        Coverage { complete: true, .. } => say!("The history reaches the last commit."),
        _ if report.spans.is_empty() => say!("No history yet. It starts once Hermes has run."),
        _ => say!("The history is not known to reach the last commit; --wait catches up."),
    }
    if let Some(notice) = &report.lost_reach {
        say!("Warning: {notice}");
    }
    let DiskUse { total, bases, log, files, asked_snapshots, unasked_snapshots } = report.disk;
    let other = total.saturating_sub(bases + log + files + asked_snapshots + unasked_snapshots);
    say!("\n{:>11}  on disk in all", HumanBytes(total).to_string());
    let parts = [
        (bases, "the history's bases"),
        (log, "its log"),
        (files, "versions of the home's other files"),
        (unasked_snapshots, "damaged files and other snapshots that nobody asked for"),
        (asked_snapshots, "snapshots that you asked for, which are outside the limit"),
        (other, "the rest: settings, caches and a copy of this program"),
    ];
    for (bytes, what) in parts.into_iter().filter(|(bytes, _)| *bytes > 0) {
        say!("{:>11}  {what}", HumanBytes(bytes).to_string());
    }
    let (days, limit) = (report.keep_days, HumanBytes(report.max_bytes));
    say!("It aims for {days} days within {limit}, in {}", report.folder.display());
    Ok(())
}

fn print_remote(report: &remote::Shipping) -> anyhow::Result<()> {
    let lag = HumanDuration(Duration::from_secs(report.lag_seconds));
    match &report.error {
        Some(error) => say!("The copy off the machine is {lag} behind: {error}"),
        None if lag.0.is_zero() => say!("The copy off the machine has every commit."),
        None => say!("The copy off the machine is {lag} behind."),
    }
    Ok(())
}
