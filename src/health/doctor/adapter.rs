//! What the adapter found in each Hermes, and what it did not.

use std::path::PathBuf;

use serde::Serialize;

use super::Finding;
use crate::health::survey::{self, Presence, Survey, Symbol};
use crate::health::{RUN_SETUP, UPGRADE};
use crate::install::Environment;

const CHECK: &str = "adapter";

/// The adapter's table as found in one Hermes.
#[derive(Serialize)]
pub struct Table {
    python: PathBuf,
    hermes: String,
    symbols: Vec<Symbol>,
}

/// Surveys an environment, and adds what it shows to the findings.
pub fn check(environment: &Environment, findings: &mut Vec<Finding>) -> Option<(Table, Survey)> {
    match survey::of(environment) {
        Ok(survey) => {
            findings.extend(judge(&survey.symbols));
            let (python, hermes) = (environment.python.clone(), environment.hermes_version.clone());
            Some((Table { python, hermes, symbols: survey.symbols.clone() }, survey))
        }
        Err(error) => {
            let remedy = format!("If `hermes` itself does not start, mend that first. {RUN_SETUP}");
            let message = format!("cannot examine this Hermes: {error:#}");
            findings.push(Finding::problem(CHECK, message, remedy));
            None
        }
    }
}

fn judge(symbols: &[Symbol]) -> Vec<Finding> {
    let count = |state| symbols.iter().filter(|symbol| symbol.state == state).count();
    let (found, missing) = (count(Presence::Found), count(Presence::Missing));
    let summary = format!("found {found} of the {} symbols that it needs here", found + missing);
    let lacking = symbols.iter().filter(|symbol| symbol.state == Presence::Missing);
    let faults = lacking.map(|Symbol { name, reason, features, .. }| {
        let what = format!("{name}: {}", reason.as_deref().unwrap_or("missing"));
        if features.is_empty() {
            Finding::note(CHECK, format!("{what}; no feature is off for it"), UPGRADE)
        } else {
            Finding::problem(CHECK, format!("{what}\nOff for it: {}", features.join(", ")), UPGRADE)
        }
    });
    std::iter::once(Finding::ok(CHECK, summary)).chain(faults).collect()
}
