//! SQLite, compiled with the options that hermes-sidecar needs. It has no Rust items.
//!
//! `libsqlite3-sys` takes options only from an environment variable, which a package cannot set
//! for its dependencies. So `build.rs` compiles the same source again and links it whole. The
//! linker then has every SQLite symbol, and leaves the other copy out.

// Naming the crate puts it after this one on the linker's command line.
use libsqlite3_sys as _;
