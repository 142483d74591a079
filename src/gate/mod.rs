//! The gate runner: a Hermes payload in, the gates' verdict out.
//!
//! [`payload`] reads the request and [`catalog`] the gates. [`runner`] shows each translated
//! call to them as a [`subject`], and [`answer`] puts the [`verdict`] in Hermes's terms.

mod access;
mod answer;
mod background;
mod builtin;
pub mod catalog;
mod claude;
mod conditions;
mod daemon;
mod fail_closed;
mod history;
pub mod hook;
pub mod import;
mod jobs;
mod json;
pub mod log;
pub mod manifest;
mod matcher;
pub mod payload;
mod permission;
#[cfg(any(test, feature = "fuzzing"))]
pub mod properties;
mod redact;
pub mod replay;
pub mod resident;
pub mod runner;
mod shell;
mod subject;
pub mod switches;
mod transcript;
pub mod verdict;
mod wildcard;

pub use answer::Ability;
pub use import::changed_sources;

use crate::hermes::home::Home;

/// What is wrong with a home's gates. Each line names the file, the place and the cause.
pub fn problems(home: &Home) -> Vec<String> {
    catalog::Catalog::load(home).check(home)
}
