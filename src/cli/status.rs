//! `hermes-sidecar status`.

use std::process::ExitCode;

use indicatif::{HumanBytes, HumanDuration};
use serde::Serialize;

use super::output::{self, say};
use super::when;
use crate::client::Client;
use crate::health::features::{self, Features};
use crate::health::hook_report::{self, HookReport};
use crate::hermes::home::{self, Home};
use crate::state::recovery::DiskUse;
use crate::state::{self, Snapshot, Status, history};
use crate::sys::files::companion;
use crate::wire::address;

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
    /// Exit 1 if anything needs attention.
    #[arg(long)]
    check: bool,
}

#[derive(Serialize)]
pub(super) struct Overview {
    pub running: bool,
    pub pid: Option<u32>,
    pub version: Option<String>,
    pub home: String,
    pub enabled: bool,
    pub database_bytes: Option<u64>,
    pub wal_bytes: u64,
    pub last_backup: Option<Snapshot>,
    /// The time of the history's start, in RFC 3339.
    pub history_from: Option<String>,
    pub disk: DiskUse,
    pub hooks: Option<HookReport>,
    pub features: Features,
    #[serde(flatten)]
    pub status: Status,
}

impl Overview {
    /// A healing stays among the warnings for a week, but leaves nothing to do.
    pub fn needs_attention(&self, home: &Home) -> bool {
        let healing = state::healing_notice(home);
        let has_warning = self.status.warnings.iter().any(|it| Some(it) != healing.as_ref());
        !self.enabled || has_warning || !self.features.lost().is_empty()
    }
}

pub(super) fn gather(home: &Home) -> Overview {
    let asked = Client::connect(home).and_then(|client| {
        client
            .map(|mut client| Ok((client.pid(), client.version().to_owned(), client.status()?)))
            .transpose()
    });
    let (pid, version, mut status) = match asked {
        Ok(Some((pid, version, status))) => (pid, Some(version), status),
        Ok(None) => (None, None, Status::default()),
        Err(error) => {
            let pid = address::lock_holder(home).map(i32::unsigned_abs);
            let warnings = Vec::from_iter(address::is_locked(home).then(|| error.to_string()));
            (pid, None, Status { warnings, ..Status::default() })
        }
    };
    let running = version.is_some() || !status.warnings.is_empty();
    let enabled = home.is_enabled() && !home::switched_off();
    let features = enabled.then(|| Features::of(home)).transpose().unwrap_or_else(|error| {
        status.warnings.push(features::unknown(&error));
        None
    });
    let hooks = hook_report::read(home);
    status.warnings.extend(crate::health::history::warnings(home));
    status.warnings.extend(crate::gate::slips(home));
    status.warnings.extend(crate::health::bypass::warnings(home));
    status.warnings.extend(hooks.iter().flat_map(HookReport::off).map(|off| off.to_string()));
    let database = home.state_db();
    let size = |suffix| companion(&database, suffix).metadata().ok().map(|about| about.len());
    Overview {
        running,
        pid,
        version,
        home: home.root().display().to_string(),
        enabled,
        database_bytes: size(""),
        wal_bytes: size("-wal").unwrap_or(0),
        last_backup: state::last_good_snapshot(home),
        history_from: history::bases(home).first().map(|base| history::time::text(base.moment.at)),
        disk: DiskUse::of(home),
        hooks,
        features: features.unwrap_or_default(),
        status,
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    let report = gather(&home);
    let printed =
        if args.json { output::json(&report).map_err(Into::into) } else { print(&report) };
    // A monitor that reads only the first line must still learn of the trouble.
    if args.check && report.needs_attention(&home) {
        return Ok(ExitCode::FAILURE);
    }
    printed.map(|()| ExitCode::SUCCESS)
}

fn print(report: &Overview) -> anyhow::Result<()> {
    let Status { clients, checkpoints, writes, warnings, .. } = &report.status;
    match report.enabled {
        true => say!("Home         {}", report.home),
        false if home::switched_off() => {
            say!("Home         {} (off, by HERMES_SIDECAR)", report.home)
        }
        false => say!("Home         {} (off; `hermes-sidecar setup` turns it on)", report.home),
    }
    let place = crate::client::whereabouts(report.pid);
    match &report.version {
        Some(version) => {
            say!("Daemon       running, {place}, version {version}; clients: {clients}")
        }
        None if report.running => say!("Daemon       {place}, not answering"),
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
    match report.history_from.as_deref().map(str::parse::<jiff::Timestamp>).transpose()? {
        Some(from) => {
            say!("History      you can go back {}, to {}", when::age(from), when::show(from));
        }
        None => say!("History      none; it starts once Hermes has run, if it is on and has room"),
    }
    say!("On disk      {} beside the database", HumanBytes(report.disk.total));
    if let Some(snapshot) = &report.last_backup {
        say!("Last backup  {} ago", HumanDuration(snapshot.age()));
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
    Ok(())
}
