//! The history, its copy off the machine, and what it has lately been needed for.

use std::time::Duration;

use indicatif::{HumanBytes, HumanDuration};

use super::Finding;
use crate::client::Client;
use crate::hermes::home::Home;
use crate::state::{self, remote};
use crate::wire::{CatchUp, HistoryReport};

/// A copy that is further behind than this is a problem, even if no try has failed yet.
const LONGEST_LAG: Duration = Duration::from_secs(24 * 3600);

pub fn ask(home: &Home) -> crate::client::Result<HistoryReport> {
    Client::connect_or_start(home)?.history(CatchUp::Local)
}

pub fn check(home: &Home, asked: crate::client::Result<HistoryReport>) -> Vec<Finding> {
    let mut findings = match asked {
        Ok(report) => [Some(reach(&report.local)), report.remote.map(|it| copy(home, it))]
            .into_iter()
            .flatten()
            .collect(),
        Err(error) => {
            let remedy = "Remove the cause, then run `doctor` again.";
            vec![Finding::problem("history", format!("cannot be checked: {error}"), remedy)]
        }
    };
    findings.extend(state::unmended_loss(home).map(|kept| {
        let (what, remedy) = crate::health::history::loss(home, &kept);
        Finding::problem("loss", what, remedy)
    }));
    findings.extend(state::lost_reach(home).map(|notice| {
        let remedy =
            "Free some space or raise `max_mb`. `hermes-sidecar history` shows what is left.";
        Finding::problem("reach", notice, remedy)
    }));
    findings.extend(state::healing_notice(home).map(|notice| {
        Finding::note("healing", notice, "Nothing was lost. If it happens again, check the disk.")
    }));
    findings
}

fn reach(report: &state::recovery::Coverage) -> Finding {
    const CHECK: &str = "history";
    const SEE: &str = "`hermes-sidecar history` shows what can be restored.";
    match (&report.warning, report.spans.first()) {
        _ if !report.enabled => {
            Finding::note(CHECK, "turned off", "Remove `enabled` under [history] in config.toml.")
        }
        (Some(warning), _) => {
            Finding::problem(CHECK, warning, "Remove the cause; it then goes on.")
        }
        (None, None) => Finding::ok(CHECK, "none yet; it starts once Hermes has run"),
        (None, Some(_)) if !report.complete => Finding::note(CHECK, "it ends before now", SEE),
        (None, Some(oldest)) => {
            let size = HumanBytes(report.bytes);
            Finding::ok(CHECK, format!("from {} to the last commit, in {size}", oldest.from))
        }
    }
}

fn copy(home: &Home, report: remote::Shipping) -> Finding {
    const CHECK: &str = "remote";
    let ship = format!("`{} --wait` ships now.", home.command("history"));
    let lag = Duration::from_secs(report.lag_seconds);
    let behind = format!("the copy off the machine is {} behind", HumanDuration(lag));
    match report.error {
        Some(error) => Finding::problem(
            CHECK,
            format!("{behind}: {error}"),
            format!("Remove the cause. {ship}"),
        ),
        None if lag > LONGEST_LAG => Finding::problem(CHECK, behind, ship),
        None if report.shipped_at.is_none() => Finding::note(CHECK, "not shipped yet", ship),
        None if lag.is_zero() => Finding::ok(CHECK, "the copy off the machine has every commit"),
        None => Finding::ok(CHECK, behind),
    }
}
