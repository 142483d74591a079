//! A connection's commit record: a small file that outlives the daemon.
//!
//! It holds a verdict letter, the request's number in ten digits, and one line of JSON.
//! It is never synced: a power cut takes the waiting client with it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::witness::{Verdict, Witness};
use crate::hermes::home::Home;
use crate::state::error::Result;
use crate::state::sqlite::Conn;
use crate::sys::files;

const HEADER_BYTES: usize = 11;

pub(super) fn folder(home: &Home) -> PathBuf {
    home.cache_dir().join("commits")
}

/// A commit that is about to begin, and what its client is to be told if it lands.
#[derive(Default, Serialize, Deserialize)]
pub struct Intent {
    witness: Witness,
    changes: u64,
    last_rowid: i64,
}

impl Intent {
    /// The intent of the transaction that is open on `conn`.
    pub fn of(conn: &Conn) -> Self {
        // A table that was dropped again cannot be read. The outcome is then unknown.
        let witness = conn
            .uninterrupted(|| Witness::of(conn, &conn.changed_rows().borrow()))
            .unwrap_or_default();
        Self { witness, changes: conn.changes(), last_rowid: conn.last_insert_rowid() }
    }

    /// Whether the database shows that the commit landed.
    pub(super) fn verdict(&self, conn: &Conn) -> Result<Verdict> {
        self.witness.verdict(conn)
    }
}

pub struct CommitRecord {
    path: PathBuf,
    file: File,
}

impl CommitRecord {
    pub fn create(home: &Home) -> io::Result<Self> {
        files::private_dir(&folder(home))?;
        let fresh = tempfile::Builder::new().prefix("").rand_bytes(12).tempfile_in(folder(home))?;
        // Writing now reserves the block, so that a full disk cannot stop a later write.
        fresh.as_file().write_all_at(b"N0000000000\n", 0)?;
        let (file, path) = fresh.keep()?;
        Ok(Self { path, file })
    }

    pub(super) fn open_pending(path: PathBuf) -> Option<(Self, Option<Intent>)> {
        let content = fs::read(&path)
            .ok()
            .filter(|content| content.first() == Some(&(Verdict::Pending as u8)))?;
        let line = content.get(HEADER_BYTES..)?.split(|byte| *byte == b'\n').next()?;
        let file = File::options().write(true).open(&path).ok()?;
        Some((Self { path, file }, serde_json::from_slice(line).ok()))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Announces that request `number` is about to commit. With no intent, its outcome
    /// cannot be found out later.
    pub fn announce(&self, number: u32, intent: Option<&Intent>) {
        let verdict = if intent.is_some() { Verdict::Pending } else { Verdict::Unknown };
        let mut content = format!("{}{number:010}", verdict as u8 as char).into_bytes();
        let written =
            serde_json::to_writer(&mut content, &intent).map_err(io::Error::from).and_then(|()| {
                content.push(b'\n');
                self.file.write_all_at(&content, 0)
            });
        self.discard_unless(written);
    }

    pub fn conclude(&self, verdict: Verdict) {
        self.discard_unless(self.file.write_all_at(&[verdict as u8], 0));
    }

    pub fn remove(&self) {
        let _ = fs::remove_file(&self.path);
    }

    /// A client takes an empty record as "unknown", but would believe an outdated one.
    fn discard_unless(&self, written: io::Result<()>) {
        if let Err(error) = written {
            tracing::warn!(%error, "cannot write a commit record");
            let _ = self.file.set_len(0);
            self.remove();
        }
    }
}
