//! What `/sidecar` answers. Others may read the chat, so it holds no title, path or error text.

use indicatif::HumanBytes;

use super::output::say;
use super::{status, when};
use crate::health::alerts;
use crate::hermes::home::Home;
use crate::state::remote;

pub fn print(home: &Home) -> anyhow::Result<()> {
    let (report, heading) = (status::gather(home), alerts::heading(home));
    if !report.enabled {
        say!("{heading} is off. `hermes-sidecar setup` turns it on.");
        return Ok(());
    }
    let needs_attention = report.needs_attention(home);
    let verdict = if needs_attention { "something needs attention" } else { "all is well" };
    say!("{heading}: {verdict}.");
    match report.database_bytes {
        Some(bytes) => say!("Database: {}.", HumanBytes(bytes + report.wal_bytes)),
        None => say!("Database: none yet."),
    }
    match report.history_from.as_deref().and_then(age) {
        Some(reach) => say!("History: you can go back {reach}."),
        None => say!("History: none."),
    }
    match remote::last_shipment(home).map(|at| at.as_deref().and_then(age)) {
        Some(Some(age)) => say!("Copy off the machine: last shipped {age} ago."),
        Some(None) => say!("Copy off the machine: nothing shipped yet."),
        None => say!("Copy off the machine: not set up."),
    }
    if let lost @ [_, ..] = &report.features.lost()[..] {
        say!("Features that are off: {}.", lost.join(", "));
    }
    let texts = alerts::texts(home);
    for text in &texts {
        say!("{text}");
    }
    if needs_attention || !texts.is_empty() {
        say!("{}", alerts::footer(home));
    }
    Ok(())
}

fn age(time: &str) -> Option<String> {
    time.parse().ok().map(when::age)
}
