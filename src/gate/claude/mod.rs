//! Claude Code's hook protocol.

mod command;
mod input;
mod reply;

pub use command::{command, missing_program};
pub use input::{input, matched_text};
pub use reply::interpret;
