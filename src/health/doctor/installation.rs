//! Whether Hermes's environments hold this build of the sidecar.

use super::{Finding, RUN_SETUP};
use crate::hermes::home;
use crate::install::package::{self, State};
use crate::install::{Environment, discover};

/// The findings, and the environments that have a package to try.
pub fn check(environments: &[Environment]) -> (Vec<Finding>, Vec<&Environment>) {
    let (mut findings, mut usable) = (Vec::new(), Vec::new());
    if environments.is_empty() {
        let remedy = "Install Hermes, or name its Python: `hermes-sidecar setup --python PATH`.";
        findings.push(Finding::problem("hermes", "cannot find Hermes Agent", remedy));
    }
    for environment in environments {
        findings.push(Finding::ok("hermes", environment.to_string()));
        let state = package::state(environment);
        if !matches!(state, Ok(State::Missing)) {
            usable.push(environment);
        }
        findings.push(judge(environment, state));
    }
    let has_no_shim = |other: &Environment| {
        environments.iter().all(|known| known.site_packages != other.site_packages)
            && matches!(package::state(other), Ok(State::Missing))
    };
    if let Some(other) = discover::of_command().filter(has_no_shim) {
        let message = format!("the `hermes` on PATH is another, without the sidecar: {other}");
        findings.push(Finding::note(
            "hermes",
            message,
            "If you use it, run `hermes-sidecar setup`.",
        ));
    }
    if home::switched_off() {
        let message = "HERMES_SIDECAR turns the sidecar off in this shell";
        findings.push(Finding::problem("switch", message, "Unset it, then restart Hermes."));
    }
    (findings, usable)
}

fn judge(environment: &Environment, state: anyhow::Result<State>) -> Finding {
    let wheel = package::wheel_version(environment);
    let fault = match state {
        Ok(State::Current) => {
            let source = if wheel.is_some() { "from the wheel" } else { "installed by `setup`" };
            return Finding::ok("package", format!("this build's, {source}"));
        }
        Ok(State::Missing) => "not installed; an update of Hermes may have removed it".to_owned(),
        Ok(State::Different) => "from another build than this command, or damaged".to_owned(),
        Err(error) => format!("{error:#}"),
    };
    let reinstall = "Reinstall the wheel, and use the `hermes-sidecar` that comes with it.";
    Finding::problem("package", fault, if wheel.is_some() { reinstall } else { RUN_SETUP })
}
