//! Claude Code's hook protocol: starting a hook and reading its reply.

mod command;
pub mod env_file;
mod http;
mod reply;

pub use command::{Program, command, missing_program};
pub use http::{Post, with_variables};
pub use reply::interpret;
