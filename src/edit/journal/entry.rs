//! One entry of the journal: what a tool call or an undo did, and its stored form.

use serde::{Deserialize, Serialize};

use crate::edit::disk::change::Change;
use crate::edit::disk::stored;

/// Opens an entry. A line of JSON follows, then the changes. Version 0.1 stored those alone.
const HEADER: &[u8] = b"hermes-sidecar journal 2\n";

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub origin: Origin,
    pub files: Vec<FileEdit>,
    /// Files that changed too, and of which nothing is kept. They rule out an undo.
    pub unkept: Vec<Unkept>,
}

/// Who made an edit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub tool: Option<String>,
    pub session: Option<String>,
    /// The entry that this one takes back.
    pub undoes: Option<i64>,
}

/// A change to one file. A file that does not exist counts as empty there.
#[derive(Clone, Debug, PartialEq)]
pub struct FileEdit {
    pub kind: Kind,
    pub change: Change,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Changed,
    Created { mode: u32 },
    Deleted { mode: u32 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unkept {
    pub path: String,
    pub reason: String,
}

#[derive(Serialize, Deserialize)]
struct Head {
    origin: Origin,
    kinds: Vec<Kind>,
    unkept: Vec<Unkept>,
}

impl Entry {
    pub(super) fn store(&self) -> Vec<u8> {
        let kinds = self.files.iter().map(|file| file.kind).collect();
        let head = Head { origin: self.origin.clone(), kinds, unkept: self.unkept.clone() };
        let head = serde_json::to_vec(&head).expect("it is plain data");
        let changes = stored::store(self.files.iter().map(|file| &file.change));
        [HEADER, &head, b"\n", &changes].concat()
    }

    pub(super) fn load(body: &[u8]) -> Option<Self> {
        let Some(rest) = body.strip_prefix(HEADER) else {
            let changes = stored::load(body).ok()?.into_iter();
            let files = changes.map(|change| FileEdit { kind: Kind::Changed, change }).collect();
            return Some(Self { origin: Origin::default(), files, unkept: Vec::new() });
        };
        let end = memchr::memchr(b'\n', rest)?;
        let Head { origin, kinds, unkept } = serde_json::from_slice(&rest[..end]).ok()?;
        let changes = stored::load(&rest[end + 1..]).ok().filter(|all| all.len() == kinds.len())?;
        let files = kinds.into_iter().zip(changes).map(|(kind, change)| FileEdit { kind, change });
        Some(Self { origin, files: files.collect(), unkept })
    }
}

impl FileEdit {
    /// How many lines were added, and how many removed.
    pub fn lines(&self) -> (usize, usize) {
        let count = |text: &[u8]| text.split_inclusive(|&byte| byte == b'\n').count();
        let (mut added, mut removed) = (0, 0);
        for (_, old, new) in self.change.passages() {
            for (span, text) in super::merge::differences(old, new) {
                (added, removed) = (added + count(text), removed + count(&old[span]));
            }
        }
        (added, removed)
    }
}
