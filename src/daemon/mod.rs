//! The daemon: the state layer behind a socket, a single-instance lock and signals.

mod calls;
mod connection;
mod functions;
mod lock;
mod log;
mod outbox;
mod process;
mod read_ahead;
mod socket;
mod spin;
mod statements;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGURG};

pub use log::start_log;
pub use process::detach;

use crate::config::Config;
use crate::hermes::home::Home;
use crate::state::{self, Control, Handle, StateLayer};
use crate::sys::files::FileId;
use crate::sys::sync::lock;
use crate::testing::pause;
use lock::Lock;
use socket::Socket;

type Reader<'a> = io::BufReader<&'a UnixStream>;

/// When a shutdown is cut short. Ending the process can take a moment, and 10 s is promised.
const HARD_DEADLINE: Duration = Duration::from_secs(8);
/// How often the daemon looks whether its home, lock and socket are still there.
const LOOK_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a daemon already runs for this home")]
    AlreadyRunning,
    #[error("{0} belongs to another user; run hermes-sidecar as that user")]
    ForeignHome(String),
    #[error(transparent)]
    State(#[from] state::Error),
}

/// What the threads that serve connections share.
struct Shared {
    home: Home,
    identity: FileId,
    state: Handle,
    stopping: Arc<AtomicBool>,
    /// Writing to it wakes the accept loop.
    waker: UnixStream,
    /// Calls that are being answered.
    calls: AtomicUsize,
    last_used: Mutex<Instant>,
    /// The SQL connections, by the number that their welcome gave them.
    controls: Mutex<HashMap<u64, ClientControl>>,
}

/// What interrupts a SQL connection, and the process that the connection serves.
type ClientControl = (Arc<Control>, Option<u32>);

impl Shared {
    fn stop(&self) {
        self.stopping.store(true, SeqCst);
        let _ = (&self.waker).write(b"!");
    }

    fn idle_for(&self) -> Duration {
        let busy = self.calls.load(SeqCst) + self.state.clients() > 0
            || self.state.shipper().is_shipping();
        if busy { Duration::ZERO } else { lock(&self.last_used).elapsed() }
    }

    /// Whether the home has been renamed or deleted.
    fn home_is_gone(&self) -> bool {
        FileId::of(self.home.root()) != Some(self.identity)
    }
}

/// A daemon that holds its home's lock and listens, but does not answer yet.
pub struct Daemon {
    shared: Arc<Shared>,
    layer: StateLayer,
    lock: Lock,
    socket: Socket,
    /// Readable after a signal, or a write to [`Shared::waker`].
    wakeups: UnixStream,
    /// Without it, a client in another container waits for the next look.
    doorbell: Option<File>,
}

impl Daemon {
    pub fn start(home: Home) -> Result<Self, Error> {
        let stopping = Arc::new(AtomicBool::new(false));
        let (wakeups, waker) =
            watch_signals(&stopping).map_err(state::Error::io("watch signals for", home.root()))?;
        process::prepare();
        let lock = Lock::take(&home)?;
        let doorbell = lock.doorbell().ok();
        pause::point("startup");
        let identity = FileId::of(home.root())
            .ok_or_else(|| state::Error::io("find", home.root())(io::ErrorKind::NotFound.into()))?;
        let mut layer = StateLayer::open(home.root())?;
        layer.take_over_home();
        layer.keep_history()?;
        // Not sooner: a signal must not interrupt the settling, and leave an outcome unknown.
        layer.drain_on(stopping.clone());
        let socket = Socket::bind(&home)?;
        tracing::info!(pid = std::process::id(), version = env!("CARGO_PKG_VERSION"), "started");
        if let Some(warning) = Config::warning(&home) {
            tracing::warn!("{warning}");
        }
        let shared = Arc::new(Shared {
            home,
            identity,
            state: layer.handle(),
            stopping,
            waker,
            calls: AtomicUsize::new(0),
            last_used: Mutex::new(Instant::now()),
            controls: Mutex::default(),
        });
        Ok(Self { shared, layer, lock, socket, wakeups, doorbell })
    }

    /// Serves until a signal or `stop`, or with `exit_when_idle` an idle spell; then ends the process.
    pub fn serve(mut self, exit_when_idle: bool) -> ! {
        let idle_exit =
            Config::in_force(&self.shared.home).daemon.idle_exit().filter(|_| exit_when_idle);
        let interval = idle_exit.map_or(LOOK_INTERVAL, |idle| idle.min(LOOK_INTERVAL));
        let mut looked = Instant::now();
        while !self.shared.stopping.load(SeqCst) {
            let woken = self.wait(interval);
            self.socket.accept(&self.shared);
            if woken || looked.elapsed() >= interval {
                looked = Instant::now();
                let idle = idle_exit.is_some_and(|limit| self.shared.idle_for() >= limit);
                if idle || !self.keep_in_place() {
                    self.shared.stop();
                }
            }
        }
        self.shut_down()
    }

    /// Sleeps until a client connects, a signal arrives or the doorbell rings (true), or the time
    /// is up.
    fn wait(&self, timeout: Duration) -> bool {
        let fds = [self.socket.as_fd(), self.wakeups.as_fd()].into_iter();
        let fds = fds.chain(self.doorbell.as_ref().map(File::as_fd));
        let mut fds: Vec<_> = fds.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let _ = poll(&mut fds, PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX));
        let rang = self.doorbell.as_ref().is_some_and(|mut bell| bell.read(&mut [0; 512]).is_ok());
        (&self.wakeups).read(&mut [0; 64]).is_ok() || rang
    }

    /// Mends a deleted socket. False if this is no longer the home's daemon.
    fn keep_in_place(&mut self) -> bool {
        if self.shared.home_is_gone() || !self.lock.is_in_place() {
            // Clients of a renamed home could reach no other daemon, so they are served to the end.
            return self.shared.home_is_gone() && self.shared.state.clients() > 0;
        }
        if !self.socket.is_in_place() {
            tracing::warn!(
                "the socket was deleted, or is out of a client's reach; making a new one"
            );
            match Socket::bind(&self.shared.home) {
                Ok(socket) => self.socket = socket,
                Err(error) => tracing::error!(%error, "cannot listen again"),
            }
        }
        true
    }

    fn shut_down(self) -> ! {
        tracing::info!("shutting down");
        pause::point("shutdown");
        let Self { shared, layer, mut socket, lock: _held, .. } = self;
        let deadline = Instant::now() + HARD_DEADLINE;
        let closing =
            thread::Builder::new().name("shutdown".into()).spawn(move || layer.shut_down());
        // Status is still answered, and new SQL clients are told to wait for the next daemon.
        while closing.as_ref().is_ok_and(|thread| !thread.is_finished())
            && Instant::now() < deadline
        {
            socket.accept(&shared);
            thread::sleep(Duration::from_millis(1));
        }
        match Instant::now() < deadline {
            true => tracing::info!("stopped"),
            false => tracing::warn!(
                "stopped at the deadline; the WAL is whole and is replayed at the next open"
            ),
        }
        drop(socket);
        // Other threads may still be inside SQLite, so no exit handler may run. The lock is
        // released only by the exit, when none of them can write any more.
        signal_hook::low_level::exit(0)
    }
}

/// Returns a socket pair whose first end becomes readable on a signal.
fn watch_signals(stopping: &Arc<AtomicBool>) -> io::Result<(UnixStream, UnixStream)> {
    let (wakeups, waker) = UnixStream::pair()?;
    wakeups.set_nonblocking(true)?;
    waker.set_nonblocking(true)?;
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(signal, stopping.clone())?;
    }
    // SIGURG comes from a client that finds the lock held but no socket.
    for signal in [SIGTERM, SIGINT, SIGHUP, SIGURG] {
        signal_hook::low_level::pipe::register(signal, waker.try_clone()?)?;
    }
    Ok((wakeups, waker))
}
