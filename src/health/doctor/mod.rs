//! The checks behind `doctor`. They mend nothing, and each fault comes with its remedy.

mod adapter;
mod coverage;
mod database;
mod file_system;
mod files;
mod history;
mod imports;
mod installation;
mod remote;
mod report;
mod tools;

use report::{Checkup, Finding, HomeReport, Level};

use super::RUN_SETUP;
use super::features::Features;
use super::survey::{Part, Survey};
use crate::hermes::home::Home;
use crate::install::{Environment, daemons, homes};

/// Examines the environments, the root and each of its profiles.
pub fn examine(root: &Home, environments: &[Environment]) -> Checkup {
    let (mut installation, usable) = installation::check(environments);
    let (tables, surveys): (Vec<_>, Vec<_>) =
        usable.iter().filter_map(|usable| adapter::check(usable, &mut installation)).unzip();
    installation.extend(surveys.iter().map(|survey| tools::check(survey.tools.as_ref())));
    let homes = homes::all(root).into_iter().map(|home| examine_home(&home, &usable, &surveys));
    Checkup::new(installation, homes.collect(), tables)
}

fn examine_home(home: &Home, environments: &[&Environment], surveys: &[Survey]) -> HomeReport {
    let mut findings = vec![coverage::switch(home)];
    let mut features = Features::default();
    if home.is_enabled() {
        findings.extend(coverage::settings(home));
        let holders = coverage::holders(home, surveys);
        let trials = daemons::borrowing(home, || {
            let mut trials = match coverage::other_store(home) {
                Some(finding) => vec![finding],
                None => database::check(home),
            };
            let shim = |environment: &&Environment| coverage::shim(environment, home, surveys);
            trials.extend(environments.iter().map(shim));
            trials.push(coverage::plugin(environments, home));
            trials
        });
        // The trials make the daemon retry what failed, so a fault since mended is not reported.
        findings.extend(coverage::daemon(home));
        findings.push(holders);
        findings.extend(trials);
        findings.extend(files::check(home));
        findings.extend(coverage::hooks(home));
        findings.extend(coverage::gates(home));
        features = at_work(home, surveys, &findings);
        findings.extend(coverage::features(&features));
        findings.extend(imports::check(home));
    }
    findings.extend(remote::unshipped(home));
    findings.push(file_system::check(home));
    HomeReport { path: home.root().display().to_string(), findings, features }
}

/// The features, less those of a part that failed when it was tried.
fn at_work(home: &Home, surveys: &[Survey], findings: &[Finding]) -> Features {
    let mut features = Features::given(home, surveys);
    for Finding { check, level, message, remedy } in findings {
        let part = match (*check, level) {
            ("shim", Level::Problem) => Part::Shim,
            ("plugin", Level::Problem) => Part::Plugin,
            _ => continue,
        };
        features.turn_off(part, message, remedy.as_deref().unwrap_or_default());
    }
    features
}
