//! A state daemon, gate runner and anchored editor that run beside Hermes Agent.
//!
//! The library has two public parts: [`state`], which owns a Hermes home's
//! databases behind a channel API, and [`edit`], the anchor matcher.

mod cli;
mod client;
mod config;
mod daemon;
pub mod edit;
mod gate;
mod health;
mod hermes;
mod install;
pub mod state;
mod sys;
mod testing;
mod wire;

// Links our build of SQLite in place of the one that rusqlite brings.
use hermes_sidecar_sqlite as _;

#[doc(hidden)]
pub use cli::run as run_cli;

/// The properties that the targets in `fuzz/` check.
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::edit::properties::{check_anchor, check_batch};
    pub use crate::gate::properties::{check_payload, check_shell};
    pub use crate::state::history::properties::check_log;
    pub use crate::wire::properties::check_frame;
}
