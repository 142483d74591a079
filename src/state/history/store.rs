//! The history's folder. Its files are known by their names alone:
//!
//! - `SEQ.log`, a segment that starts with record SEQ;
//! - `SEQ-TIME-MESSAGES-DIGEST-CHECKSUM.db`, a snapshot as of record SEQ.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::TempPath;
use xxhash_rust::xxh3::Xxh3;

use super::log::{Reader, Record};
use crate::hermes::home::Home;
use crate::state::error::{Error, Result};
use crate::sys::files;

const PARTIAL_PREFIX: &str = ".partial-";

/// Where a home's history is kept.
pub fn folder(home: &Home) -> PathBuf {
    home.backups_dir().join("history")
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub path: PathBuf,
    pub first_seq: u64,
}

impl Segment {
    fn at(path: &Path) -> Option<Self> {
        let digits = path.file_name()?.to_str()?.strip_suffix(".log")?;
        Some(Self { path: path.into(), first_seq: sequence_number(digits)? })
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        fs::read(&self.path).map_err(Error::io("read", &self.path))
    }
}

/// The snapshot that a generation starts from.
#[derive(Clone, Debug)]
pub struct Base {
    pub path: PathBuf,
    pub seq: u64,
    /// Microseconds since 1970.
    pub at: i64,
    pub messages: i64,
    /// Of its rows; see `digest.rs`.
    pub digest: u64,
    /// Of its bytes.
    pub checksum: u64,
}

impl Base {
    fn at(path: &Path) -> Option<Self> {
        let parts: Vec<_> = path.file_name()?.to_str()?.strip_suffix(".db")?.split('-').collect();
        let [seq, at, messages, digest, checksum] = parts[..] else { return None };
        Some(Self {
            path: path.into(),
            seq: sequence_number(seq)?,
            at: at.parse().ok()?,
            messages: messages.parse().ok()?,
            digest: u64::from_str_radix(digest, 16).ok()?,
            checksum: u64::from_str_radix(checksum, 16).ok()?,
        })
    }

    /// Whether the file still is what passed its check.
    pub fn is_sound(&self) -> bool {
        checksum(&self.path).is_ok_and(|found| found == self.checksum)
    }
}

fn sequence_number(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|_| digits.len() == 12)
}

pub fn checksum(path: &Path) -> Result<u64> {
    let hash_file = || -> io::Result<u64> {
        let (mut file, mut hash, mut block) = (File::open(path)?, Xxh3::new(), vec![0; 1 << 20]);
        loop {
            match file.read(&mut block)? {
                0 => return Ok(hash.digest()),
                length => hash.update(&block[..length]),
            }
        }
    };
    hash_file().map_err(Error::io("read", path))
}

pub fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |about| about.len())
}

#[derive(Clone)]
pub struct Store(PathBuf);

impl Store {
    pub fn new(home: &Home) -> Self {
        Self(folder(home))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn create(&self) -> Result<()> {
        let mut folders = self.0.parent().into_iter().chain([self.path()]);
        folders.try_for_each(files::private_dir).map_err(Error::io("create", &self.0))
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    /// Oldest first.
    pub fn segments(&self) -> Vec<Segment> {
        let mut found: Vec<_> = self.files().filter_map(|path| Segment::at(&path)).collect();
        found.sort_by_key(|segment| segment.first_seq);
        found
    }

    /// Oldest first.
    pub fn bases(&self) -> Vec<Base> {
        let mut found: Vec<_> = self.files().filter_map(|path| Base::at(&path)).collect();
        found.sort_by_key(|base| base.seq);
        found
    }

    /// The size of the files that start at record `seq` or later.
    pub fn bytes_from(&self, seq: u64) -> u64 {
        self.numbered().filter(|(first, _)| *first >= seq).map(|(_, path)| size(&path)).sum()
    }

    /// Removes the files that start before record `seq`, snapshots first.
    pub fn remove_before(&self, seq: u64) -> Result<()> {
        (self.numbered().filter(|(first, _)| *first < seq))
            .try_for_each(|(_, path)| fs::remove_file(&path).map_err(Error::io("remove", &path)))
    }

    fn numbered(&self) -> impl Iterator<Item = (u64, PathBuf)> {
        let segments = self.segments().into_iter().map(|it| (it.first_seq, it.path));
        self.bases().into_iter().map(|base| (base.seq, base.path)).chain(segments)
    }

    pub fn segment_path(&self, first_seq: u64) -> PathBuf {
        self.0.join(format!("{first_seq:012}.log"))
    }

    /// Visits the readable records after `after` and up to `through`, in order.
    pub fn visit(
        &self,
        after: u64,
        through: u64,
        mut visit: impl FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        let segments = self.segments();
        let start = segments.iter().rposition(|it| it.first_seq <= after + 1).unwrap_or(0);
        for segment in segments[start..].iter().take_while(|it| it.first_seq <= through) {
            // One that cannot be read is a hole in the numbers, as a damaged one is.
            let bytes = segment.read().unwrap_or_default();
            Reader::new(&bytes, segment.first_seq)
                .filter(|record| record.seq > after && record.seq <= through)
                .try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// A new, empty, private file that is removed unless it is given a name.
    pub fn partial(&self) -> Result<TempPath> {
        self.create()?;
        let file = tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(&self.0);
        Ok(file.map_err(Error::io("write in", &self.0))?.into_temp_path())
    }

    /// Where [`Self::link_into`] may put its links.
    pub fn frozen_path(&self) -> PathBuf {
        self.0.join(".frozen")
    }

    /// Makes a new folder with a hard link to each file that starts at record `through` or before.
    pub fn link_into(&self, folder: &Path, through: u64) -> Result<()> {
        let _ = fs::remove_dir_all(folder);
        files::private_dir(folder).map_err(Error::io("create", folder))?;
        self.numbered().filter(|(first, _)| *first <= through).try_for_each(|(_, path)| {
            let link = folder.join(path.file_name().unwrap_or_default());
            fs::hard_link(&path, link).map_err(Error::io("make a hard link to", &path))
        })
    }

    /// Removes the unfinished files of a daemon that was killed.
    pub fn sweep(&self) {
        let _ = fs::remove_dir_all(self.frozen_path());
        let is_partial = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PARTIAL_PREFIX))
        };
        self.files().filter(is_partial).for_each(|path| drop(fs::remove_file(path)));
    }

    /// Gives a finished snapshot the name that `base`'s other fields make.
    pub fn add_base(&self, file: TempPath, base: &Base) -> Result<PathBuf> {
        let Base { seq, at, messages, digest, checksum, .. } = base;
        let path =
            self.0.join(format!("{seq:012}-{at}-{messages}-{digest:016x}-{checksum:016x}.db"));
        file.persist(&path).map_err(|failed| Error::io("create", &path)(failed.error))?;
        files::sync_folder(&self.0).map_err(Error::io("sync", &self.0))?;
        Ok(path)
    }
}
