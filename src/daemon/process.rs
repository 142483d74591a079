//! The daemon's process: cut loose from whoever started it, and set up for a long life.

use std::os::fd::RawFd;

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};

/// Leaves the starter's session, and closes the descriptors that it left open to us.
/// Must run before this process opens any of its own.
pub fn detach() {
    let _ = nix::unistd::setsid();
    let names =
        std::fs::read_dir("/dev/fd").into_iter().flatten().flatten().map(|entry| entry.file_name());
    let open: Vec<RawFd> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|fd| *fd > 2) {
        // SAFETY: nothing in this process owns these; the listing's own one is closed already.
        unsafe { nix::libc::close(fd) };
    }
}

pub fn prepare() {
    let _ = std::env::set_current_dir("/");
    let _ = SigSet::empty().thread_set_mask();
    // A write past a file size limit must be an error, as it is in Python.
    // SAFETY: ignoring a signal installs no handler.
    let _ = unsafe { signal(Signal::SIGXFSZ, SigHandler::SigIgn) };
    // One process now holds the descriptors of all of Hermes's.
    crate::sys::files::allow_descriptors(65_536);
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

/// How many SQL connections fit in the descriptors that this process may have.
pub fn connection_limit() -> usize {
    // A socket, a commit record, the database, its WAL, and perhaps a temporary file.
    const EACH: u64 = 5;
    const RESERVED: u64 = 32;
    let allowed = getrlimit(Resource::RLIMIT_NOFILE).map_or(1024, |(soft, _)| soft);
    (allowed.saturating_sub(RESERVED) / EACH).try_into().unwrap_or(usize::MAX)
}
