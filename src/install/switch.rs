//! What `sidecar/enabled` records: where the sidecar was installed, so that later commands find it.
//!
//! Only the file's existence matters to the shim.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Environment, ensure_file};
use crate::hermes::home::Home;
use crate::sys::files::PRIVATE;

#[derive(Default, Deserialize, Serialize)]
pub struct Switch {
    version: u32,
    pub pythons: Vec<PathBuf>,
    /// The source checkouts whose environments Hermes builds itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checkouts: Vec<PathBuf>,
}

impl Switch {
    pub fn read(home: &Home) -> Self {
        serde_json::from_slice(&fs::read(home.switch()).unwrap_or_default()).unwrap_or_default()
    }
}

/// Turns the sidecar on, if it is not, and adds the environment to the record.
pub fn record(home: &Home, environment: &Environment) -> anyhow::Result<()> {
    let mut switch = Switch { version: 1, ..Switch::read(home) };
    for (known, new) in [
        (&mut switch.pythons, Some(&environment.python)),
        (&mut switch.checkouts, environment.checkout.as_ref()),
    ] {
        known.retain(|path| path.exists());
        if let Some(new) = new.filter(|new| !known.contains(new)) {
            known.push(new.clone());
        }
    }
    ensure_file(&home.switch(), &serde_json::to_vec(&switch)?, PRIVATE).map(drop)
}
