//! The daemon's process: cut loose from whoever started it, and set up for a long life.

use std::sync::Arc;

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::SigSet;
use signal_hook::consts::SIGXFSZ;

use crate::sys::files;

/// Leaves the starter's session, and closes the descriptors that it left open to us.
///
/// # Safety
/// Nothing in this process may own a descriptor above stderr, and no other thread may run.
pub unsafe fn detach() {
    let _ = nix::unistd::setsid();
    for fd in files::open_descriptors().into_iter().filter(|fd| *fd > 2) {
        let _ = nix::unistd::close(fd);
    }
}

pub fn prepare() {
    let _ = std::env::set_current_dir("/");
    let _ = SigSet::empty().thread_set_mask();
    // A write past a file size limit must be an error, as it is in Python. With any handler,
    // the signal no longer ends the process.
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
    // One process now holds the descriptors of all of Hermes's.
    files::allow_descriptors(65_536);
    keep_freed_memory();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

/// SQLite frees a connection's page cache after each commit of another's, and fills it again.
/// By default glibc would hand those pages back to the kernel each time, and fault them in anew.
fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these two only set numbers, under the allocator's own lock.
    unsafe {
        nix::libc::mallopt(nix::libc::M_TRIM_THRESHOLD, 4 << 20);
        nix::libc::mallopt(nix::libc::M_MMAP_THRESHOLD, 1 << 20);
    }
}

/// How many SQL connections fit in the descriptors that this process may have.
pub fn connection_limit() -> usize {
    // A socket, a commit record, the database, its WAL, and perhaps a temporary file.
    const EACH: u64 = 5;
    const RESERVED: u64 = 32;
    let allowed = getrlimit(Resource::RLIMIT_NOFILE).map_or(1024, |(soft, _)| soft);
    (allowed.saturating_sub(RESERVED) / EACH).try_into().unwrap_or(usize::MAX)
}
