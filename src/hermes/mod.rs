//! What the Rust side knows of Hermes: its home, tables and tools, and how it writes JSON and times.
//!
//! No other folder names Hermes's files, tables or functions. The Python side has a folder with
//! the same job, `python/hermes_sidecar/hermes/`.

pub mod clock;
pub mod contents;
pub mod home;
pub mod hooks;
pub mod python_json;
pub mod schema;
pub mod toolmap;
