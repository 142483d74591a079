//! Private folders, all-or-nothing writes, and facts about files.

use std::fs::{DirBuilder, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::fd::RawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// The mode of a file that only its owner may read.
pub const PRIVATE: u32 = 0o600;
/// What the names of a database, its WAL and its shared memory end in; see [`companion`].
pub const DATABASE_SUFFIXES: [&str; 3] = ["", "-wal", "-shm"];

/// macOS may refuse a limit on open files above this, whatever its hard limit says.
const MACOS_OPEN_MAX: u64 = 10_240;

/// Creates a folder that only its owner may enter, unless it exists.
///
/// The parent must exist, so that a deleted home is never brought back.
pub fn private_dir(path: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.is_dir() => Ok(()),
        other => other,
    }
}

/// Whether `path` is a folder of this user's, and no link, whose mode has none of `forbidden`.
pub fn is_own_dir(path: &Path, forbidden: u32) -> bool {
    let me = nix::unistd::geteuid().as_raw();
    (path.symlink_metadata())
        .is_ok_and(|about| about.is_dir() && about.uid() == me && about.mode() & forbidden == 0)
}

/// Replaces a file so that readers, and a power cut, see the old or the new content.
pub fn replace(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let file = staged(path, content, mode)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    sync_folder(folder_of(path))
}

/// Makes the names in a folder durable, as after a rename.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Like [`replace`], without waiting for the disk: for files that can be made again.
pub fn replace_unsynced(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    Ok(staged(path, content, mode)?.persist(path).map(drop)?)
}

/// Like [`replace_unsynced`], for a large file that is made anew for each use. ext4 starts writing
/// a file out when it is renamed over another, but not when the two exchange their names.
pub fn replace_short_lived(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let file = staged(path, content, mode)?;
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
        let exchange = RenameFlags::RENAME_EXCHANGE;
        if path.is_file() && renameat2(AT_FDCWD, file.path(), AT_FDCWD, path, exchange).is_ok() {
            // The old content has the temporary name now, and goes with it.
            return Ok(());
        }
    }
    Ok(file.persist(path).map(drop)?)
}

fn staged(path: &Path, content: &[u8], mode: u32) -> io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::NamedTempFile::new_in(folder_of(path))?;
    file.write_all(content)?;
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    Ok(file)
}

fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
}

/// The path with `suffix` added to its last part.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The file that a link leads to; the path itself if it is no link, or leads nowhere.
pub fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// A database's `-wal` and the like, which lie beside the file that a link leads to.
pub fn companion(database: &Path, suffix: &str) -> PathBuf {
    with_suffix(&resolved(database), suffix)
}

/// A database with its `-wal` and `-shm`, under the name given. A link is not followed.
pub fn database_files(database: &Path) -> [PathBuf; 3] {
    DATABASE_SUFFIXES.map(|suffix| with_suffix(database, suffix))
}

/// A file's length; 0 if there is none.
pub fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |about| about.len())
}

/// The bytes that an ordinary user may still write on the file system of `path`.
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    fs2::available_space(path)
}

/// Raises the soft limit on open files towards `count`. If that fails, opening them says so.
pub fn allow_descriptors(count: u64) {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && soft < count
    {
        let raise = |count: u64| setrlimit(Resource::RLIMIT_NOFILE, count.clamp(soft, hard), hard);
        let _ = raise(count).or_else(|_| raise(count.min(MACOS_OPEN_MAX)));
    }
}

/// Which file a name leads to: its device and inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

impl FileId {
    pub fn of(path: &Path) -> Option<Self> {
        std::fs::metadata(path).ok().as_ref().map(Self::from)
    }
}

impl From<&Metadata> for FileId {
    fn from(about: &Metadata) -> Self {
        Self { device: about.dev(), inode: about.ino() }
    }
}

/// The descriptors that this process has open. Some may be closed by the time of the answer.
pub fn open_descriptors() -> Vec<RawFd> {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// For `#[serde(with)]`: a path as JSON text, even if it is not UTF-8.
pub mod lossy {
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&path.to_string_lossy())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        PathBuf::deserialize(deserializer)
    }
}
