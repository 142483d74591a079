//! What `setup` or `uninstall` did, place by place.
//!
//! It is printed only at the end, so that a closed pipe cannot cut the work short.

use std::fmt;

/// The steps taken, in sentences for the user, and those that failed.
#[derive(Default)]
pub struct Account {
    places: Vec<(String, Vec<String>)>,
    current: usize,
    advice: Vec<String>,
    failures: Vec<anyhow::Error>,
    changed: bool,
}

impl Account {
    /// Files the next lines under this place: an environment or a home.
    pub(super) fn turn_to(&mut self, place: impl fmt::Display) {
        let title = place.to_string();
        self.current =
            self.places.iter().position(|(known, _)| *known == title).unwrap_or_else(|| {
                self.places.push((title, Vec::new()));
                self.places.len() - 1
            });
    }

    pub(super) fn change(&mut self, line: impl Into<String>) {
        self.changed = true;
        self.remark(line);
    }

    /// Adds a line that reports no change.
    pub(super) fn remark(&mut self, line: impl Into<String>) {
        self.places[self.current].1.push(line.into());
    }

    /// Runs a step and keeps its failure, so that one bad profile does not hold up the others.
    pub(super) fn attempt(&mut self, step: impl FnOnce(&mut Self) -> anyhow::Result<()>) -> bool {
        step(self).map_err(|failure| self.failures.push(failure)).is_ok()
    }

    /// Adds a closing line.
    pub fn advise(&mut self, line: impl Into<String>) {
        self.advice.push(line.into());
    }

    pub fn changed(&self) -> bool {
        self.changed
    }

    pub fn failures(&self) -> &[anyhow::Error] {
        &self.failures
    }
}

impl fmt::Display for Account {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let places = self.places.iter().filter(|(_, lines)| !lines.is_empty());
        let mut parts: Vec<_> =
            places.map(|(title, lines)| format!("{title}\n  {}", lines.join("\n  "))).collect();
        parts.extend(self.advice.iter().cloned());
        out.write_str(&parts.join("\n"))
    }
}
