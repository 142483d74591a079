//! A change to one file that can be played forwards and backwards, and its stored form.
//!
//! The undo journal and the record of a batch in progress both hold a list of these.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use xxhash_rust::xxh3::xxh3_128;

/// Opens the stored form. The number is its version.
const HEADER: &[u8] = b"hermes-sidecar edits 1\n";

/// `new` takes the place of `old`, which is at offset `at` before the change.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Hunk {
    at: usize,
    old: Vec<u8>,
    new: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    before: u128,
    after: u128,
    hunks: Vec<Hunk>,
    /// All of the old content, for a file that a crash could leave half written.
    pub original: Option<Vec<u8>>,
}

/// Why stored changes cannot be read.
#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    Incomplete,
    OtherVersion,
}

impl Change {
    /// The change that makes some ordered, disjoint splices, and the content that results.
    pub fn new<'a>(
        path: PathBuf,
        content: &[u8],
        splices: impl Iterator<Item = (Range<usize>, &'a [u8])>,
    ) -> (Self, Vec<u8>) {
        let hunk = |(span, new): (Range<usize>, &[u8])| Hunk {
            at: span.start,
            old: content[span].to_vec(),
            new: new.to_vec(),
        };
        let mut change = Self {
            path,
            before: xxh3_128(content),
            after: 0,
            hunks: splices.map(hunk).collect(),
            original: None,
        };
        let new = change.splice(content).expect("the splices are ordered and within the content");
        change.after = xxh3_128(&new);
        (change, new)
    }

    fn splice(&self, content: &[u8]) -> Option<Vec<u8>> {
        let added: usize = self.hunks.iter().map(|hunk| hunk.new.len()).sum();
        let (mut new, mut copied) = (Vec::with_capacity(content.len() + added), 0);
        for hunk in &self.hunks {
            new.extend(content.get(copied..hunk.at)?);
            new.extend(&hunk.new);
            copied = hunk.at + hunk.old.len();
        }
        new.extend(content.get(copied..)?);
        Some(new)
    }

    pub fn starts_from(&self, content: &[u8]) -> bool {
        xxh3_128(content) == self.before
    }

    /// The new content, if `content` is what this change starts from.
    pub fn apply(&self, content: &[u8]) -> Option<Vec<u8>> {
        self.starts_from(content)
            .then(|| self.splice(content))?
            .filter(|new| xxh3_128(new) == self.after)
    }

    /// The change that takes this one back.
    pub fn inverse(&self) -> Self {
        let (mut added, mut removed) = (0, 0);
        let reverse = |hunk: &Hunk| {
            let at = hunk.at + added - removed;
            (added, removed) = (added + hunk.new.len(), removed + hunk.old.len());
            Hunk { at, old: hunk.new.clone(), new: hunk.old.clone() }
        };
        let hunks = self.hunks.iter().map(reverse).collect();
        Self {
            path: self.path.clone(),
            before: self.after,
            after: self.before,
            hunks,
            original: None,
        }
    }

    /// The old content, if `content` is the result of this change or of a part of its write.
    pub fn take_back(&self, content: &[u8]) -> Option<Vec<u8>> {
        self.inverse().apply(content).or_else(|| {
            let old = self.original.as_ref()?;
            let new = self.apply(old)?;
            let lengths = old.len().min(new.len())..=old.len().max(new.len());
            let known = |(at, byte): (usize, &u8)| [old.get(at), new.get(at)].contains(&Some(byte));
            (lengths.contains(&content.len()) && content.iter().enumerate().all(known))
                .then(|| old.clone())
        })
    }
}

/// The header, fields that each follow their length, and a checksum.
pub fn store(changes: &[Change]) -> Vec<u8> {
    let mut out = HEADER.to_vec();
    let mut field = |bytes: &[u8]| {
        out.extend((bytes.len() as u64).to_le_bytes());
        out.extend(bytes);
    };
    for change in changes {
        field(change.path.as_os_str().as_bytes());
        field(&change.before.to_le_bytes());
        field(&change.after.to_le_bytes());
        field(change.original.as_deref().unwrap_or_default());
        field(&(change.hunks.len() as u64).to_le_bytes());
        for hunk in &change.hunks {
            field(&(hunk.at as u64).to_le_bytes());
            field(&hunk.old);
            field(&hunk.new);
        }
    }
    out.extend(xxh3_128(&out).to_le_bytes());
    out
}

pub fn load(stored: &[u8]) -> Result<Vec<Change>, Unreadable> {
    let (body, _) = stored
        .split_last_chunk()
        .filter(|(body, sum)| xxh3_128(body).to_le_bytes() == **sum)
        .ok_or(Unreadable::Incomplete)?;
    let mut fields = Fields(body.strip_prefix(HEADER).ok_or(Unreadable::OtherVersion)?);
    let mut changes = Vec::new();
    while !fields.0.is_empty() {
        changes.push(fields.change().ok_or(Unreadable::Incomplete)?);
    }
    Ok(changes)
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn bytes(&mut self) -> Option<&'a [u8]> {
        let (length, rest) = self.0.split_first_chunk()?;
        let (field, rest) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        self.0 = rest;
        Some(field)
    }

    fn number(&mut self) -> Option<usize> {
        u64::from_le_bytes(self.bytes()?.try_into().ok()?).try_into().ok()
    }

    fn hash(&mut self) -> Option<u128> {
        Some(u128::from_le_bytes(self.bytes()?.try_into().ok()?))
    }

    fn hunk(&mut self) -> Option<Hunk> {
        Some(Hunk { at: self.number()?, old: self.bytes()?.to_vec(), new: self.bytes()?.to_vec() })
    }

    fn change(&mut self) -> Option<Change> {
        Some(Change {
            path: OsStr::from_bytes(self.bytes()?).into(),
            before: self.hash()?,
            after: self.hash()?,
            original: Some(self.bytes()?.to_vec()).filter(|original| !original.is_empty()),
            hunks: (0..self.number()?).map(|_| self.hunk()).collect::<Option<_>>()?,
        })
    }
}
