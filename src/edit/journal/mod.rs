//! The journal of what the file tools changed, which the daemon keeps. Edits go ahead without it.

mod entry;
mod merge;
pub mod observed;
pub mod undo;

use std::collections::HashMap;
use std::sync::mpsc;
use std::time::Duration;

use self::entry::FileEdit;
pub use self::entry::{Entry, Kind, Origin};
use super::disk::Write;
use crate::client::{self, Client};
use crate::hermes::home::{self, Home};
use crate::state::Retention;

const LOG: &str = "edits";
const RETENTION: Retention = Retention { count: 1000, bytes: 64 << 20 };
/// How long an edit that is already written waits for a slow daemon.
const PATIENCE: Duration = Duration::from_secs(2);

/// An entry as the journal holds it.
pub struct Logged {
    pub id: i64,
    /// In Unix seconds.
    pub at: f64,
    /// None if a later version wrote it, or it is damaged.
    pub entry: Option<Entry>,
    /// The undo that has taken it back, and still stands.
    pub undone_by: Option<i64>,
}

/// Every entry, newest first.
pub fn list(home: &Home) -> Result<Vec<Logged>, String> {
    read(&mut open(home)?)
}

fn read(client: &mut Client) -> Result<Vec<Logged>, String> {
    let records = client.records(LOG, None, RETENTION.count as usize).map_err(unreachable)?;
    let mut undone = HashMap::new();
    let logged = records.into_iter().map(|record| {
        let (entry, undone_by) = (Entry::load(&record.body), undone.get(&record.id).copied());
        if let Some(earlier) = entry.as_ref().and_then(|entry| entry.origin.undoes)
            && undone_by.is_none()
        {
            undone.entry(earlier).or_insert(record.id);
        }
        Logged { id: record.id, at: record.at, entry, undone_by }
    });
    Ok(logged.collect())
}

/// The home's daemon. One is started only where the sidecar is on.
fn connect(home: &Home) -> Result<Option<Client>, client::Error> {
    match () {
        () if home::switched_off() => Ok(None),
        () if home.is_enabled() => Client::connect_or_start(home).map(Some),
        () => Client::connect(home),
    }
}

fn open(home: &Home) -> Result<Client, String> {
    connect(home).map_err(unreachable)?.ok_or_else(|| {
        "nothing to undo: edits are journaled only while the sidecar is on. \
         `hermes-sidecar setup` turns it on."
            .into()
    })
}

fn unreachable(cause: client::Error) -> String {
    format!("cannot reach the edit journal: {cause}")
}

/// Starts to append an entry. Its id arrives on the channel, if it gets one.
fn append(home: Option<&Home>, entry: &Entry) -> mpsc::Receiver<(Client, i64)> {
    let (sender, receiver) = mpsc::channel();
    let stored = entry.store();
    let fits = stored.len() as u64 <= RETENTION.bytes;
    if let Some(home) = home.filter(|home| fits && home.sidecar_dir().exists()).cloned() {
        let append = move || {
            let mut client = connect(&home).ok()??;
            let id = client.append_record(LOG, &stored, RETENTION).ok()?;
            sender.send((client, id)).ok()
        };
        drop(std::thread::Builder::new().spawn(append));
    }
    receiver
}

/// Runs `commit` and journals its writes. Says whether they can be undone.
///
/// The two wait for the disk at the same time. If the process dies between them, the entry
/// describes files that are unchanged, which an undo recognises.
pub(super) fn recording<Locks>(
    home: Option<&Home>,
    origin: Origin,
    writes: &[Write],
    commit: impl FnOnce() -> Result<Locks, String>,
) -> Result<bool, String> {
    let file = |write: &Write| FileEdit { kind: Kind::Changed, change: write.change.clone() };
    let files = writes.iter().map(file).collect();
    let receiver = append(home, &Entry { origin, files, unkept: Vec::new() });
    // The files stay locked until the entry is in, so entries are in the order of the edits.
    let locks = commit();
    let appended = receiver.recv_timeout(PATIENCE).ok();
    match (locks, appended) {
        (Ok(_locks), appended) => Ok(appended.is_some()),
        (Err(error), appended) => {
            drop(appended.map(|(mut client, id)| client.remove_record(LOG, id)));
            Err(error)
        }
    }
}
