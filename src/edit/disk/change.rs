//! A change to one file that can be played forwards and backwards.

use std::ops::Range;
use std::path::PathBuf;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

/// `new` takes the place of `old`, which is at offset `at` before the change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Hunk {
    pub at: usize,
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub(super) before: u128,
    pub(super) after: u128,
    pub(super) hunks: Vec<Hunk>,
    /// All of the old content, for a file that a crash could leave half written.
    pub original: Option<Vec<u8>>,
}

impl Change {
    /// The change that makes some ordered, disjoint splices.
    pub fn new<'a>(
        path: PathBuf,
        content: &[u8],
        splices: impl Iterator<Item = (Range<usize>, &'a [u8])>,
    ) -> Self {
        let hunk = |(span, new): (Range<usize>, &[u8])| Hunk {
            at: span.start,
            old: content[span].to_vec(),
            new: new.to_vec(),
        };
        let hunks = splices.map(hunk).collect();
        let mut change = Self { path, before: xxh3_128(content), after: 0, hunks, original: None };
        change.after = digest(&change.pieces(content).expect("the splices fit the content"));
        change
    }

    /// The change that replaces all of `old`.
    pub fn whole(path: PathBuf, old: &[u8], new: &[u8]) -> Self {
        Self::new(path, old, [(0..old.len(), new)].into_iter())
    }

    /// The new content, as slices of the old and of the hunks. A large file is never copied.
    pub fn pieces<'a>(&'a self, content: &'a [u8]) -> Option<Vec<&'a [u8]>> {
        let (mut pieces, mut copied) = (Vec::new(), 0);
        for hunk in &self.hunks {
            pieces.extend([content.get(copied..hunk.at)?, &hunk.new]);
            copied = hunk.at + hunk.old.len();
        }
        pieces.push(content.get(copied..)?);
        Some(pieces)
    }

    /// Each passage: its offset before the change, its old bytes and its new ones.
    pub fn passages(&self) -> impl Iterator<Item = (usize, &[u8], &[u8])> {
        self.hunks.iter().map(|hunk| (hunk.at, &hunk.old[..], &hunk.new[..]))
    }

    pub fn starts_from(&self, content: &[u8]) -> bool {
        xxh3_128(content) == self.before
    }

    /// The new content, if `content` is what this change starts from.
    pub fn apply(&self, content: &[u8]) -> Option<Vec<u8>> {
        let pieces = self.starts_from(content).then(|| self.pieces(content))??;
        (digest(&pieces) == self.after).then(|| pieces.concat())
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

fn digest(pieces: &[&[u8]]) -> u128 {
    let mut hash = Xxh3Default::new();
    pieces.iter().for_each(|piece| hash.update(piece));
    hash.digest128()
}
