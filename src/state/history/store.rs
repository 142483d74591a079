//! The history's folder. Its files are known by their names alone:
//!
//! - `SEQ.log`, a segment that starts with record SEQ, and `SEQ.log.zst` once it is compressed;
//! - bases, whose names `base.rs` gives.
//!
//! A file is replaced by naming the new one first and removing the old one then. If a kill leaves
//! both, the compressed one counts.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::base::{Base, Visit};
use super::log::Reader;
use super::packing::{self, Packer};
use crate::hermes::home::Home;
use crate::state::error::{Error, Result};
use crate::sys::files;
use crate::testing::pause;

const PARTIAL_PREFIX: &str = ".partial-";

/// Where a home's history is kept.
pub fn folder(home: &Home) -> PathBuf {
    home.backups_dir().join("history")
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub path: PathBuf,
    pub first_seq: u64,
    pub is_compressed: bool,
}

impl Segment {
    fn at(path: &Path) -> Option<Self> {
        let (digits, ending) = path.file_name()?.to_str()?.split_at_checked(12)?;
        let (first_seq, is_compressed) = (digits.parse().ok()?, ending == ".log.zst");
        (is_compressed || ending == ".log").then(|| Self {
            path: path.into(),
            first_seq,
            is_compressed,
        })
    }

    pub fn reader(&self) -> Result<Reader<Box<dyn Read>>> {
        let open = || -> io::Result<Box<dyn Read>> {
            Ok(match self.is_compressed {
                true => Box::new(packing::open(&self.path)?),
                false => Box::new(BufReader::new(File::open(&self.path)?)),
            })
        };
        Ok(Reader::new(open().map_err(Error::io("read", &self.path))?, self.first_seq))
    }

    /// Visits its records up to any damage, which so shows as a hole in the numbers.
    pub fn visit(&self, visit: &mut Visit) -> Result<()> {
        let mut reader = self.reader()?;
        while let Some(record) = reader.next_record() {
            visit(&record)?;
        }
        Ok(())
    }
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
        found.sort_by_key(|segment| (segment.first_seq, !segment.is_compressed));
        found.dedup_by_key(|segment| segment.first_seq);
        found
    }

    /// Oldest first.
    pub fn bases(&self) -> Vec<Base> {
        let mut found: Vec<_> = self.files().filter_map(|path| Base::at(&path)).collect();
        found.sort_by_key(|base| (base.moment.seq, base.checksum.is_some()));
        found.dedup_by_key(|base| base.moment.seq);
        found
    }

    /// The segments that may have records after `after`.
    pub fn segments_after(&self, after: u64) -> Vec<Segment> {
        let mut segments = self.segments();
        let start = segments.iter().rposition(|it| it.first_seq <= after + 1).unwrap_or(0);
        segments.split_off(start)
    }

    /// Visits the readable records after `after` and up to `through`, in order.
    pub fn visit(&self, after: u64, through: u64, visit: &mut Visit) -> Result<()> {
        let segments = self.segments_after(after);
        let mut wanted =
            segments.iter().take_while(|it| after < through && it.first_seq <= through);
        wanted.try_for_each(|segment| {
            segment.visit(&mut |record| match (after + 1..=through).contains(&record.seq) {
                true => visit(record),
                false => Ok(()),
            })
        })
    }

    /// Begins the segment that starts with record `first_seq`. One by that name has no record.
    pub fn create_segment(&self, first_seq: u64) -> Result<File> {
        let path = self.0.join(format!("{first_seq:012}.log"));
        let _ = fs::remove_file(files::with_suffix(&path, ".zst"));
        // It may have a second name in a frozen copy, which must not change.
        let _ = fs::remove_file(&path);
        let mut options = File::options();
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, files::PRIVATE);
        options.write(true).create_new(true).open(&path).map_err(Error::io("create", &path))
    }

    /// A new, empty, private file that is removed unless it is given a name.
    pub fn partial(&self) -> Result<TempPath> {
        self.create()?;
        let file = tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(&self.0);
        Ok(file.map_err(Error::io("write in", &self.0))?.into_temp_path())
    }

    pub fn packer(&self) -> Result<Packer> {
        Packer::new(self.partial()?)
    }

    /// Names a finished base, in place of the file that `base` has, if any.
    pub fn put_base(&self, file: TempPath, base: &Base) -> Result<()> {
        self.put(file, &base.name(), &base.path)
    }

    /// Puts a finished, compressed file in place of a segment.
    pub fn put_segment(&self, file: TempPath, segment: &Segment) -> Result<()> {
        self.put(file, &format!("{:012}.log.zst", segment.first_seq), &segment.path)
    }

    fn put(&self, file: TempPath, name: &str, old: &Path) -> Result<()> {
        let path = self.0.join(name);
        pause::point("history-written");
        file.persist(&path).map_err(|failed| Error::io("create", &path)(failed.error))?;
        files::sync_folder(&self.0).map_err(Error::io("sync", &self.0))?;
        pause::point("history-named");
        if old != path && old.exists() { remove(old) } else { Ok(()) }
    }

    /// Removes all that is needed only for the time before the base of record `seq`.
    /// Bases go first, so that a kill leaves none without its log.
    pub fn remove_before(&self, seq: u64) -> Result<()> {
        let bases = self.bases().into_iter().filter(|base| base.moment.seq < seq);
        bases.map(|base| base.path).try_for_each(|path| remove(&path))?;
        let needed = self.segments_after(seq).first().map_or(0, |segment| segment.first_seq);
        let segments = self.segments().into_iter().filter(|it| it.first_seq < needed);
        segments.map(|segment| segment.path).try_for_each(|path| remove(&path))
    }

    /// Where a frozen copy of the folder may be put.
    pub fn frozen_path(&self) -> PathBuf {
        self.0.join(".frozen")
    }

    /// Removes the unfinished and the replaced files of a daemon that was killed.
    pub fn sweep(&self) {
        let _ = fs::remove_dir_all(self.frozen_path());
        let (bases, segments) = (self.bases(), self.segments());
        let is_left_over = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PARTIAL_PREFIX))
                || Base::at(path).is_some_and(|base| !bases.contains(&base))
                || Segment::at(path).is_some_and(|segment| !segments.contains(&segment))
        };
        self.files().filter(is_left_over).for_each(|path| drop(fs::remove_file(path)));
    }
}

pub fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).map_err(Error::io("remove", path))?;
    pause::point("history-removed");
    Ok(())
}
