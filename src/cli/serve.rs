//! `hermes-sidecar serve`.

use std::io::Write;
use std::process::ExitCode;

use crate::client::{Client, READY, whereabouts};
use crate::daemon::{self, Daemon};
use crate::hermes::home::Home;
use crate::wire::address;

#[derive(clap::Args)]
pub struct Args {
    /// See to it that a daemon runs in the background, and exit. The shim calls this.
    #[arg(long, hide = true)]
    ensure: bool,
    /// Be that daemon: report on stdout whether it started, and exit when idle.
    #[arg(long, hide = true, conflicts_with = "ensure")]
    detached: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    if args.ensure {
        Client::connect_or_start(&home)?;
    } else if args.detached {
        // SAFETY: the program has only read its arguments, so it has one thread and no open file.
        unsafe { daemon::detach() };
        daemon::start_log(&home, false);
        let started = Daemon::start(home);
        let report = match &started {
            Ok(_) | Err(daemon::Error::AlreadyRunning) => READY.to_owned(),
            Err(error) => {
                tracing::error!(%error, "cannot start");
                error.to_string()
            }
        };
        // The starter may be gone, which is no reason not to serve.
        let _ = writeln!(std::io::stdout(), "{report}");
        if let Ok(daemon) = started {
            daemon.serve(true);
        }
    } else {
        daemon::start_log(&home, true);
        match Daemon::start(home.clone()) {
            Err(daemon::Error::AlreadyRunning) => {
                let holder = address::Holder::of(&home);
                let pid =
                    holder.map(|it| format!(" ({})", whereabouts(it.pid()))).unwrap_or_default();
                anyhow::bail!(
                    "a daemon already runs for {}{pid}; `hermes-sidecar stop` ends it",
                    home.root().display()
                );
            }
            other => other?.serve(false),
        }
    }
    Ok(ExitCode::SUCCESS)
}
