//! A state daemon, gate runner and anchored editor that run beside Hermes Agent.
//!
//! The library has two public parts: [`state`], which owns a Hermes home's
//! databases behind a channel API, and [`edit`], the anchor matcher.

mod bypass;
mod cli;
mod client;
mod clock;
mod config;
mod daemon;
pub mod edit;
mod files;
mod gate;
mod home;
mod hook_report;
mod install;
mod pause;
mod process;
mod python_json;
mod regex_error;
#[cfg(test)]
mod seeded;
pub mod state;
mod sync;
mod toolmap;
mod wire;

#[doc(hidden)]
pub use cli::run as run_cli;

/// The properties that the targets in `fuzz/` check.
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::edit::properties::{check_anchor, check_batch};
    pub use crate::gate::properties::{check_payload, check_shell};
    pub use crate::wire::properties::check_frame;
}
