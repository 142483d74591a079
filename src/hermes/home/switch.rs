//! The switch that turns the sidecar on in a home, and the lock that makes turning it off final.
//!
//! A process that works for Hermes may have seen the switch just before `uninstall` removed it.
//! So it starts a daemon or makes a folder only under a shared lock on `sidecar/`, after looking
//! at the switch again. `uninstall` removes the switch, waits for that lock, and then clears up.
//! `switch.py` does the same in Python.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use super::Home;

/// Names the home for which the shim or the plugin ran this process. A user's own commands lack
/// it, and work in any home.
const WORKING_FOR: &str = "HERMES_SIDECAR_WORKING_FOR";

/// Whether `HERMES_SIDECAR` turns everything off.
pub fn switched_off() -> bool {
    std::env::var("HERMES_SIDECAR").is_ok_and(|value| {
        matches!(value.trim().to_lowercase().as_str(), "off" | "0" | "false" | "no")
    })
}

impl Home {
    /// The file whose existence turns the sidecar on in this home.
    pub fn switch(&self) -> PathBuf {
        self.sidecar_dir().join("enabled")
    }

    pub fn is_enabled(&self) -> bool {
        self.switch().exists()
    }

    /// The file whose existence keeps a profile from being covered along with its root.
    pub fn opt_out(&self) -> PathBuf {
        self.sidecar_dir().join("disabled")
    }

    pub fn has_opted_out(&self) -> bool {
        self.opt_out().exists()
    }

    /// Holds up `uninstall` until the result is dropped.
    ///
    /// Fails if this process works for Hermes and the sidecar has been turned off since.
    pub fn hold_switch(&self) -> io::Result<Option<File>> {
        let folder = File::open(self.sidecar_dir()).ok();
        // Without locks the daemon cannot run either, so there is nothing to guard.
        let _ = folder.as_ref().map(File::lock_shared);
        let for_hermes = || std::env::var_os(WORKING_FOR).is_some_and(|at| Self::at(at) == *self);
        if !self.is_enabled() && for_hermes() {
            return Err(io::Error::other("the sidecar was turned off in this home"));
        }
        Ok(folder)
    }

    /// Waits until every process that holds the switch has let go.
    pub fn wait_for_switch_holders(&self) {
        let _ = File::open(self.sidecar_dir()).and_then(|folder| folder.lock());
    }
}
