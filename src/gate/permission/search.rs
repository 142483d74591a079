//! `Read` rules and Hermes's own search, which runs and then loses the files that they cover.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::Value;

use super::{Objection, Rules};
use crate::gate::access::sweep::Sweep;
use crate::gate::event::subject::Subject;
use crate::hermes::toolmap::search;

const NOTE: &str = "Files that the user's permission rules cover were left out.";

/// What a search is aimed at: its folder, and the files in it that its glob spells out.
pub fn named(subject: &Subject) -> Vec<PathBuf> {
    let folder = PathBuf::from(subject.call.input["path"].as_str().unwrap_or_default());
    let files = subject.call.input["glob"].as_str().map(|glob| folder.join(glob));
    files.into_iter().chain([folder]).collect()
}

impl Rules {
    /// Whether the call is a search whose result must go through [`Self::screen`]. One that is aimed
    /// at covered files is not: it runs only if the user has approved it.
    pub fn screens(&self, subject: &Subject) -> bool {
        matches!(subject.call.name.as_str(), "Grep" | "Glob")
            && self.path_rules("Read").next().is_some()
            && self.on_reading(subject).is_none()
    }

    /// A search's result without the files that the rules cover. `None` if it has none of them.
    pub fn screen(&self, subject: &Subject, result: &Value) -> Result<Option<Value>, String> {
        let (patterns, mut known) = (self.patterns("Read", subject), HashMap::new());
        search::without(result, NOTE, |path| {
            let is_covered = || patterns.first_covering(vec![subject.absolute(path)]).is_some();
            *known.entry(path.to_owned()).or_insert_with(is_covered)
        })
    }

    /// The objection to a search whose result cannot be screened, as under a shell hook.
    pub fn objection_to_search(&self, subject: &Subject) -> Objection {
        match subject.call.name.as_str() {
            "Grep" => self.on_sweeps("Read", subject, [Sweep::of_search(subject)].into_iter()),
            _ => Ok(None),
        }
    }
}
