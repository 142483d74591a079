//! The stored form of a list of changes, for the undo journal and the record of a running batch.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use xxhash_rust::xxh3::xxh3_128;

use super::change::{Change, Hunk};

/// Opens the stored form. The number is its version.
const HEADER: &[u8] = b"hermes-sidecar edits 1\n";

/// Why stored changes cannot be read.
#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    Incomplete,
    OtherVersion,
}

/// The header, fields that each follow their length, and a checksum.
pub fn store<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Vec<u8> {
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
