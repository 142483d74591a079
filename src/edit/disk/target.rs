//! Writing one locked file.
//!
//! New content goes to a twin in the same folder, which then takes the file's place. Where a
//! twin could not be the same file (hard links, another owner, extended attributes, a mount
//! point or a closed folder), the file is written in place.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::open::{identity, try_lock};
use crate::{files, pause};

const COMPARE_BYTES: usize = 64 << 10;
const ALWAYS_SYNCED_BYTES: usize = 256 << 10;

/// A file that this process has locked, and what it held when it was read.
pub struct Target {
    /// With every link resolved.
    pub path: PathBuf,
    pub content: Vec<u8>,
    file: File,
}

/// The file that will take a target's place. It is removed if it never does.
pub struct Twin {
    path: PathBuf,
    file: File,
    placed: bool,
}

impl Drop for Twin {
    fn drop(&mut self) {
        if !self.placed {
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Twin {
    /// Writes the content and syncs it. `alone` says that no other file changes with this one.
    pub fn fill(&self, content: &[u8], like: &Target, alone: bool) -> io::Result<()> {
        self.file.write_all_at(content, 0)?;
        // After the write, which would clear a set-user-ID bit.
        let wanted = like.file.metadata()?.permissions();
        if self.file.metadata()?.permissions() != wanted {
            self.file.set_permissions(wanted)?;
        }
        // Syncing a large file would be most of the edit's time, and by default ext4 writes a
        // file's data before it commits a rename that replaces another (auto_da_alloc).
        if alone && content.len() > ALWAYS_SYNCED_BYTES && is_on_ext4(&self.file) {
            return Ok(());
        }
        self.file.sync_all()
    }

    /// Takes the target's place. The twin is locked, so the path stays locked while it lives.
    pub fn replace(&mut self, target: &Target) -> io::Result<()> {
        fs::rename(&self.path, &target.path)?;
        self.placed = true;
        Ok(())
    }
}

impl Target {
    pub fn new(path: PathBuf, file: File, content: Vec<u8>) -> Self {
        Self { path, content, file }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    /// Only the holder of the lock uses this name, so what a killed editor left there can go.
    fn twin_path(&self) -> PathBuf {
        let name = xxh3_64(self.path.file_name().unwrap_or_default().as_bytes());
        self.folder().join(format!(".hermes-sidecar-{name:016x}.tmp"))
    }

    pub fn discard_twin(&self) {
        let _ = fs::remove_file(self.twin_path());
    }

    /// An empty twin, or None if the file must be written in place.
    pub fn twin(&self) -> io::Result<Option<Twin>> {
        self.discard_twin();
        let (metadata, path) = (self.file.metadata()?, self.twin_path());
        if metadata.nlink() > 1 {
            return Ok(None);
        }
        let twin = match OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(files::PRIVATE)
            .open(&path)
        {
            Ok(file) => Twin { path, file, placed: false },
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
                ) =>
            {
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        let (owner, made) = ((metadata.uid(), metadata.gid()), twin.file.metadata()?);
        let owned = (made.uid(), made.gid()) == owner
            || fchown(&twin.file, Some(owner.0), Some(owner.1)).is_ok();
        let alike = owned
            && mount_of(&self.file) == mount_of(&twin.file)
            && !has_attributes(&self.file)
            && !has_attributes(&twin.file);
        Ok((alike && try_lock(&twin.file)).then_some(twin))
    }

    /// Fails if a program that takes no lock has changed or replaced the file since it was read.
    pub fn check_unchanged(&self) -> io::Result<()> {
        let now = fs::metadata(&self.path)?;
        let mut same = identity(&now) == identity(&self.file.metadata()?)
            && now.len() == self.content.len() as u64;
        let mut buffer = vec![0; COMPARE_BYTES.min(self.content.len())];
        for (index, chunk) in self.content.chunks(COMPARE_BYTES).enumerate() {
            let (buffer, at) = (&mut buffer[..chunk.len()], (index * COMPARE_BYTES) as u64);
            same = same && self.file.read_exact_at(buffer, at).is_ok() && buffer == chunk;
        }
        if same { Ok(()) } else { Err(io::Error::other("it changed while it was being edited")) }
    }

    pub fn overwrite(&self, content: &[u8]) -> io::Result<()> {
        self.file.write_all_at(content, 0)?;
        pause::point("edit-overwriting");
        self.file.set_len(content.len() as u64)?;
        self.file.sync_all()
    }

    /// Puts back `content`, whether the path now leads to this file or to its twin.
    pub fn restore(&self, content: &[u8]) -> io::Result<()> {
        match self.twin()? {
            Some(mut twin) => {
                twin.fill(content, self, false)?;
                twin.replace(self)?;
                sync_folder(self.folder())
            }
            None if self.file.metadata()?.nlink() > 0 => self.overwrite(content),
            None => Err(io::Error::other("its folder takes no new file")),
        }
    }
}

/// The mount that a file is on, where the system tells. Containers often mount single files.
fn mount_of(file: &File) -> Option<String> {
    let facts = fs::read_to_string(format!("/proc/self/fdinfo/{}", file.as_raw_fd())).ok()?;
    facts.lines().find(|line| line.starts_with("mnt_id:")).map(str::to_owned)
}

/// Makes a folder's entries durable, where the folder and its file system allow that.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    match crate::files::sync_folder(folder) {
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

#[cfg(target_os = "linux")]
fn is_on_ext4(file: &File) -> bool {
    use nix::sys::statfs::{EXT4_SUPER_MAGIC, fstatfs};

    fstatfs(file).is_ok_and(|system| system.filesystem_type() == EXT4_SUPER_MAGIC)
}

#[cfg(not(target_os = "linux"))]
fn is_on_ext4(_: &File) -> bool {
    false
}

/// Whether a file has an ACL or extended attributes, beyond the label that SELinux gives to all.
#[cfg(target_os = "linux")]
fn has_attributes(file: &File) -> bool {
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
fn has_attributes(_: &File) -> bool {
    false
}
