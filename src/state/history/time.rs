//! Points in the history.

use serde::{Deserialize, Serialize};

pub const DAY: u64 = 24 * 3600 * 1_000_000;

/// The state of the database after one record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    pub seq: u64,
    /// When the record was written, in microseconds since 1970. This only labels it: the clock
    /// may jump either way, and the order is that of `seq`.
    pub at: i64,
}

impl Moment {
    pub fn now(seq: u64) -> Self {
        Self { seq, at: now() }
    }
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond().max(0)
}

/// RFC 3339 in UTC, with the microseconds, so that `restore --at` finds that very record.
pub fn text(at: i64) -> String {
    format!("{:.6}", jiff::Timestamp::from_microsecond(at).unwrap_or_default())
}
