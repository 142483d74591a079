//! Claude Code's hook protocol.

mod command;
mod reply;

pub use command::{command, missing_program};
pub use reply::interpret;
