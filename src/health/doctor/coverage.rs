//! Whether each part of the sidecar is at work in a home.

use super::{Finding, RUN_SETUP};
use crate::client::Client;
use crate::config::Config;
use crate::gate;
use crate::health::features::Features;
use crate::health::survey::Survey;
use crate::health::{UPGRADE, bypass, hook_report};
use crate::hermes::home::Home;
use crate::install::proof::Route;
use crate::install::{Environment, daemons, holders, homes, proof};
use crate::wire::address;

pub fn switch(home: &Home) -> Finding {
    if home.is_enabled() {
        Finding::ok("coverage", "the sidecar is on")
    } else {
        Finding::problem("coverage", "not covered: Hermes runs here without the sidecar", RUN_SETUP)
    }
}

pub fn settings(home: &Home) -> Option<Finding> {
    let remedy = "Correct the file, or remove it to use the defaults.";
    Config::load(home).err().map(|error| Finding::problem("settings", error.to_string(), remedy))
}

/// A home whose conversations are in a plugin's store has no state.db, which is no loss.
pub fn other_store(home: &Home) -> Option<Finding> {
    let provider = homes::other_store(home).filter(|_| !home.state_db().exists())?;
    Some(Finding::note(
        "integrity",
        format!("there is no state.db: Hermes keeps its conversations in {provider:?}"),
        "Back that store up by its own means. The sidecar has no history of it.",
    ))
}

pub fn shim(environment: &Environment, home: &Home, surveys: &[Survey]) -> Finding {
    if let Some(why) = surveys.iter().find_map(|survey| survey.obstacle_to("state")) {
        return Finding::problem("shim", why, UPGRADE);
    }
    match proof::connection(environment, home) {
        Ok(Route::Daemon) => Finding::ok("shim", "a new connection goes through the daemon"),
        Ok(Route::Direct(why)) => Finding::problem("shim", why, UPGRADE),
        Err(error) => {
            let remedy = format!("{RUN_SETUP} The daemon's log is {}.", home.log_file().display());
            Finding::problem("shim", format!("{error:#}"), remedy)
        }
    }
}

pub fn daemon(home: &Home) -> Vec<Finding> {
    const CHECK: &str = "daemon";
    let asked = Client::connect(home).and_then(|client| {
        client.map(|mut client| Ok((client.pid(), client.status()?))).transpose()
    });
    let (pid, status) = match asked {
        Ok(Some(answer)) => answer,
        Ok(None) => return vec![Finding::ok(CHECK, "not running; it starts when Hermes needs it")],
        Err(error) => {
            let remedy = match address::Holder::of(home) {
                Some(holder) if holder.is_elsewhere() && holder.pid().is_none() => {
                    "Run `hermes-sidecar doctor` in the container that has the daemon.".into()
                }
                holder => {
                    let pid = holder.and_then(|it| it.pid()).map(|pid| pid.to_string());
                    let pid = pid.as_deref().unwrap_or("unknown");
                    format!(
                        "Run `{}`. If that fails, kill it: its pid is {pid}.",
                        home.command("stop")
                    )
                }
            };
            return vec![Finding::problem(CHECK, error.to_string(), remedy)];
        }
    };
    let place = crate::client::whereabouts(pid);
    let mut findings =
        vec![Finding::ok(CHECK, format!("running, {place}; clients: {}", status.clients))];
    if daemons::is_another_build(home) {
        let remedy = "Run `hermes-sidecar setup` to hand over to this one.";
        findings.push(Finding::note(CHECK, "it is another build than this command", remedy));
    }
    let remedy = format!("Remove the cause; the log is {}.", home.log_file().display());
    findings.extend(
        status.warnings.into_iter().map(|warning| Finding::problem(CHECK, warning, &remedy)),
    );
    findings
}

pub fn holders(home: &Home, surveys: &[Survey]) -> Finding {
    const CHECK: &str = "holders";
    let is_expected = surveys.iter().any(|survey| survey.obstacle_to("state").is_some());
    match holders::past_the_daemon(home) {
        None => {
            Finding::note(CHECK, "not checked on this system", "`lsof` on state.db lists them.")
        }
        Some(found) if found.is_empty() => {
            Finding::ok(CHECK, "no process holds state.db past the daemon")
        }
        Some(found) if is_expected => {
            Finding::note(CHECK, format!("state.db is open in {}", found.join(", ")), UPGRADE)
        }
        Some(found) => {
            let mut lines =
                vec![format!("state.db is open past the daemon in {}", found.join(", "))];
            lines.extend(bypass::warnings(home));
            let remedy = "Restart those that are Hermes. Another program is safe if it only reads, through SQLite.";
            Finding::problem(CHECK, lines.join("\n  "), remedy)
        }
    }
}

pub fn plugin(environments: &[&Environment], home: &Home) -> Finding {
    let loaded =
        || environments.iter().try_for_each(|environment| proof::plugin(environment, home));
    match homes::plugin_fault(home).or_else(|| loaded().err().map(|error| format!("{error:#}"))) {
        None => Finding::ok("plugin", "enabled"),
        Some(fault) => Finding::problem("plugin", fault, RUN_SETUP),
    }
}

pub fn hooks(home: &Home) -> Vec<Finding> {
    const CHECK: &str = "hooks";
    let Some(report) = hook_report::read(home) else {
        return vec![Finding::note(
            CHECK,
            "not known yet",
            "Run one Hermes chat, then `doctor` again.",
        )];
    };
    let off = report.off().map(|off| Finding::problem(CHECK, off.to_string(), off.remedy));
    std::iter::once(Finding::ok(CHECK, report.summary())).chain(off).collect()
}

/// The summary. What is off is a note, since its cause is a problem of another check.
pub fn features(features: &Features) -> Vec<Finding> {
    const CHECK: &str = "features";
    let on = features.on().map(|on| Finding::ok(CHECK, on));
    let off = features.off().into_iter().map(|(off, remedy)| Finding::note(CHECK, off, remedy));
    let limit = |limit| Finding::note(CHECK, format!("this Hermes {limit}"), "Upgrade Hermes.");
    on.into_iter().chain(off).chain(features.limits.iter().map(limit)).collect()
}

pub fn gates(home: &Home) -> Vec<Finding> {
    let remedy =
        &format!("Correct it, or turn it off with `{} NAME`.", home.command("gates disable"));
    match gate::problems(home) {
        none if none.is_empty() => vec![Finding::ok("gates", "none is broken")],
        faults => {
            faults.into_iter().map(|fault| Finding::problem("gates", fault, remedy)).collect()
        }
    }
}
