//! Private folders and all-or-nothing file writes.

use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

/// The mode of a file that only its owner may read.
pub const PRIVATE: u32 = 0o600;

/// Creates a folder that only its owner may enter, unless it exists.
///
/// The parent must exist, so that a deleted home is never brought back.
pub fn private_dir(path: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.is_dir() => Ok(()),
        other => other,
    }
}

/// Replaces a file so that readers, and a power cut, see the old or the new content.
pub fn replace(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    staged(path, content, mode, true)?;
    File::open(folder_of(path))?.sync_all()
}

/// Like [`replace`], without waiting for the disk: for files that can be made again.
pub fn replace_unsynced(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    staged(path, content, mode, false)
}

fn staged(path: &Path, content: &[u8], mode: u32, sync: bool) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder_of(path))?;
    file.write_all(content)?;
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    if sync {
        file.as_file().sync_all()?;
    }
    file.persist(path).map(drop).map_err(|failed| failed.error)
}

fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
}
