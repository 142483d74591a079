//! What the gates said, and the decision that follows from it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::Action;

/// In rising order of strictness.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    #[default]
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Deny,
    Ask,
    /// Text for the model.
    Advise,
    /// The tool's input, or its result, was rewritten.
    Modify,
    /// Text for the user.
    Note,
    /// The gate failed, and had no say.
    Error,
}

impl From<Action> for Effect {
    fn from(action: Action) -> Self {
        match action {
            Action::Deny => Self::Deny,
            Action::Ask => Self::Ask,
            Action::Advise => Self::Advise,
        }
    }
}

impl Effect {
    pub fn decision(self) -> Decision {
        match self {
            Self::Deny => Decision::Deny,
            Self::Ask => Decision::Ask,
            _ => Decision::Allow,
        }
    }
}

/// One thing that one gate said.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Finding {
    pub gate: String,
    pub effect: Effect,
    pub reason: String,
    #[serde(skip)]
    pub voice: Voice,
}

/// Whose words a reason is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Voice {
    #[default]
    Ours,
    /// Ours, naming the one permission rule of the gate's that matched.
    Permissions,
    /// A command gate's, so it may quote anything.
    Command,
}

/// A gate's answer about one call. The default is no opinion.
#[derive(Debug, Default, PartialEq)]
pub struct Opinion {
    pub said: Vec<(Effect, String)>,
    /// The tool's input before the call, or its result after it.
    pub rewrite: Option<Value>,
    /// Whether it told the agent to stop, which outranks a Stop gate that would go on.
    pub halts: bool,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    /// Hermes's arguments, or the tool's result, if a gate rewrote them.
    pub rewrite: Option<Value>,
    pub halts: bool,
    /// Whether an `async` gate matched, which has yet to run.
    pub has_background_work: bool,
}

impl Verdict {
    pub fn decision(&self) -> Decision {
        self.findings.iter().map(|finding| finding.effect.decision()).max().unwrap_or_default()
    }

    /// Adds a finding in the runner's own words.
    pub fn add(&mut self, gate: &str, effect: Effect, reason: String) {
        self.push(Finding { gate: gate.to_owned(), effect, reason, voice: Voice::Ours });
    }

    /// Adds a finding, unless the gate has said the same of another part of the call.
    pub fn push(&mut self, finding: Finding) {
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    pub fn with(&self, effect: Effect) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.effect == effect)
    }
}
