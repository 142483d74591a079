//! Placing every edit of a batch in the original files, before anything is written.

use std::ops::Range;

use super::anchor::{Anchor, Document, Miss};
use super::encoding::Decoded;
use super::refusal::Reason;

/// A file that edits refer to.
pub struct Source<'a> {
    pub decoded: &'a Decoded<'a>,
    pub document: Document<'a>,
}

impl<'a> Source<'a> {
    pub fn new(decoded: &'a Decoded<'a>) -> Self {
        Self { decoded, document: Document::new(&decoded.text) }
    }

    /// Places one edit. `file` is this source's number in the batch.
    pub fn place(&self, file: usize, find: &str, replace: &str) -> Result<Placed, Fault> {
        let anchor =
            self.document.anchor(find, replace).map_err(|miss| Fault::Missed(file, miss))?;
        let (span, bytes) = self.decoded.encode(&anchor.span, &anchor.text)?;
        let changes = self.decoded.text[anchor.span.clone()] != anchor.text;
        Ok(Placed { file, anchor, span, bytes, changes })
    }
}

/// An edit that has its place: `bytes` go in `span` of the file numbered `file`.
#[derive(Debug)]
pub struct Placed {
    pub file: usize,
    pub anchor: Anchor,
    pub span: Range<usize>,
    pub bytes: Vec<u8>,
    pub changes: bool,
}

/// Why an edit has none.
#[derive(Debug)]
pub enum Fault {
    /// The arguments or the file are unfit.
    Unfit(String),
    /// The search in the numbered file failed.
    Missed(usize, Miss),
    /// The edit with this index covers some of the same text.
    Overlaps(usize),
}

impl From<Reason> for Fault {
    fn from(reason: Reason) -> Self {
        Self::Unfit(reason.to_string())
    }
}

/// The fate of each edit of a batch, in the order given.
pub struct Plan {
    pub edits: Vec<Result<Placed, Fault>>,
    /// The indexes of the placed edits, by file and then by position.
    order: Vec<usize>,
}

impl Plan {
    /// Of two edits that overlap, the later in the batch is marked as the faulty one.
    pub fn new(mut edits: Vec<Result<Placed, Fault>>) -> Self {
        let place = |(index, edit): (usize, &Result<Placed, Fault>)| {
            edit.as_ref().ok().map(|edit| (edit.file, edit.span.start, edit.span.end, index))
        };
        let mut places: Vec<_> = edits.iter().enumerate().filter_map(place).collect();
        places.sort_unstable();
        let mut furthest = None;
        for &(file, start, end, index) in &places {
            if let Some((_, _, other)) =
                furthest.filter(|&(f, reach, _)| f == file && start < reach)
            {
                edits[index.max(other)] = Err(Fault::Overlaps(index.min(other)));
            }
            furthest = furthest.max(Some((file, end, index)));
        }
        Self { edits, order: places.into_iter().map(|(.., index)| index).collect() }
    }

    /// The edits that change each of `files` files, top to bottom. None if any edit is faulty.
    pub fn by_file(&self, files: usize) -> Option<Vec<Vec<&Placed>>> {
        let placed: Vec<_> =
            self.edits.iter().map(|edit| edit.as_ref().ok()).collect::<Option<_>>()?;
        let mut groups = vec![Vec::new(); files];
        for edit in self.order.iter().map(|&index| placed[index]).filter(|edit| edit.changes) {
            groups[edit.file].push(edit);
        }
        Some(groups)
    }
}
