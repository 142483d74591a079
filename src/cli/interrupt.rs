//! Ctrl-C during a command that the daemon carries out.

use std::time::Duration;

use anyhow::bail;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::client::{self, Client};
use crate::wire::FailureKind;

/// How long the daemon gets to say whether it stopped in time.
const PATIENCE: Duration = Duration::from_secs(5);

/// Runs one call. A signal asks the daemon to stop, and the outcome is reported either way.
pub fn call<T>(
    mut client: Client,
    call: impl FnOnce(&mut Client) -> client::Result<T>,
) -> anyhow::Result<T> {
    let (mut signals, cancel) = (Signals::new([SIGINT, SIGTERM, SIGHUP])?, client.canceller()?);
    std::thread::spawn(move || {
        signals.forever().next();
        cancel();
        std::thread::sleep(PATIENCE);
        eprintln!(
            "error: interrupted; nothing was changed, unless the daemon had already finished"
        );
        std::process::exit(1);
    });
    match call(&mut client) {
        Err(error) if error.is(FailureKind::Cancelled) => {
            bail!("interrupted, so nothing was changed")
        }
        other => Ok(other?),
    }
}
