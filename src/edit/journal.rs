//! The undo journal, which the daemon keeps. Edits go ahead without it.

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use super::disk::change::Change;
use super::disk::{Disk, Write, stored};
use crate::client::{self, Client};
use crate::hermes::home::{self, Home};
use crate::state::Retention;

const LOG: &str = "edits";
const RETENTION: Retention = Retention { count: 100, bytes: 64 << 20 };
/// How long an edit that is already written waits for a slow daemon.
const PATIENCE: Duration = Duration::from_secs(2);

/// The home's daemon. One is started only where the sidecar is on.
fn connect(home: &Home) -> Result<Option<Client>, client::Error> {
    match () {
        () if home::switched_off() => Ok(None),
        () if home.is_enabled() => Client::connect_or_start(home).map(Some),
        () => Client::connect(home),
    }
}

/// Runs `commit` and journals its writes. Says whether they can be undone.
///
/// The two wait for the disk at the same time. If the process dies between them, the entry
/// describes files that are unchanged, which [`undo`] recognises.
pub(super) fn recording<Locks>(
    home: Option<&Home>,
    writes: &[Write],
    commit: impl FnOnce() -> Result<Locks, String>,
) -> Result<bool, String> {
    let entry = stored::store(writes.iter().map(|write| &write.change));
    let (sender, receiver) = mpsc::channel();
    let fits = entry.len() as u64 <= RETENTION.bytes;
    let Some(home) = home.filter(|home| fits && home.sidecar_dir().exists()).cloned() else {
        return commit().map(|_| false);
    };
    let append = move || {
        let mut client = connect(&home).ok()??;
        let id = client.append_record(LOG, &entry, RETENTION).ok()?;
        sender.send((client, id)).ok()
    };
    drop(std::thread::Builder::new().spawn(append));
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

/// Reverts the newest entry and removes it. Returns the files that were reverted.
pub fn undo(home: &Home) -> Result<Vec<PathBuf>, String> {
    let mut disk = Disk::new(Some(home));
    disk.recover();
    let unreachable = |cause: client::Error| format!("cannot reach the edit journal: {cause}");
    let mut client = connect(home).map_err(unreachable)?.ok_or(
        "nothing to undo: edits are journaled only while the sidecar is on. \
         `hermes-sidecar setup` turns it on.",
    )?;
    let newest = client.records(LOG, None, 1).map_err(unreachable)?.pop();
    let newest = newest.ok_or("nothing to undo: the edit journal is empty.")?;
    let changes = stored::load(&newest.body)
        .map_err(|_| "the last edit was journaled by another version, or its entry is damaged.")?;
    let paths: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
    let locked = disk.lock(&paths)?;

    let mut writes = Vec::new();
    for (change, number) in changes.iter().zip(&locked.numbers) {
        let refusal =
            |cause: &str| format!("nothing was undone: {}: {cause}", change.path.display());
        let target = &locked.targets[*number.as_ref().map_err(|cause| refusal(cause))?];
        if !change.starts_from(&target.content) {
            let mut change: Change = change.inverse();
            change.path = target.path.clone();
            if change.apply(&target.content).is_none() {
                return Err(refusal("the file has changed since the edit."));
            }
            writes.push(Write { target, change });
        }
    }
    let _locks = (!writes.is_empty()).then(|| disk.commit(&writes)).transpose()?;
    // If this fails, the next undo finds the files reverted and removes the entry then.
    let removed = client.remove_record(LOG, newest.id);
    if writes.is_empty() {
        removed.map_err(unreachable)?;
        return Err(format!(
            "nothing was undone: {} already reads as before the last edit. \
             That edit is now forgotten; run this again to undo the one before.",
            paths.first().map(|path| path.to_string_lossy()).unwrap_or_default()
        ));
    }
    Ok(writes.into_iter().map(|write| write.change.path).collect())
}
