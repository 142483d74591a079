//! The calls about conversations in the history. Each may send [`crate::state::Progress`] frames first.

use serde::{Deserialize, Serialize};

use crate::state::archive::{Origin, SessionPlan};

/// Times are in microseconds since 1970.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArchiveCall {
    /// A list of [`crate::state::archive::Conversation`].
    List { text: Option<String> },
    /// [`crate::state::archive::Shown`].
    Show { id: String, at: Option<i64> },
    /// [`SessionPlan`].
    PlanRestore { origin: Origin, id: String, at: Option<i64> },
    /// [`crate::state::archive::RestoredSession`].
    Restore(Box<SessionPlan>),
    /// [`crate::state::archive::Forgettable`].
    CheckForgettable { id: String },
    /// [`crate::state::archive::Cleaned`], and how the conversation's prompts began.
    Forget { sessions: Vec<String> },
    /// [`crate::state::archive::Occurrences`].
    FindText { lines: Vec<String> },
    /// [`crate::state::archive::Cleaned`].
    MaskText { lines: Vec<String> },
}
