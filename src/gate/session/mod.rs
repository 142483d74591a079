//! What gates get from the daemon about a session: its transcript and its leases.

pub mod daemon;
pub mod history;
pub mod transcript;
