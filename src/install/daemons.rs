//! Ending the daemons that `setup`, `uninstall` and `doctor` should not leave running.

use std::path::PathBuf;

use anyhow::Context;

use super::{holds, package};
use crate::client::{self, Client};
use crate::hermes::home::Home;
use crate::wire::{FailureKind, address};

/// Stops the home's daemon, and says whether one ran.
pub fn stop(home: &Home) -> anyhow::Result<bool> {
    let stopped = client::stop(home);
    Ok(stopped
        .with_context(|| format!("cannot stop the daemon of {}", home.root().display()))?
        .is_some())
}

/// Whether a daemon runs, from a binary that differs from this one.
pub fn is_another_build(home: &Home) -> bool {
    let binary = address::lock_holder(home).map(|pid| PathBuf::from(format!("/proc/{pid}/exe")));
    if let Some(binary) = binary.filter(|binary| binary.exists())
        && let Ok(ours) = package::own_binary()
    {
        return !holds(&binary, &ours);
    }
    match Client::connect(home) {
        Ok(client) => client.is_some_and(|client| client.version() != env!("CARGO_PKG_VERSION")),
        Err(error) => error.is(FailureKind::Protocol),
    }
}

/// Runs `work`. If that started a daemon which no one has come to use, stops it again.
pub fn borrowing<T>(home: &Home, work: impl FnOnce() -> T) -> T {
    let ran_before = address::is_locked(home);
    let outcome = work();
    if !ran_before
        && let Ok(Some(mut client)) = Client::connect(home)
        && client.status().is_ok_and(|status| status.clients == 0)
    {
        let _ = stop(home);
    }
    outcome
}
