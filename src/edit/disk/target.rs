//! Writing one locked file.
//!
//! New content goes to a twin in the same folder, which then takes the file's place. Where a
//! twin could not be the same file (hard links, another owner, extended attributes, a mount
//! point or a closed folder), the file is written in place.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::system::{has_attributes, mount_of, sync_folder, try_lock};
use crate::sys::files::{self, FileId};
use crate::testing::pause;

const COMPARE_BYTES: usize = 32 << 10;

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
    /// Writes the content and syncs it.
    pub fn fill(&self, content: &[&[u8]], like: &Target) -> io::Result<()> {
        write_from_start(&self.file, content)?;
        // After the write, which would clear a set-user-ID bit.
        let wanted = like.file.metadata()?.permissions();
        if self.file.metadata()?.permissions() != wanted {
            self.file.set_permissions(wanted)?;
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
        let mut same = FileId::from(&now) == FileId::from(&self.file.metadata()?)
            && now.len() == self.content.len() as u64;
        let mut buffer = vec![0; COMPARE_BYTES.min(self.content.len())];
        for (index, chunk) in self.content.chunks(COMPARE_BYTES).enumerate() {
            let (buffer, at) = (&mut buffer[..chunk.len()], (index * COMPARE_BYTES) as u64);
            same = same && self.file.read_exact_at(buffer, at).is_ok() && buffer == chunk;
        }
        if same { Ok(()) } else { Err(io::Error::other("it changed while it was being edited")) }
    }

    pub fn overwrite(&self, content: &[&[u8]]) -> io::Result<()> {
        let length = write_from_start(&self.file, content)?;
        pause::point("edit-overwriting");
        self.file.set_len(length)?;
        self.file.sync_all()
    }

    pub fn mode(&self) -> io::Result<u32> {
        Ok(self.file.metadata()?.mode() & 0o7777)
    }

    pub fn remove(&self) -> io::Result<()> {
        self.check_unchanged()?;
        fs::remove_file(&self.path)?;
        sync_folder(self.folder())
    }

    /// Puts back `content`, whether the path now leads to this file or to its twin.
    pub fn restore(&self, content: &[u8]) -> io::Result<()> {
        match self.twin()? {
            Some(mut twin) => {
                twin.fill(&[content], self)?;
                twin.replace(self)?;
                sync_folder(self.folder())
            }
            None if self.file.metadata()?.nlink() > 0 => self.overwrite(&[content]),
            None => Err(io::Error::other("its folder takes no new file")),
        }
    }
}

/// Makes a file appear whole, unless one has appeared there meanwhile.
pub fn create(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("/"));
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().prefix(".hermes-sidecar-").tempfile_in(folder)?;
    draft.write_all(content)?;
    draft.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(path)?;
    sync_folder(folder)
}

/// Writes the pieces one after another, and returns their length.
fn write_from_start(mut file: &File, pieces: &[&[u8]]) -> io::Result<u64> {
    file.rewind()?;
    let mut out = BufWriter::new(file);
    pieces.iter().try_for_each(|piece| out.write_all(piece))?;
    out.stream_position()
}
