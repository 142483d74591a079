//! What a damaged file still says of itself: its schema, its trees and its strays.

use std::collections::{BTreeSet, HashSet};

use rusqlite::types::ValueRef;

use super::btree::{Node, Tree, number_at};
use super::pages::Pages;
use super::record;
use crate::hermes::schema::{MESSAGES, salvage};
use crate::state::error::Result;

/// The table that holds the last id of each AUTOINCREMENT table.
pub const SEQUENCES: &str = "sqlite_sequence";
const SCHEMA_ROOT: u32 = 1;
/// A list of free pages may name some that were cut off the file, but hardly beyond this.
const LIKELY_PAGES: u32 = 1 << 24;

/// A row of `sqlite_master`.
#[derive(Clone)]
pub struct Definition {
    pub kind: String,
    pub name: String,
    pub root: u32,
    /// Empty for an index that SQLite made by itself.
    pub sql: String,
}

impl Definition {
    fn of(values: &[ValueRef]) -> Option<Self> {
        let [kind, name, ValueRef::Text(_), ValueRef::Integer(root), sql] = values else {
            return None;
        };
        let (kind, sql) = (kind.as_str().ok()?, sql.as_str_or_null().ok()?.unwrap_or_default());
        let is_sound = ["table", "index", "view", "trigger"].contains(&kind)
            && (sql.is_empty() || sql.starts_with("CREATE "))
            && !sql.contains('\0');
        let (name, root) = (name.as_str().ok()?.into(), u32::try_from(*root).ok()?);
        is_sound.then(|| Self { kind: kind.into(), name, root, sql: sql.into() })
    }
}

pub struct Source<'a> {
    pub pages: &'a Pages,
    pub schema: Vec<Definition>,
    pub schema_is_whole: bool,
    /// The leaves with rows that are not free, and that no tree has claimed so far.
    strays: BTreeSet<u32>,
}

impl<'a> Source<'a> {
    pub fn survey(pages: &'a Pages) -> Self {
        let (mut strays, mut free) = (BTreeSet::new(), HashSet::new());
        for (number, bytes) in (1..=pages.count()).filter_map(|it| Some((it, pages.read(it)?))) {
            free.extend(free_pages_listed_in(&bytes, pages.count()).into_iter().flatten());
            if Node::parse(bytes, number).is_some_and(|node| node.has_rows()) {
                strays.insert(number);
            }
        }
        strays.retain(|number| !free.contains(number));
        let mut source = Self { pages, schema: Vec::new(), schema_is_whole: false, strays };
        source.read_schema();
        source
    }

    fn read_schema(&mut self) {
        let tree = self.claim(SCHEMA_ROOT);
        let (mut schema, mut is_whole) = (Vec::<Definition>::new(), tree.gaps.is_empty());
        let unread = self.scan(&tree.nodes, |_, values| match Definition::of(values) {
            Some(definition) => schema.push(definition),
            None => is_whole = false,
        });
        self.schema_is_whole = is_whole && unread == 0;
        if !self.schema_is_whole {
            self.scan(&self.strays(), |_, values| {
                let is_new = |new: &Definition| schema.iter().all(|it| it.name != new.name);
                schema.extend(Definition::of(values).filter(is_new));
            });
        }
        self.schema = schema;
    }

    pub fn root_of(&self, name: &str) -> Option<u32> {
        self.schema.iter().find(|it| it.name == name).map(|it| it.root)
    }

    /// Walks a table's tree. Its leaves are then no strays.
    pub fn claim(&mut self, root: u32) -> Tree {
        let tree = Tree::of_table(self.pages, root);
        tree.nodes.iter().for_each(|number| _ = self.strays.remove(number));
        tree
    }

    pub fn strays(&self) -> Vec<u32> {
        self.strays.iter().copied().collect()
    }

    /// From the counter, and from every row that looks like a message, since any tree may be lost.
    pub fn last_message_id(mut self) -> i64 {
        let counters = self.root_of(SEQUENCES).map(|root| self.claim(root).nodes);
        let mut last = 0;
        self.scan(&self.strays(), |rowid, values| {
            if salvage::is_message(values) {
                last = last.max(rowid);
            }
        });
        self.scan(&counters.unwrap_or_default(), |_, values| match values {
            [name, ValueRef::Integer(id)] if *name == ValueRef::from(MESSAGES) => {
                last = last.max(*id)
            }
            _ => {}
        });
        last
    }

    /// Visits the rowid and the values of each record on these pages. Returns how many could
    /// not be read.
    pub fn try_scan(
        &self,
        numbers: &[u32],
        mut visit: impl FnMut(i64, &[ValueRef]) -> Result<()>,
    ) -> Result<u64> {
        let mut unread = 0;
        for node in numbers.iter().filter_map(|number| Node::read(self.pages, *number)) {
            for cell in node.cells() {
                let bytes = cell.as_ref().and_then(|cell| cell.record(self.pages));
                match cell.zip(bytes.as_deref().and_then(record::decode)) {
                    Some((cell, values)) => visit(cell.rowid, &values)?,
                    None => unread += 1,
                }
            }
        }
        Ok(unread)
    }

    /// Like [`Self::try_scan`], for a visitor that cannot fail.
    pub fn scan(&self, numbers: &[u32], mut visit: impl FnMut(i64, &[ValueRef])) -> u64 {
        let visited = self.try_scan(numbers, |rowid, values| {
            visit(rowid, values);
            Ok(())
        });
        visited.expect("only the visitor can fail")
    }
}

/// The free pages that a page lists, if it looks like part of the freelist. The list is not
/// followed from the header, since that or any link in it may be gone.
fn free_pages_listed_in(bytes: &[u8], page_count: u32) -> Option<Vec<u32>> {
    let highest = page_count.max(LIKELY_PAGES);
    number_at(bytes, 0).filter(|next| *next <= highest)?;
    let listed = (0..number_at(bytes, 4)? as usize).map(|index| number_at(bytes, 8 + 4 * index));
    listed.map(|number| number.filter(|number| (2..=highest).contains(number))).collect()
}
