//! Hermes's smaller databases, and the versions of the rest of the home.

use indicatif::HumanBytes;

use super::Finding;
use crate::config::Config;
use crate::health::files::{NO_GOOD_VERSION, explain, restore_command};
use crate::hermes::contents;
use crate::hermes::home::Home;
use crate::state::files::{self, Index, Kind, State, Store};

const CHECK: &str = "files";
const TRY_AGAIN: &str = "Remove the cause, then run `doctor` again.";

pub fn check(home: &Home) -> Vec<Finding> {
    let (store, looked) = (Store::of(home), files::look_now(home));
    let index = store.index().unwrap_or_default();
    let mut findings = databases(home, &index);
    if let Err(error) = looked {
        findings.push(Finding::problem(CHECK, format!("cannot be kept: {error}"), TRY_AGAIN));
    } else if Config::in_force(home).history.enabled {
        let count = index.files.values().filter(|it| it.last_sound().is_some()).count();
        let size = HumanBytes(store.bytes());
        findings.push(Finding::ok(CHECK, format!("versions of {count} files, in {size}")));
        findings.extend(left_out(&index));
    }
    let losses = files::losses(home, &index).into_iter();
    for loss in losses.filter(|loss| index.state(&loss.path) != Some(&State::Damaged)) {
        let (what, remedy) = explain(home, &loss);
        findings.push(Finding::problem(CHECK, what, remedy));
    }
    findings
}

/// Each is read where it lies, so that one that is not kept is checked too.
fn databases(home: &Home, index: &Index) -> Vec<Finding> {
    const CHECK: &str = "databases";
    let (mut findings, mut sound) = (Vec::new(), 0);
    for path in contents::databases(home) {
        let (file, name) = (home.root().join(&path), path.escape_debug());
        let good =
            index.files.get(&path).and_then(|it| Some(&it.0[it.way_back().or(it.last_sound())?]));
        match files::check_database(&file) {
            // Hermes fills an empty file when it first needs it.
            Ok(Some(_)) if good.is_none() && crate::sys::files::size(&file) == 0 => {}
            Ok(Some(problem)) => {
                let remedy = good.map_or(NO_GOOD_VERSION.into(), |good| {
                    let command = restore_command(home, &path, good.at);
                    format!(
                        "`{command}` brings back its last good version. Hermes may keep running."
                    )
                });
                findings.push(Finding::problem(
                    CHECK,
                    format!("{name} is damaged: {problem}"),
                    remedy,
                ));
            }
            Ok(None) => sound += 1,
            Err(error) => {
                let message = format!("{name} cannot be checked: {error}");
                findings.push(Finding::problem(CHECK, message, TRY_AGAIN));
            }
        }
    }
    let summary = format!("{sound} of Hermes's smaller databases checked, and sound");
    findings.extend((sound > 0).then(|| Finding::ok(CHECK, summary)));
    findings
}

fn left_out(index: &Index) -> Option<Finding> {
    let mut all = index.files.keys().filter_map(|path| match index.state(path)? {
        State::LeftOut { cause } => Some((path, cause.as_str())),
        State::Kept(content) if content.kind == Kind::Link => {
            Some((path, "it is a link, and only that is kept"))
        }
        _ => None,
    });
    let ((path, cause), more) = (all.next()?, all.count());
    let more = if more > 0 { format!("; and {more} more") } else { String::new() };
    let message = format!("{} is left out: {cause}{more}", path.escape_debug());
    Some(Finding::note(CHECK, message, "`hermes-sidecar history files` gives each with its cause."))
}
