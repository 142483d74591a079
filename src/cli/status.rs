//! `hermes-sidecar status`.

use std::process::ExitCode;

use indicatif::{HumanBytes, HumanDuration};
use serde::Serialize;

use super::output::{self, say};
use crate::client::Client;
use crate::config::Config;
use crate::health::features::{self, Features};
use crate::health::hook_report::{self, HookReport};
use crate::hermes::home::{self, Home};
use crate::state::{self, Snapshot, Status};
use crate::sys::files::companion;
use crate::wire::address;

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
pub(super) struct Report {
    pub running: bool,
    pub pid: Option<u32>,
    pub version: Option<String>,
    pub home: String,
    pub enabled: bool,
    pub database_bytes: Option<u64>,
    pub wal_bytes: u64,
    pub last_backup: Option<Snapshot>,
    pub hooks: Option<HookReport>,
    pub features: Features,
    #[serde(flatten)]
    pub status: Status,
}

pub(super) fn gather(home: &Home) -> Report {
    let asked = Client::connect(home).and_then(|client| {
        client
            .map(|mut client| Ok((client.pid(), client.version().to_owned(), client.status()?)))
            .transpose()
    });
    let (pid, version, mut status) = match asked {
        Ok(Some((pid, version, status))) => (Some(pid), Some(version), status),
        Ok(None) => (None, None, Status::default()),
        Err(error) => {
            let pid = address::lock_holder(home).map(i32::unsigned_abs);
            let warnings = pid.map(|_| error.to_string()).into_iter().collect();
            (pid, None, Status { warnings, ..Status::default() })
        }
    };
    let enabled = home.is_enabled() && !home::switched_off();
    let features = enabled.then(|| Features::of(home)).transpose().unwrap_or_else(|error| {
        status.warnings.push(features::unknown(&error));
        None
    });
    let hooks = hook_report::read(home);
    status.warnings.extend(crate::health::history::warnings(home));
    status.warnings.extend(Config::warning(home));
    status.warnings.extend(crate::health::bypass::warnings(home));
    status.warnings.extend(hooks.iter().flat_map(HookReport::off).map(|off| off.to_string()));
    let database = home.state_db();
    let size = |suffix| companion(&database, suffix).metadata().ok().map(|about| about.len());
    Report {
        running: pid.is_some(),
        pid,
        version,
        home: home.root().display().to_string(),
        enabled,
        database_bytes: size(""),
        wal_bytes: size("-wal").unwrap_or(0),
        last_backup: state::last_good_snapshot(home),
        hooks,
        features: features.unwrap_or_default(),
        status,
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let report = gather(&Home::from_env()?);
    if args.json {
        output::json(&report)?;
        return Ok(ExitCode::SUCCESS);
    }
    let Status { clients, checkpoints, writes, warnings, .. } = &report.status;
    match report.enabled {
        true => say!("Home         {}", report.home),
        false if home::switched_off() => {
            say!("Home         {} (off, by HERMES_SIDECAR)", report.home)
        }
        false => say!("Home         {} (off; `hermes-sidecar setup` turns it on)", report.home),
    }
    match (report.pid, &report.version) {
        (Some(pid), Some(version)) => {
            say!("Daemon       running, pid {pid}, version {version}; clients: {clients}")
        }
        (Some(pid), None) => say!("Daemon       pid {pid}, not answering"),
        _ => say!("Daemon       not running; it starts when Hermes needs it"),
    }
    match report.database_bytes {
        Some(bytes) => {
            say!("Database     {}, WAL {}", HumanBytes(bytes), HumanBytes(report.wal_bytes))
        }
        None => say!("Database     none yet"),
    }
    if report.version.is_some() {
        let mean = writes.total_wait_ms / (writes.turns + writes.refused).max(1) as f64;
        say!(
            "Writes       {}; waited {mean:.1} ms on average, {:.1} ms at most",
            writes.turns,
            writes.longest_wait_ms
        );
        if writes.refused + writes.evicted > 0 {
            say!(
                "             {} gave up waiting, {} rolled back for sitting idle",
                writes.refused,
                writes.evicted
            );
        }
        let state::CheckpointCounts { passive, truncate, busy, background, .. } = checkpoints;
        say!(
            "Checkpoints  {passive} passive, {truncate} truncate, {busy} busy, {background} in the background"
        );
    }
    match &report.last_backup {
        Some(snapshot) => say!("Last backup  {} ago", HumanDuration(snapshot.age())),
        None => say!("Last backup  none yet"),
    }
    if let Some(hooks) = &report.hooks {
        say!("Hooks        {}", hooks.summary());
    }
    for (number, line) in report.features.lines().iter().enumerate() {
        say!("{:13}{line}", if number == 0 { "Features" } else { "" });
    }
    for warning in warnings {
        say!("Warning      {warning}");
    }
    Ok(ExitCode::SUCCESS)
}
