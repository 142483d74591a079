//! Conversations in the history: finding one, reading it, bringing it back, and forgetting it.
//!
//! A *conversation* is what a person sees as one. Its *parts* are Hermes's sessions: the first,
//! those that continue it after a compression, and those of its subagents.

mod browse;
mod catalog;
mod census;
mod copies;
mod forget;
mod mask;
mod owned;
mod restore;
mod source;

pub use browse::{Conversation, Shown, Standing, list, show};
pub use census::Happening;
pub use copies::Cleaned;
pub use forget::{Forgettable, check_forgettable, forget};
pub use mask::{Occurrences, find_text, mask_text};
pub use restore::{RestoredSession, SessionPlan, Undo, plan, restore};
pub use source::Origin;
