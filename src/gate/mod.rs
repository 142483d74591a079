//! The gate runner.
