//! The checks behind `doctor`. They mend nothing, and each fault comes with its remedy.

mod coverage;
mod database;
mod file_system;
mod installation;
mod report;

use report::{Finding, HomeReport, Report};

use crate::hermes::home::Home;
use crate::install::{Environment, daemons, homes};

const RUN_SETUP: &str = "Run `hermes-sidecar setup`, then restart Hermes.";

/// Examines the environments, the root and each of its profiles.
pub fn examine(root: &Home, environments: &[Environment]) -> Report {
    let (installation, usable) = installation::check(environments);
    let homes = homes::all(root).into_iter().map(|home| HomeReport {
        path: home.root().display().to_string(),
        findings: examine_home(&home, &usable),
    });
    Report::new(installation, homes.collect())
}

fn examine_home(home: &Home, environments: &[&Environment]) -> Vec<Finding> {
    let mut findings = vec![coverage::switch(home)];
    if home.is_enabled() {
        findings.extend(coverage::settings(home));
        findings.extend(coverage::daemon(home));
        findings.push(coverage::holders(home));
        daemons::borrowing(home, || {
            findings.extend(database::check(home));
            findings
                .extend(environments.iter().map(|environment| coverage::shim(environment, home)));
        });
        findings.push(coverage::plugin(environments, home));
        findings.extend(coverage::hooks(home));
        findings.extend(coverage::gates(home));
    }
    findings.push(file_system::check(home));
    findings
}
