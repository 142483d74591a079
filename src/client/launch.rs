//! Finding, starting, replacing and stopping a daemon.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Client, Error, Result};
use crate::hermes::home::Home;
use crate::sys::files;
use crate::wire::address::Holder;
use crate::wire::{FailureKind, PROTOCOL, address};

/// What a starting daemon prints when there is one to connect to. Any other line is its error.
pub const READY: &str = "ready";

/// Long enough to wait out a daemon that is shutting down.
const START_TIMEOUT: Duration = Duration::from_secs(12);
/// How long a daemon gets to mend its socket when the caller will not start one.
const MEND_TIME: Duration = Duration::from_millis(500);
/// How long a daemon that holds the lock gets to start listening.
const LISTEN_TIME: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(3);

/// The daemon outlives its starter, so it gets none of the starter's API keys.
const PASSED_ON: [&str; 8] = [
    "HOME",
    "PATH",
    "TZ",
    "TMPDIR",
    "SQLITE_TMPDIR",
    "XDG_RUNTIME_DIR",
    "HERMES_SIDECAR_LOG",
    "HERMES_SIDECAR_PAUSE_DIR",
];

impl Client {
    /// Connects to the home's daemon; `None` if none runs.
    pub fn connect(home: &Home) -> Result<Option<Self>> {
        Self::find(home, false, MEND_TIME)
    }

    /// Connects to the home's daemon. If none runs, or one with an older protocol, starts ours.
    pub fn connect_or_start(home: &Home) -> Result<Self> {
        let deadline = Instant::now() + START_TIMEOUT;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            match Self::find(home, false, left.min(LISTEN_TIME)) {
                Ok(Some(mut client)) if client.welcome.stopping => client.wait_for_exit()?,
                Ok(Some(client)) => {
                    crate::state::remote::share_ssh_agent(home);
                    return Ok(client);
                }
                Ok(None) => start(home)?,
                Err(Error::Refused(failure))
                    if failure.kind == FailureKind::Protocol && failure.code < PROTOCOL.into() =>
                {
                    stop(home)?;
                }
                Err(error) => return Err(error),
            }
        }
        Err(Error::Unresponsive)
    }

    /// Waits for a daemon that is shutting down.
    pub(super) fn wait_for_exit(&mut self) -> Result<()> {
        // The connection ends with the process, and its lock a moment later.
        let holder = Holder::of(&self.home).filter(|holder| holder.has_number(self.welcome.pid));
        if let Err(Error::Unresponsive) = self.reader.read(&mut [0]).map_err(Error::from) {
            return Err(Error::Unresponsive);
        }
        let deadline = Instant::now() + START_TIMEOUT;
        while holder.is_some() && Holder::of(&self.home) == holder && Instant::now() < deadline {
            sleep(RETRY_INTERVAL);
        }
        Ok(())
    }

    /// Greets the daemon, waiting while one holds the lock but does not listen.
    fn find(home: &Home, stop: bool, timeout: Duration) -> Result<Option<Self>> {
        let began = Instant::now();
        let mut has_asked = false;
        loop {
            if let Some(client) = Self::greet(home, stop, None)? {
                return Ok(Some(client));
            }
            if !address::is_locked(home) {
                return Ok(None);
            }
            let holder = Holder::of(home);
            // Without an address it is only starting or ending, as anywhere.
            if holder.as_ref().is_some_and(Holder::is_elsewhere)
                && let Ok(socket) = address::socket_path(home)
            {
                has_asked |= ask_to_share(home);
                let may_come = has_asked || socket.exists();
                if !may_come || began.elapsed() >= MEND_TIME {
                    // It may have moved since the last greeting.
                    return Self::greet(home, stop, None)?.map(Some).ok_or(Error::Elsewhere);
                }
            } else if began.elapsed() >= timeout {
                return Err(Error::Unresponsive);
            } else if let Some(pid) = holder.and_then(|holder| holder.pid()) {
                // Asks it to look at its socket. Any other process ignores this signal.
                let _ = kill(Pid::from_raw(pid), Signal::SIGURG);
            }
            sleep(RETRY_INTERVAL);
        }
    }
}

/// Asks this and every later daemon to listen inside the home. False if that was asked before.
fn ask_to_share(home: &Home) -> bool {
    let mut create = File::options();
    create.write(true).create_new(true).mode(files::PRIVATE);
    let is_new = create.open(address::sharing_file(home)).is_ok();
    let _ = File::open(address::lock_file(home)).and_then(|it| it.set_modified(SystemTime::now()));
    is_new
}

fn start(home: &Home) -> Result<()> {
    let failed = |error: io::Error| Error::Start(error.to_string());
    // Held until the daemon listens, so that an `uninstall` either prevents it or finds it.
    let _switch = home.hold_switch().map_err(failed)?;
    let mut child = Command::new(std::env::current_exe().map_err(failed)?)
        .args(["serve", "--detached"])
        .env_clear()
        .envs(PASSED_ON.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
        .env("HERMES_HOME", home.root())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .map_err(failed)?;
    let (sender, first_line) = crossbeam_channel::bounded(1);
    let report = move || {
        let line = child.stdout.take().and_then(|pipe| BufReader::new(pipe).lines().next()?.ok());
        let _ = sender.send(line);
        // Otherwise it would stay a zombie for as long as this process lives.
        child.wait()
    };
    std::thread::Builder::new().spawn(report).map_err(failed)?;
    match first_line.recv_timeout(START_TIMEOUT) {
        Ok(Some(line)) if line != READY => Err(Error::Start(line)),
        Ok(Some(_)) => Ok(()),
        // Killed while it started. The caller tries again.
        Ok(None) => {
            sleep(20 * RETRY_INTERVAL);
            Ok(())
        }
        Err(_) => Err(Error::Unresponsive),
    }
}

/// The daemon that [`stop`] ended.
pub struct Stopped {
    pub pid: Option<u32>,
    /// The SQL connections that it had. Each starts another daemon when it is next used.
    pub clients: usize,
}

/// Stops the home's daemon, whichever protocol it speaks, and waits until it is gone.
pub fn stop(home: &Home) -> Result<Option<Stopped>> {
    let Some(mut client) = Client::find(home, true, START_TIMEOUT)? else { return Ok(None) };
    let stopped = Stopped { pid: client.pid(), clients: client.welcome.clients };
    client.set_timeout(START_TIMEOUT);
    client.wait_for_exit()?;
    Ok(Some(stopped))
}
