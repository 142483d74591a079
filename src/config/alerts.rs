//! The `[alerts]` table.

use std::num::NonZeroU32;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    pub enabled: bool,
    /// The time between two looks of a running Hermes.
    pub every_seconds: NonZeroU32,
}

impl Default for Alerts {
    fn default() -> Self {
        Self { enabled: true, every_seconds: NonZeroU32::new(30).expect("it is not zero") }
    }
}
