//! `hermes-sidecar history`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{bail, ensure};
use indicatif::{HumanBytes, HumanDuration};

use super::output::{self, say};
use super::when;
use crate::client::Client;
use crate::hermes::home::Home;
use crate::state::history::Report;
use crate::state::remote;
use crate::wire::CatchUp;

#[derive(clap::Args)]
pub struct Args {
    /// First compare state.db with the history, and bring that and its remote copy up to the
    /// present. Exit 1 if that fails.
    #[arg(long)]
    wait: bool,
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let catch_up = if args.wait { CatchUp::Remote } else { CatchUp::Nothing };
    let report = Client::connect_or_start(&Home::from_env()?)?.history(catch_up)?;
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
    Ok(ExitCode::SUCCESS)
}

fn print(report: &Report) -> anyhow::Result<()> {
    let local = |time: &str| time.parse().map(when::show);
    for (index, span) in report.spans.iter().enumerate() {
        let (from, to) = (local(&span.from)?, local(&span.to)?);
        say!("{from} to {to}  {} commits, starting from {} messages", span.commits, span.messages);
        // Each span but the last ends in a gap.
        if let Some(gap) = report.gaps.get(index) {
            let until = if gap.to.is_some() { "" } else { " until the next snapshot" };
            say!("  a gap{until}: {}", gap.cause);
        }
    }
    match report {
        Report { enabled: false, .. } => say!("The history is turned off in config.toml."),
        Report { warning: Some(warning), .. } => say!("Warning: {warning}"),
        Report { complete: true, .. } => say!("The history reaches the last commit."),
        _ if report.spans.is_empty() => say!("No history yet. It starts once Hermes has run."),
        _ => say!("The history is not known to reach the last commit; --wait catches up."),
    }
    let (size, limit) = (HumanBytes(report.bytes), HumanBytes(report.max_bytes));
    say!(
        "{size} of at most {limit}, for {} days, in {}",
        report.keep_days,
        report.folder.display()
    );
    Ok(())
}

fn print_remote(report: &remote::Report) -> anyhow::Result<()> {
    let lag = HumanDuration(Duration::from_secs(report.lag_seconds));
    match &report.error {
        Some(error) => say!("The copy off the machine is {lag} behind: {error}"),
        None if lag.0.is_zero() => say!("The copy off the machine has every commit."),
        None => say!("The copy off the machine is {lag} behind."),
    }
    Ok(())
}
