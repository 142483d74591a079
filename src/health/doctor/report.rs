//! Findings, and how they are shown.

use std::fmt;

use serde::Serialize;

use super::adapter::Table;
use crate::health::features::Features;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// Worth knowing, but no reason to fail.
    Note,
    Problem,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub message: String,
    /// What to do. Only a finding that is ok has none.
    pub remedy: Option<String>,
}

impl Finding {
    pub fn ok(check: &'static str, message: impl Into<String>) -> Self {
        Self { check, level: Level::Ok, message: message.into(), remedy: None }
    }

    pub fn note(
        check: &'static str,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self { check, level: Level::Note, message: message.into(), remedy: Some(remedy.into()) }
    }

    pub fn problem(
        check: &'static str,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self { level: Level::Problem, ..Self::note(check, message, remedy) }
    }
}

/// The findings about one home.
#[derive(Serialize)]
pub struct HomeReport {
    pub path: String,
    pub findings: Vec<Finding>,
    pub features: Features,
}

#[derive(Serialize)]
pub struct Checkup {
    /// Whether no finding is a problem.
    pub ok: bool,
    version: &'static str,
    sqlite: &'static str,
    system: String,
    /// The findings about Hermes's environments, which the homes share.
    installation: Vec<Finding>,
    homes: Vec<HomeReport>,
    /// The adapter's table in each environment. The text names only what is missing.
    adapter: Vec<Table>,
}

impl Checkup {
    pub fn new(installation: Vec<Finding>, homes: Vec<HomeReport>, adapter: Vec<Table>) -> Self {
        let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        let system = format!("{} {} {kernel}", std::env::consts::OS, std::env::consts::ARCH);
        let mut report = Self {
            ok: true,
            version: env!("CARGO_PKG_VERSION"),
            sqlite: rusqlite::version(),
            system: system.trim_end().to_owned(),
            installation,
            homes,
            adapter,
        };
        report.ok = report.problems() == 0;
        report
    }

    fn sections(&self) -> impl Iterator<Item = (&str, &[Finding])> {
        let homes = self.homes.iter().map(|home| (home.path.as_str(), &home.findings[..]));
        std::iter::once(("Installation", &self.installation[..])).chain(homes)
    }

    fn problems(&self) -> usize {
        let findings = self.sections().flat_map(|(_, findings)| findings);
        findings.filter(|finding| finding.level == Level::Problem).count()
    }
}

impl fmt::Display for Checkup {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "hermes-sidecar {}, SQLite {}, {}", self.version, self.sqlite, self.system)?;
        for (title, findings) in self.sections() {
            writeln!(out, "\n{title}")?;
            for Finding { check, level, message, remedy } in findings {
                let level = match level {
                    Level::Ok => "ok",
                    Level::Note => "note",
                    Level::Problem => "PROBLEM",
                };
                let mut lines =
                    message.lines().chain(remedy.iter().flat_map(|remedy| remedy.lines()));
                writeln!(out, "  {level:<7} {check:<11} {}", lines.next().unwrap_or_default())?;
                lines.try_for_each(|line| writeln!(out, "{:22}{line}", ""))?;
            }
        }
        match self.problems() {
            0 => write!(out, "\nNothing needs attention."),
            1 => write!(out, "\n1 problem needs attention."),
            count => write!(out, "\n{count} problems need attention."),
        }
    }
}
