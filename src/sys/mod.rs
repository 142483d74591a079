//! Thin helpers over the operating system and libraries: files, processes and locks.

pub mod files;
pub mod held;
pub mod holders;
pub mod mask;
pub mod namespaces;
pub mod process;
pub mod regex_error;
pub mod sql;
pub mod sync;
pub mod ticker;
