//! The folder that holds the index, and each content once, compressed and named by its hash.
//!
//! A content is on the disk before an index names it, and no file is changed in place. So reading
//! needs no lock, a kill leaves at most a file too many, and hard links make a steady copy.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempPath};

use super::index::{Content, Index};
use crate::config::PathInHome;
use crate::hermes::home::Home;
use crate::state::error::{Error, Result};
use crate::sys::files;

const FORMAT: u32 = 1;
/// The same index twice, since without one no content has a name.
const INDEXES: [&str; 2] = ["index.json.zst", "index-copy.json.zst"];
const CONTENTS: &str = "contents";

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    #[serde(flatten)]
    index: T,
}

#[derive(Clone)]
pub struct Store {
    folder: PathBuf,
}

impl Store {
    pub fn of(home: &Home) -> Self {
        Self::inside(&home.backups_dir())
    }

    /// The store in `sidecar/backups/`, or in the folder of a shipment.
    pub fn inside(parent: &Path) -> Self {
        Self { folder: parent.join("files") }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Makes the home's store if need be, and keeps other writers out until the result is dropped.
    pub(super) fn enter(home: &Home) -> Result<(Self, File)> {
        let (store, me) = (Self::of(home), nix::unistd::geteuid());
        if me.is_root() && home.root().metadata().is_ok_and(|about| about.uid() != 0) {
            let root = home.root().display();
            return Err(Error::Invalid(format!("{root} is another user's; run this as that user")));
        }
        for folder in [&home.sidecar_dir(), &home.backups_dir(), &store.folder, &store.contents()] {
            files::private_dir(folder).map_err(Error::io("create", folder))?;
        }
        let turn = store.lock()?;
        Ok((store, turn))
    }

    fn lock(&self) -> Result<File> {
        let turn = File::open(&self.folder).map_err(Error::io("open", &self.folder))?;
        // Some network file systems cannot lock a folder.
        let _ = turn.lock();
        Ok(turn)
    }

    /// `None` if another writer is at work, or there is no store.
    pub(super) fn try_lock(&self) -> Option<File> {
        let turn = File::open(&self.folder).ok()?;
        (!matches!(turn.try_lock(), Err(TryLockError::WouldBlock))).then_some(turn)
    }

    /// Changes whenever the index does. `None` if there is none.
    pub fn revision(&self) -> Option<u64> {
        let bytes = INDEXES.iter().find_map(|name| fs::read(self.folder.join(name)).ok())?;
        Some(xxhash_rust::xxh3::xxh3_64(&bytes))
    }

    /// The index; an empty one if nothing has been kept.
    pub fn index(&self) -> Result<Index> {
        let mut failure = None;
        for path in INDEXES.map(|name| self.folder.join(name)) {
            match read_index(&path) {
                Ok(Some(index)) => return Ok(index),
                Ok(None) => {
                    let newer = "is from a newer hermes-sidecar; upgrade this one";
                    return Err(Error::Unavailable(format!("{} {newer}", path.display())));
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => failure = Some(error),
            }
        }
        let Some(cause) = failure else { return Ok(Index::default()) };
        let folder = self.folder.display();
        Err(Error::Unavailable(format!(
            "cannot read the index in {folder} ({cause}); move that folder away to start anew"
        )))
    }

    pub(super) fn save(&self, index: &Index) -> Result<()> {
        let json = serde_json::to_vec(&Stored { format: FORMAT, index }).expect("it is plain data");
        let write = || {
            files::sync_folder(&self.contents())?;
            let packed = compress(&json)?;
            let replace = |name| files::replace(&self.folder.join(name), &packed, files::PRIVATE);
            INDEXES.into_iter().try_for_each(replace)
        };
        write().map_err(Error::io("write the index in", &self.folder))
    }

    fn contents(&self) -> PathBuf {
        self.folder.join(CONTENTS)
    }

    fn path_of(&self, sha256: &str) -> PathBuf {
        self.contents().join(format!("{sha256}.zst"))
    }

    pub(super) fn has(&self, sha256: &str) -> bool {
        self.path_of(sha256).exists()
    }

    /// A version's bytes, which have been checked against its hash.
    pub fn read(&self, content: &Content) -> Result<Vec<u8>> {
        let path = self.path_of(&content.sha256);
        let bytes =
            File::open(&path).and_then(zstd::decode_all).map_err(Error::io("read", &path))?;
        match hash(&bytes) == content.sha256 {
            true => Ok(bytes),
            false => Err(Error::Unavailable(format!("{} is damaged", path.display()))),
        }
    }

    /// Stores bytes under their hash. They are durable after [`Self::sync`] and a new index.
    pub(super) fn write(&self, sha256: &str, bytes: &[u8]) -> Result<()> {
        let write = || {
            let mut file = NamedTempFile::new_in(&self.folder)?;
            file.write_all(&compress(bytes)?)?;
            file.persist(self.path_of(sha256)).map(drop).map_err(|failed| failed.error)
        };
        write().map_err(Error::io("write in", &self.folder))
    }

    pub(super) fn sync(&self, sha256: &str) -> Result<()> {
        let path = self.path_of(sha256);
        // On macOS `sync_all` also flushes the drive, which the index's does once for all.
        let synced = File::open(&path).and_then(|file| Ok(nix::unistd::fsync(&file)?));
        synced.map_err(Error::io("write", &path))
    }

    pub(super) fn remove(&self, sha256: &str) -> Result<()> {
        let path = self.path_of(sha256);
        fs::remove_file(&path).map_err(Error::io("remove", &path))
    }

    /// A file to work in, with these bytes. The caller has the lock.
    pub(super) fn scratch(&self, bytes: &[u8]) -> Result<TempPath> {
        let made = NamedTempFile::new_in(&self.folder)
            .and_then(|mut file| file.write_all(bytes).map(|()| file.into_temp_path()));
        made.map_err(Error::io("write in", &self.folder))
    }

    /// The size on disk of each content, by its hash.
    pub(super) fn sizes(&self) -> BTreeMap<String, u64> {
        let entry = |entry: fs::DirEntry| {
            let hash = entry.file_name().to_str()?.strip_suffix(".zst")?.to_owned();
            Some((hash, entry.metadata().ok()?.len()))
        };
        entries(&self.contents()).filter_map(entry).collect()
    }

    pub fn bytes(&self) -> u64 {
        let indexes = INDEXES.iter().map(|name| files::size(&self.folder.join(name)));
        self.sizes().into_values().chain(indexes).sum()
    }

    /// Removes the contents that the saved `index` does not name, and what a killed writer left.
    pub(super) fn sweep(&self, index: &Index) -> Result<()> {
        let is_scratch = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes()[0] == b'.';
        entries(&self.folder).filter(is_scratch).for_each(|it| drop(fs::remove_file(it.path())));
        let named = index.hashes();
        let mut unnamed = self.sizes().into_keys().filter(|hash| !named.contains(hash.as_str()));
        unnamed.try_for_each(|hash| self.remove(&hash))
    }

    /// Gives a shipment's folder a copy of the store as it is now, made of hard links.
    pub fn link_into(&self, parent: &Path) -> Result<Self> {
        let copy = Self::inside(parent);
        if self.revision().is_some() {
            let _turn = self.lock()?;
            let link = || {
                files::private_dir(&copy.folder)?;
                files::private_dir(&copy.contents())?;
                let contents = entries(&self.contents());
                let contents = contents.map(|it| Path::new(CONTENTS).join(it.file_name()));
                let indexes = INDEXES.iter().filter(|it| self.folder.join(it).exists());
                (contents.chain(indexes.map(PathBuf::from)))
                    .try_for_each(|it| fs::hard_link(self.folder.join(&it), copy.folder.join(&it)))
            };
            link().map_err(Error::io("make hard links to", &self.folder))?;
        }
        Ok(copy)
    }
}

/// Adds the versions in `other`, which came from a lost machine, before the home's own.
pub fn adopt(home: &Home, other: &Store) -> Result<()> {
    let (theirs, (store, _turn)) = (other.index()?, Store::enter(home)?);
    let mut index = store.index()?;
    let contents = theirs.versions().filter_map(|version| version.content());
    let contents = BTreeMap::from_iter(contents.map(|content| (&content.sha256, content)));
    for (hash, content) in contents.into_iter().filter(|(hash, _)| other.has(hash)) {
        if store.read(content).is_err() {
            let bytes = other.read(content).inspect_err(|error| tracing::warn!("{error}"));
            bytes.map_or(Ok(()), |bytes| {
                store.write(hash, &bytes).and_then(|()| store.sync(hash))
            })?;
        }
    }
    for (path, mut versions) in theirs.files {
        let own = &mut index.files.entry(path).or_default().0;
        versions.0.retain(|version| !own.iter().any(|it| it.seen == version.seen));
        own.splice(..0, versions.0);
    }
    store.save(&index)
}

pub(super) fn hash(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn compress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
    compressor.include_checksum(true)?;
    compressor.compress(bytes)
}

/// `None` if its format is a later one.
fn read_index(path: &Path) -> io::Result<Option<Index>> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    let json = zstd::decode_all(File::open(path)?)?;
    if serde_json::from_slice::<Head>(&json)?.format > FORMAT {
        return Ok(None);
    }
    let index: Index = serde_json::from_slice(&json)?;
    // It may have come from a repository, and its names become paths.
    let is_plain = |path: &String| {
        PathInHome::tidy(path).is_some_and(|tidy| tidy == *path && !tidy.is_empty())
    };
    let is_hash = |hash: &&str| hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    match index.files.keys().all(is_plain) && index.hashes().iter().all(is_hash) {
        true => Ok(Some(index)),
        false => Err(io::Error::other("it names a path outside the home")),
    }
}
