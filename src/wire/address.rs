//! The files through which a client finds a home's daemon: its lock and its address.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use crate::hermes::home::Home;

/// Locked by the daemon for its whole life. It holds the daemon's process id.
pub fn lock_file(home: &Home) -> PathBuf {
    home.cache_dir().join("lock")
}

/// Holds the socket's path.
pub fn address_file(home: &Home) -> PathBuf {
    home.cache_dir().join("address")
}

pub fn socket_path(home: &Home) -> io::Result<PathBuf> {
    Ok(OsString::from_vec(fs::read(address_file(home))?).into())
}

/// Whether a daemon holds the lock, be it starting, serving, stopped or shutting down.
pub fn is_locked(home: &Home) -> bool {
    File::open(lock_file(home)).is_ok_and(|file| fs2::FileExt::try_lock_shared(&file).is_err())
}

/// The process id of the lock's holder, once it has written it.
pub fn lock_holder(home: &Home) -> Option<i32> {
    let pid = fs::read_to_string(lock_file(home)).ok()?.trim().parse().ok();
    pid.filter(|pid| *pid > 0 && is_locked(home))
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

/// The process at the other end of a connection.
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
