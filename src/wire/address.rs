//! The files through which a client finds a home's daemon: its lock and its address.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use crate::hermes::home::Home;
use crate::sys::namespaces;

/// Locked by the daemon for its whole life. It holds the daemon's [`Holder`].
pub fn lock_file(home: &Home) -> PathBuf {
    home.cache_dir().join("lock")
}

/// Holds the socket's path.
pub fn address_file(home: &Home) -> PathBuf {
    home.cache_dir().join("address")
}

/// While this exists, the socket lies in the home, where other containers can reach it.
pub fn sharing_file(home: &Home) -> PathBuf {
    home.cache_dir().join("shared")
}

pub fn socket_path(home: &Home) -> io::Result<PathBuf> {
    Ok(OsString::from_vec(fs::read(address_file(home))?).into())
}

/// Whether a daemon holds the lock, be it starting, serving, stopped or shutting down.
pub fn is_locked(home: &Home) -> bool {
    File::open(lock_file(home)).is_ok_and(|file| fs2::FileExt::try_lock_shared(&file).is_err())
}

/// What the lock's holder says of itself.
#[derive(Debug, PartialEq, Eq)]
pub struct Holder {
    pid: i32,
    /// The names of its namespaces for process ids and for files; `None` if it does not say.
    namespaces: Option<[String; 2]>,
}

impl Holder {
    pub fn this_process() -> Self {
        let namespaces = Some([namespaces::of_pids(), namespaces::of_files()]);
        Self { pid: std::process::id() as i32, namespaces }
    }

    /// `None` if nobody has the lock, or its holder has yet to write.
    pub fn of(home: &Home) -> Option<Self> {
        let text = fs::read_to_string(lock_file(home)).ok()?;
        let mut lines = text.lines().map(|line| line.trim().to_owned());
        let pid = lines.next()?.parse().ok().filter(|pid| *pid > 0 && is_locked(home))?;
        Some(Self { pid, namespaces: lines.next().zip(lines.next()).map(Into::into) })
    }

    /// Of one length, so that it can be written over another's in one step.
    pub fn to_text(&self) -> String {
        let [pids, files] = self.namespaces.clone().unwrap_or_default();
        format!("{:<10}\n{pids:<32}\n{files:<32}\n", self.pid)
    }

    /// Its process id, if that is known to mean the same here.
    pub fn pid(&self) -> Option<i32> {
        self.namespaces.as_ref().filter(|[pids, _]| *pids == namespaces::of_pids())?;
        Some(self.pid)
    }

    /// Whether this is its process id in its own namespace.
    pub fn has_number(&self, pid: u32) -> bool {
        self.pid.unsigned_abs() == pid
    }

    /// Whether it sees other processes or other files than this process does.
    pub fn is_elsewhere(&self) -> bool {
        self.namespaces.is_some() && self.namespaces != Self::this_process().namespaces
    }
}

/// The process id of the lock's holder. `None` too for a daemon in another container, whose
/// number would name some other process here.
pub fn lock_holder(home: &Home) -> Option<i32> {
    Holder::of(home)?.pid()
}

/// Whether the other end of a connection is a process of this user.
pub fn is_same_user(stream: &UnixStream) -> bool {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    let user = nix::sys::socket::getsockopt(stream, nix::sys::socket::sockopt::PeerCredentials)
        .map(|peer| peer.uid());
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    let user = nix::unistd::getpeereid(stream).map(|(user, _)| user.as_raw());
    user == Ok(nix::unistd::geteuid().as_raw())
}

/// The process at the other end of a connection, unless it cannot be seen from here.
pub fn peer_process(stream: &UnixStream) -> Option<u32> {
    use nix::sys::socket::{getsockopt, sockopt};
    #[cfg(any(target_os = "linux", target_os = "android"))]
    let pid = getsockopt(stream, sockopt::PeerCredentials).map(|peer| peer.pid());
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    let pid = getsockopt(stream, sockopt::LocalPeerPid);
    pid.ok()?.try_into().ok().filter(|pid| *pid != 0)
}

/// Connects to a socket. Connecting, and each later read and write, takes at most `timeout`.
pub fn dial(path: &std::path::Path, timeout: std::time::Duration) -> io::Result<UnixStream> {
    use nix::fcntl::{FcntlArg, FdFlag, fcntl};
    use nix::sys::socket::{AddressFamily, SockFlag, SockType, UnixAddr, connect, socket};
    use std::os::fd::AsRawFd;

    // `UnixStream::connect` would wait for ever on a stopped daemon whose backlog is full.
    let stream =
        UnixStream::from(socket(AddressFamily::Unix, SockType::Stream, SockFlag::empty(), None)?);
    fcntl(&stream, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    stream.set_write_timeout(Some(timeout))?;
    stream.set_read_timeout(Some(timeout))?;
    connect(stream.as_raw_fd(), &UnixAddr::new(path)?)?;
    Ok(stream)
}
