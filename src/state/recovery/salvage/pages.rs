//! The pages of a file whose header cannot be trusted, with those of its WAL on top.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;

use super::btree::Node;
use crate::state::sqlite::format::{Header, WalFrames};

/// How much of the file's start shows its page size.
const SAMPLE_BYTES: u64 = 16 << 20;
/// Apple's SQLite leaves 12 bytes at the end of each page unused, and most leave none.
const MAX_RESERVED_BYTES: usize = 32;

#[derive(Clone)]
pub struct Pages {
    file: Rc<File>,
    size: usize,
    /// The part of a page that holds data.
    usable: usize,
    count: u32,
    /// With the place of each page's newest version.
    wal: Option<Rc<(File, HashMap<u32, u64>)>>,
}

impl Pages {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = Rc::new(File::open(path)?);
        let about = file.metadata()?;
        if !about.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let with_size = |size: usize| {
            let count = u32::try_from(about.len() / size as u64).unwrap_or(u32::MAX);
            Self { file: file.clone(), size, usable: size, count, wal: None }
        };
        // The right size is the one under which the most pages make sense.
        let candidates = (9..=16).map(|power| with_size(1 << power));
        let mut pages = candidates.max_by_key(|it| it.sample().count()).expect("there are eight");
        pages.usable -= pages.reserved_bytes();
        Ok(pages)
    }

    /// The database as of the last whole commit in `wal`; `None` if there is no such commit.
    pub fn with_wal(&self, wal: &Path) -> io::Result<Option<Self>> {
        let file = match File::open(wal) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        Ok(WalFrames::read(&file)?.map(|frames| {
            let mut pages = Self {
                file: self.file.clone(),
                size: frames.page_bytes,
                usable: frames.page_bytes,
                count: frames.database_pages,
                wal: Some(Rc::new((file, frames.offsets))),
            };
            pages.usable -= pages.reserved_bytes();
            pages
        }))
    }

    fn sample(&self) -> impl Iterator<Item = Node> {
        let last = self.count.min((SAMPLE_BYTES / self.size as u64) as u32);
        (1..=last).filter_map(|number| Node::read(self, number)).filter(Node::is_plausible)
    }

    /// Cells fill a page from its end, so most pages show where that is.
    fn reserved_bytes(&self) -> usize {
        let mut votes = [0; MAX_RESERVED_BYTES + 1];
        for end in self.sample().filter_map(|node| node.end_of_small_cells()) {
            votes.get_mut(self.size - end).into_iter().for_each(|count| *count += 1);
        }
        (0..votes.len()).rev().max_by_key(|bytes| votes[*bytes]).unwrap_or(0)
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn has_wal(&self) -> bool {
        self.wal.is_some()
    }

    pub fn header(&self) -> Option<Header> {
        Header::parse_remains(*self.read(1)?.first_chunk()?)
    }

    /// The usable part of a page; `None` if the file lacks it, or the disk cannot read it.
    pub fn read(&self, number: u32) -> Option<Vec<u8>> {
        if !(1..=self.count).contains(&number) {
            return None;
        }
        let in_wal = self.wal.as_deref().and_then(|(wal, at)| Some((wal, *at.get(&number)?)));
        let (file, offset) =
            in_wal.unwrap_or((&self.file, u64::from(number - 1) * self.size as u64));
        let mut bytes = vec![0; self.usable];
        file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    }
}
