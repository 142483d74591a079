//! What the editor asks of the operating system beyond plain reads and writes.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::path::Path;

/// The mount that a file is on, where the system tells. Containers often mount single files.
pub fn mount_of(file: &File) -> Option<String> {
    let facts = fs::read_to_string(format!("/proc/self/fdinfo/{}", file.as_raw_fd())).ok()?;
    facts.lines().find(|line| line.starts_with("mnt_id:")).map(str::to_owned)
}

/// Whether a file has an ACL or extended attributes, beyond the label that SELinux gives to all.
#[cfg(target_os = "linux")]
pub fn has_attributes(file: &File) -> bool {
    const LABEL: &[u8] = b"security.selinux\0";
    let mut names = [0u8; LABEL.len()];
    // SAFETY: the descriptor is open, and the call writes at most `names.len()` bytes.
    let length =
        unsafe { nix::libc::flistxattr(file.as_raw_fd(), names.as_mut_ptr().cast(), names.len()) };
    match length {
        0 => false,
        1.. => names != LABEL,
        _ => nix::errno::Errno::last() == nix::errno::Errno::ERANGE,
    }
}

#[cfg(not(target_os = "linux"))]
pub fn has_attributes(_: &File) -> bool {
    false
}

/// Makes a folder's entries durable, where the folder and its file system allow that.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    match crate::sys::files::sync_folder(folder) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::PermissionDenied | ErrorKind::InvalidInput | ErrorKind::Unsupported
            ) =>
        {
            Ok(())
        }
        other => other,
    }
}

/// An empty buffer whose memory is mapped in one call, rather than by a fault on each page.
pub fn ready_buffer(capacity: usize) -> Vec<u8> {
    let buffer = Vec::<u8>::with_capacity(capacity);
    #[cfg(target_os = "linux")]
    {
        const PAGE_BYTES: usize = 4096;
        let skipped = buffer.as_ptr().align_offset(PAGE_BYTES).min(capacity);
        // SAFETY: the range is within the allocation, and the advice changes no byte of it.
        // A kernel that lacks the advice, or has larger pages, refuses and does nothing.
        unsafe {
            let start = buffer.as_ptr().add(skipped).cast_mut().cast();
            nix::libc::madvise(start, capacity - skipped, nix::libc::MADV_POPULATE_WRITE);
        }
    }
    buffer
}

/// False if another process holds the lock. On a file system without locks nobody does.
pub fn try_lock(file: &File) -> bool {
    !fs2::FileExt::try_lock_exclusive(file)
        .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}
