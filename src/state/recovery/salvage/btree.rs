//! Reading b-tree pages, and walking a tree past the parts that are damaged.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::pages::Pages;
use super::record::varint;

const INDEX_INTERIOR: u8 = 2;
const TABLE_INTERIOR: u8 = 5;
const INDEX_LEAF: u8 = 10;
const TABLE_LEAF: u8 = 13;
/// The first page begins with the database's header.
const FILE_HEADER_BYTES: usize = 100;

pub fn number_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// One page of a tree.
pub struct Node {
    bytes: Vec<u8>,
    /// Where its header starts.
    start: usize,
}

/// A row or an entry of an index, or a pointer to a child, or both.
pub struct Cell<'a> {
    child: Option<u32>,
    /// 0 in an index.
    pub rowid: i64,
    /// The record's length, and the part of it that is on this page.
    length: usize,
    local: &'a [u8],
    overflow: u32,
    /// Where on the page it ends.
    end: usize,
}

impl Node {
    pub fn read(pages: &Pages, number: u32) -> Option<Self> {
        Self::parse(pages.read(number)?, number)
    }

    pub fn parse(bytes: Vec<u8>, number: u32) -> Option<Self> {
        let node = Self { bytes, start: if number == 1 { FILE_HEADER_BYTES } else { 0 } };
        let kinds = [INDEX_INTERIOR, TABLE_INTERIOR, INDEX_LEAF, TABLE_LEAF];
        (kinds.contains(&node.kind()) && node.pointers().is_some()).then_some(node)
    }

    fn kind(&self) -> u8 {
        self.bytes[self.start]
    }

    fn is_leaf(&self) -> bool {
        self.kind() >= INDEX_LEAF
    }

    fn is_of_table(&self) -> bool {
        matches!(self.kind(), TABLE_INTERIOR | TABLE_LEAF)
    }

    pub fn has_rows(&self) -> bool {
        self.kind() == TABLE_LEAF
    }

    /// Where the cells are, and the first place that one can have.
    fn pointers(&self) -> Option<(impl Iterator<Item = usize>, usize)> {
        let short = |pair: &[u8]| usize::from(u16::from_be_bytes([pair[0], pair[1]]));
        let first = self.start + if self.is_leaf() { 8 } else { 12 };
        let end = first + 2 * short(&self.bytes[self.start + 3..]);
        Some((self.bytes.get(first..end)?.chunks(2).map(short), end))
    }

    /// `None` stands for a cell that cannot be read.
    pub fn cells(&self) -> impl Iterator<Item = Option<Cell<'_>>> {
        self.pointers().into_iter().flat_map(move |(places, lowest)| {
            places.map(move |at| self.cell(at).filter(|_| at >= lowest))
        })
    }

    fn cell(&self, at: usize) -> Option<Cell<'_>> {
        let mut rest = self.bytes.get(at..)?;
        let child = if self.is_leaf() { None } else { Some(number_at(rest.split_off(..4)?, 0)?) };
        let length = if self.kind() == TABLE_INTERIOR { 0 } else { varint(&mut rest)? };
        let length = usize::try_from(u32::try_from(length).ok()?).ok()?;
        let rowid = if self.is_of_table() { varint(&mut rest)? as i64 } else { 0 };
        let local = rest.split_off(..self.local_bytes(length))?;
        let overflow = if local.len() < length { number_at(rest.split_off(..4)?, 0)? } else { 0 };
        Some(Cell { child, rowid, length, local, overflow, end: self.bytes.len() - rest.len() })
    }

    /// How much of a record stays on the page, by the file format's rule.
    fn local_bytes(&self, length: usize) -> usize {
        let usable = self.bytes.len();
        let most = if self.is_of_table() { usable - 35 } else { (usable - 12) * 64 / 255 - 23 };
        let least = (usable - 12) * 32 / 255 - 23;
        if length <= most {
            return length;
        }
        Some(least + (length - least) % (usable - 4)).filter(|it| *it <= most).unwrap_or(least)
    }

    /// Whether it has cells, and all can be read.
    pub fn is_plausible(&self) -> bool {
        self.cells().next().is_some() && self.cells().all(|cell| cell.is_some())
    }

    /// The end of the last cell, if no cell's length depends on the size of the page.
    pub fn end_of_small_cells(&self) -> Option<usize> {
        let small = |cell: Cell| (cell.length < self.bytes.len() / 5).then_some(cell.end);
        self.cells().try_fold(0, |end, cell| Some(end.max(small(cell?)?)))
    }
}

impl Cell<'_> {
    /// The whole record; `None` if its chain of overflow pages is broken.
    pub fn record(&self, pages: &Pages) -> Option<Vec<u8>> {
        let (mut record, mut next) = (self.local.to_vec(), self.overflow);
        let mut chain = HashSet::new();
        while record.len() < self.length {
            let page = pages.read(next).filter(|_| chain.insert(next))?;
            record.extend(page[4..].iter().take(self.length - record.len()));
            next = number_at(&page, 0)?;
        }
        (next == 0).then_some(record)
    }
}

/// What can be reached from a root.
#[derive(Default)]
pub struct Tree {
    /// The pages that hold records. Those of a table are in the order of their rowids.
    pub nodes: Vec<u32>,
    /// For an index, any gap covers all rowids.
    pub gaps: Vec<RangeInclusive<i64>>,
}

impl Tree {
    pub fn of_table(pages: &Pages, root: u32) -> Self {
        Self::walk(pages, root, true)
    }

    pub fn of_index(pages: &Pages, root: u32) -> Self {
        Self::walk(pages, root, false)
    }

    fn walk(pages: &Pages, root: u32, is_table: bool) -> Self {
        let (mut tree, mut seen) = (Self::default(), HashSet::new());
        let mut waiting = vec![(root, i64::MIN..=i64::MAX)];
        while let Some((number, rowids)) = waiting.pop() {
            // A pointer that was overwritten may lead anywhere: in a circle, or to another tree.
            let belongs = |node: &Node| {
                let mut keys = node.cells().flatten().map(|cell| cell.rowid).peekable();
                let is_empty = keys.peek().is_none();
                node.is_of_table() == is_table
                    && (keys.any(|key| rowids.contains(&key)) || (is_empty && number == root))
            };
            let node = Node::read(pages, number).filter(belongs);
            let Some(node) = node.filter(|_| seen.insert(number)) else {
                tree.gaps.push(rowids);
                continue;
            };
            if node.kind() != TABLE_INTERIOR {
                tree.nodes.push(number);
            }
            if node.cells().any(|cell| cell.is_none()) {
                tree.gaps.push(rowids.clone());
            }
            if !node.is_leaf() {
                waiting.extend(children(&node, rowids).into_iter().rev());
            }
        }
        tree
    }
}

/// Each child with the rowids that it may hold.
fn children(node: &Node, rowids: RangeInclusive<i64>) -> Vec<(u32, RangeInclusive<i64>)> {
    let (mut from, to) = rowids.clone().into_inner();
    let mut found = Vec::new();
    for cell in node.cells().flatten() {
        let has_key = node.is_of_table() && (from..=to).contains(&cell.rowid);
        found.push((cell.child.unwrap_or(0), from..=if has_key { cell.rowid } else { to }));
        from = if has_key { cell.rowid.saturating_add(1) } else { from };
    }
    found.push((number_at(&node.bytes, node.start + 8).unwrap_or(0), from..=to));
    found
}
