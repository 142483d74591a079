//! Journaling what another tool has written, from the plugin's copies of before and after.

use std::path::PathBuf;

use serde::Deserialize;

use super::entry::{Entry, FileEdit, Kind, Origin, Unkept};
use super::{PATIENCE, append, merge};
use crate::edit::disk::change::Change;
use crate::hermes::home::Home;

/// The first line of the input. Each file's content before and after follows it.
#[derive(Deserialize)]
struct Report {
    origin: Origin,
    files: Vec<File>,
    unkept: Vec<Unkept>,
}

#[derive(Deserialize)]
struct File {
    path: PathBuf,
    /// The sizes before and after. None where the file does not exist.
    sizes: [Option<usize>; 2],
    mode: u32,
}

/// Adds an entry that holds only the lines that differ.
pub fn record(home: &Home, input: &[u8]) -> Result<(), String> {
    let entry = parse(input).ok_or("the report of an edit is garbled")?;
    let appended = append(Some(home), &entry).recv_timeout(PATIENCE);
    appended.map(drop).map_err(|_| "the daemon did not take the entry".into())
}

fn parse(input: &[u8]) -> Option<Entry> {
    let end = memchr::memchr(b'\n', input)?;
    let Report { origin, files, unkept } = serde_json::from_slice(&input[..end]).ok()?;
    let mut rest = &input[end + 1..];
    let edit = |File { path, sizes, mode }| {
        let [old, new] = sizes.map(|size| rest.split_off(..size.unwrap_or(0)));
        let kind = match sizes {
            [None, _] => Kind::Created { mode },
            [_, None] => Kind::Deleted { mode },
            _ => Kind::Changed,
        };
        let change = Change::new(path, old?, merge::differences(old?, new?).into_iter());
        Some(FileEdit { kind, change })
    };
    Some(Entry { origin, files: files.into_iter().map(edit).collect::<Option<_>>()?, unkept })
}
