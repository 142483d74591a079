//! Helpers for text, which know nothing of gates.

pub mod json;
pub mod posix;
pub mod redact;
pub mod spelling;
pub mod wildcard;
