//! Alerts: what the user should hear of without asking.
//!
//! [`conditions`] is the table of what raises one, and [`ledger`] remembers which are raised.
//! The plugin asks for them every so often, and delivers them (`plugin/alerts/`).

mod conditions;
mod ledger;

use std::num::NonZeroU32;
use std::time::SystemTime;

use serde::Serialize;

use crate::config::Config;
use crate::hermes::home::Home;
use conditions::CONDITIONS;
use ledger::Alert;

/// What the plugin learns from one look at a home.
#[derive(Serialize)]
pub struct Look {
    enabled: bool,
    every_seconds: NonZeroU32,
    alerts: Vec<Alert>,
    /// What a message starts with, and ends with.
    heading: String,
    footer: String,
}

/// The alerts that are raised now. Unless it is `thorough`, slow conditions stand as last found.
pub fn look(home: &Home, thorough: bool) -> Look {
    let settings = Config::in_force(home).alerts;
    let alerts = match settings.enabled {
        true => ledger::update(home, CONDITIONS, thorough, SystemTime::now()),
        false => Vec::new(),
    };
    Look {
        enabled: settings.enabled,
        every_seconds: settings.every_seconds,
        alerts,
        heading: heading(home),
        footer: footer(home),
    }
}

/// What holds now, but for the slow conditions, in words that a shared chat may read. The ledger is
/// left alone.
pub fn texts(home: &Home) -> Vec<String> {
    let quick = CONDITIONS.iter().filter(|condition| !condition.is_slow);
    let found = quick.filter_map(|condition| (condition.find)(home).ok());
    let mut texts = Vec::from_iter(found.flatten().map(|finding| finding.text));
    texts.dedup();
    texts
}

/// Who is speaking, for a chat that may hear from several profiles.
pub fn heading(home: &Home) -> String {
    match home.profile() {
        Some(name) => format!("hermes-sidecar (profile {name})"),
        None => "hermes-sidecar".to_owned(),
    }
}

/// Where to find what a shared chat is not told.
pub fn footer(home: &Home) -> String {
    format!("For the details, and what to do, run `{}`.", home.command("status"))
}
