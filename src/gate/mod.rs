//! The gate runner: a Hermes payload in, the gates' verdict out.
//!
//! [`event`] reads the request and [`catalog`] the gates. [`runner`] shows each translated call to
//! them, and [`hook`] puts their verdict in Hermes's terms. docs/architecture.md lists the folders.

mod access;
mod builtin;
pub mod catalog;
mod claude;
pub mod event;
pub mod hook;
pub mod import;
pub mod log;
pub mod manifest;
mod permission;
#[cfg(any(test, feature = "fuzzing"))]
pub mod properties;
pub mod runner;
mod session;
mod shell;
mod text;

pub use hook::Ability;
pub use import::changed_sources;

use crate::hermes::home::Home;

/// What is wrong with a home's gates. Each line names the file, the place and the cause.
pub fn problems(home: &Home) -> Vec<String> {
    catalog::Catalog::load(home).check(home)
}

/// The files of a home's settings and gates that do not load, and what holds in their place.
pub fn slips(home: &Home) -> Vec<String> {
    catalog::Catalog::slips(home)
}
