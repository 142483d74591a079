//! Changing files on disk: all of them or none, and never over someone else's change.

pub mod change;
mod open;
mod pending;
pub mod stored;
mod system;
mod target;

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

use self::change::Change;
use self::open::Patience;
pub use self::open::{Locked, read};
use self::pending::Pending;
use self::system::sync_folder;
use self::target::Twin;
pub use self::target::{Target, create};
use crate::hermes::home::Home;
use crate::testing::pause;

/// A locked file, and a change that starts from its content.
pub struct Write<'a> {
    pub target: &'a Target,
    pub change: Change,
}

impl Write<'_> {
    fn content(&self) -> Vec<&[u8]> {
        self.change.pieces(&self.target.content).expect("the change starts from this content")
    }

    pub fn new_size(&self) -> usize {
        self.content().iter().map(|piece| piece.len()).sum()
    }
}

/// One command's access to the files.
pub struct Disk<'a> {
    pending: Pending<'a>,
    /// What the user should know about earlier edits that were interrupted.
    pub notes: Vec<String>,
}

impl<'a> Disk<'a> {
    pub fn new(home: Option<&'a Home>) -> Self {
        Self { pending: Pending::new(home), notes: Vec::new() }
    }

    /// Rolls back what killed editors left half done. Returns the records that remain, and why.
    pub fn recover(&mut self) -> Vec<(PathBuf, String)> {
        let mut stuck = Vec::new();
        for (record, outcome) in self.pending.recover(&Patience::new()) {
            match outcome {
                Ok(note) => self.notes.push(note),
                Err(cause) => {
                    let advice = format!(
                        "Fix that, or remove {} to keep the files as they are.",
                        record.display()
                    );
                    stuck.push((
                        record,
                        format!("An interrupted edit cannot be rolled back ({cause}). {advice}"),
                    ));
                }
            }
        }
        stuck
    }

    /// Locks and reads files, none of which is then part of a half-applied batch.
    pub fn lock(&mut self, paths: &[PathBuf]) -> Result<Locked, String> {
        let patience = Patience::new();
        loop {
            let stuck = self.recover();
            let locked = open::lock_all(paths, &patience)?;
            // An editor may have died while this one waited for its locks.
            let Some(record) = self.pending.naming(&locked.targets) else {
                self.notes.extend(stuck.into_iter().map(|(_, note)| note));
                return Ok(locked);
            };
            drop(locked);
            match stuck.into_iter().find(|(path, _)| *path == record) {
                Some((_, error)) => return Err(error),
                None => patience.wait_for(&record)?,
            }
        }
    }

    /// Makes every write or none. The result keeps the new files locked.
    pub fn commit(&self, writes: &[Write]) -> Result<Vec<Twin>, String> {
        // From here a polite signal waits for the end, and a size limit is an error to roll back.
        for signal in [SIGHUP, SIGINT, SIGTERM, SIGXFSZ] {
            signal_hook::flag::register(signal, Arc::default())
                .map_err(|error| error.to_string())?;
        }
        self.attempt(writes).map_err(|Failure { index, cause, outcome }| {
            let outcome = match outcome {
                Outcome::Unchanged => "No file was changed.".to_owned(),
                Outcome::Unsynced => {
                    "The file is edited, but a power cut may undo that.".to_owned()
                }
                Outcome::Stuck(cause) => {
                    format!("Rolling back failed too ({cause}); the next edit tries again.")
                }
            };
            format!("cannot write {}: {cause}. {outcome}", writes[index].target.path.display())
        })
    }

    fn attempt(&self, writes: &[Write]) -> Result<Vec<Twin>, Failure> {
        let mut twins = Vec::new();
        for (index, write) in writes.iter().enumerate() {
            twins.push(write.target.twin().map_err(Failure::at(index))?);
        }
        // A single rename is atomic by itself.
        if let [Some(_)] = twins[..] {
            apply(writes, &mut twins, &mut 0)?;
            sync_folder(writes[0].target.folder())
                .map_err(|cause| Failure { outcome: Outcome::Unsynced, ..Failure::at(0)(cause) })?;
            return Ok(twins.into_iter().flatten().collect());
        }
        let recorded = |(write, twin): (&Write, &Option<Twin>)| {
            let mut change = write.change.clone();
            change.original = twin.is_none().then(|| write.target.content.clone());
            change
        };
        let changes: Vec<_> = writes.iter().zip(&twins).map(recorded).collect();
        let record = self.pending.begin(&changes).map_err(|cause| {
            Failure::at(0)(io::Error::other(format!(
                "no record for a rollback can be kept: {cause}"
            )))
        })?;

        let mut touched = 0;
        let outcome = apply(writes, &mut twins, &mut touched).and_then(|()| {
            let folders: BTreeSet<_> = writes.iter().map(|write| write.target.folder()).collect();
            let synced = folders.into_iter().try_for_each(sync_folder);
            synced.and_then(|()| record.finish()).map_err(Failure::at(0))
        });
        let Err(mut failure) = outcome else { return Ok(twins.into_iter().flatten().collect()) };
        // Unused twins go first and the last write is taken back next: the rest may need the space.
        twins.truncate(touched);
        let restore = |(write, twin): (&Write, &Option<Twin>)| match twin {
            Some(_) => write.target.restore(&write.target.content),
            None => write
                .target
                .overwrite(&[&write.target.content])
                .or_else(|error| write.target.check_unchanged().or(Err(error))),
        };
        let restored: Vec<_> = writes.iter().zip(&twins).rev().map(restore).collect();
        let undone =
            restored.into_iter().collect::<io::Result<()>>().and_then(|()| record.finish());
        failure.outcome = undone.map_or_else(Outcome::Stuck, |()| Outcome::Unchanged);
        Err(failure)
    }
}

/// The write that failed, and what became of the files.
struct Failure {
    index: usize,
    cause: io::Error,
    outcome: Outcome,
}

enum Outcome {
    Unchanged,
    /// The only file has its new content, but the rename did not reach the disk.
    Unsynced,
    /// Rolling back failed.
    Stuck(io::Error),
}

impl Failure {
    fn at(index: usize) -> impl Fn(io::Error) -> Self {
        move |cause| Self { index, cause, outcome: Outcome::Unchanged }
    }
}

/// Fills every twin, then changes the files one by one, counting those it has `touched`.
fn apply(writes: &[Write], twins: &mut [Option<Twin>], touched: &mut usize) -> Result<(), Failure> {
    for (index, (write, twin)) in writes.iter().zip(&*twins).enumerate() {
        twin.iter()
            .try_for_each(|twin| twin.fill(&write.content(), write.target))
            .map_err(Failure::at(index))?;
    }
    pause::point("edit-staged");
    for (index, (write, twin)) in writes.iter().zip(twins).enumerate() {
        write.target.check_unchanged().map_err(Failure::at(index))?;
        let written = match twin {
            Some(twin) => twin.replace(write.target),
            None => write.target.overwrite(&write.content()),
        };
        // A failed write in place may have changed a part.
        *touched += usize::from(written.is_ok() || twin.is_none());
        written.map_err(Failure::at(index))?;
        pause::point("edit-written");
    }
    Ok(())
}
