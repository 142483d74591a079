//! Gates that need more than a rule can say. A manifest names one with `"builtin"`.

mod briefing;
mod careful;
mod decomposition;
mod evidence;
mod fan_out;
mod secrets;
mod sidecar;
mod staged_files;
mod state_db;

use serde::Deserialize;

use crate::config::Action;
use crate::gate::event::subject::Subject;
use crate::gate::session::history::History;
use crate::gate::shell::Command;

/// Why a built-in objects, if it does, or else why it cannot tell.
///
/// Only the first line of an objection is logged, so text from the session goes on later lines.
type Objection = Result<Option<String>, String>;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Builtin {
    ProtectStateDb,
    ProtectSidecar,
    MergeBriefing,
    PrCallerEvidence,
    PrPrecommitEvidence,
    StagedFileEnumeration,
    CommitDecomposition,
    SubagentFanOut,
    DiscardWork,
    ForcePush,
    DeleteOutside,
    Secrets,
}

impl Builtin {
    /// What an objection does unless the manifest says otherwise.
    pub fn action(self) -> Action {
        // People who come from praxis have this switch set already.
        let strict =
            || std::env::var("PRAXIS_PR_EVIDENCE_STRICT").is_ok_and(|v| !v.is_empty() && v != "0");
        match self {
            Self::ProtectStateDb | Self::MergeBriefing => Action::Deny,
            Self::PrCallerEvidence | Self::PrPrecommitEvidence if strict() => Action::Deny,
            Self::ProtectSidecar
            | Self::SubagentFanOut
            | Self::DiscardWork
            | Self::ForcePush
            | Self::DeleteOutside
            | Self::Secrets => Action::Ask,
            _ => Action::Advise,
        }
    }

    pub fn objection(self, subject: &Subject, history: &History) -> Objection {
        match self {
            Self::ProtectStateDb => state_db::check(subject),
            Self::ProtectSidecar => sidecar::check(subject),
            Self::MergeBriefing => briefing::check(subject, history),
            Self::PrCallerEvidence => evidence::callers(subject),
            Self::PrPrecommitEvidence => evidence::precommit(subject),
            Self::StagedFileEnumeration => staged_files::check(subject, history),
            Self::CommitDecomposition => decomposition::check(subject),
            Self::SubagentFanOut => fan_out::check(subject, history),
            Self::DiscardWork => careful::discard_work(subject),
            Self::ForcePush => careful::force_push(subject),
            Self::DeleteOutside => careful::delete_outside(subject),
            Self::Secrets => secrets::check(subject),
        }
    }
}

fn commits(command: &Command) -> bool {
    command.runs("git commit") && !command.args().has("--dry-run")
}
