//! The listening socket. It lives outside the home, since one inside a profile breaks `hermes
//! profile export` before 0.22, and since a socket's path may have only about 100 bytes.
//!
//! Containers share nothing but the home, so it moves there once a client in another has asked.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempPath;

use super::{Shared, connection};
use crate::hermes::home::Home;
use crate::state::Error;
use crate::sys::files;
use crate::wire::address;

pub struct Socket {
    listener: UnixListener,
    path: TempPath,
    home: Home,
    /// Whether other containers had asked for it when it was made.
    was_asked_for: bool,
    /// Given up when descriptors run out, to turn a client away rather than leave it waiting.
    spare: Option<File>,
}

impl Socket {
    pub fn bind(home: &Home) -> Result<Self, Error> {
        let fallback = PathBuf::from(format!("/tmp/hermes-sidecar-{}", nix::unistd::geteuid()));
        let runtime = std::env::var_os("XDG_RUNTIME_DIR")
            .map(|folder| Path::new(&folder).join("hermes-sidecar"));
        let was_asked_for = address::sharing_file(home).exists();
        let shared = was_asked_for.then(|| shared_folder(home));
        let mut preferred = shared.into_iter().chain(runtime.filter(|it| it.is_absolute()));
        let (listener, path) = match preferred.find_map(|folder| listen_in(&folder).ok()) {
            Some(bound) => bound,
            None => listen_in(&fallback).map_err(Error::io("listen in", &fallback))?,
        };
        // A killed daemon leaves its socket. In a copied profile, this may be a live one's.
        if let Ok(old) = address::socket_path(home)
            && old.parent() == path.parent()
            && old.symlink_metadata().is_ok_and(|about| about.file_type().is_socket())
            && is_dead(&old)
        {
            let _ = fs::remove_file(old);
        }
        let address = address::address_file(home);
        files::replace_unsynced(&address, path.as_os_str().as_bytes(), files::PRIVATE)
            .map_err(Error::io("write", &address))?;
        let spare = File::open("/dev/null").ok();
        Ok(Self { listener, path, home: home.clone(), was_asked_for, spare })
    }

    fn is_published(&self) -> bool {
        address::socket_path(&self.home).is_ok_and(|published| published == *self.path)
    }

    pub fn is_in_place(&self) -> bool {
        let must_move = !self.was_asked_for && address::sharing_file(&self.home).exists();
        self.path.exists() && self.is_published() && !must_move
    }

    /// Starts a thread for each client that is waiting.
    pub fn accept(&mut self, shared: &Arc<Shared>) {
        loop {
            match self.listener.accept() {
                Ok((stream, _)) => connection::start(shared, stream),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(error) => {
                    self.spare = None;
                    let turned_away = self.listener.accept().is_ok();
                    self.spare = File::open("/dev/null").ok();
                    if turned_away {
                        tracing::warn!(%error, "turned a client away");
                    } else {
                        std::thread::sleep(Duration::from_millis(20));
                    }
                    return;
                }
            }
        }
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if self.is_published() {
            let _ = fs::remove_file(address::address_file(&self.home));
        }
    }
}

/// A profile's socket lies with the main home's, which no export takes along.
fn shared_folder(home: &Home) -> PathBuf {
    let main = home.profile().and_then(|_| home.root().ancestors().nth(2)).map(Home::at);
    let cache = main.map(|main| main.cache_dir()).filter(|cache| cache.is_dir());
    cache.unwrap_or_else(|| home.cache_dir()).join("sockets")
}

fn is_dead(socket: &Path) -> bool {
    address::dial(socket, Duration::from_millis(100))
        .is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

fn listen_in(folder: &Path) -> io::Result<(UnixListener, TempPath)> {
    files::private_dir(folder)?;
    if !files::is_own_dir(folder, 0o077) {
        return Err(io::Error::other("it must be a folder of yours with mode 0700; remove it"));
    }
    let made = tempfile::Builder::new()
        .prefix("")
        .rand_bytes(10)
        .suffix(".sock")
        .make_in(folder, |path| UnixListener::bind(path));
    let (listener, path) = made?.into_parts();
    fs::set_permissions(&path, Permissions::from_mode(files::PRIVATE))?;
    listener.set_nonblocking(true)?;
    Ok((listener, path))
}
