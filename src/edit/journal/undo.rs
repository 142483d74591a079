//! Taking back one entry of the journal. An undo is an entry too, so it can be taken back in turn.

use std::fs;
use std::path::PathBuf;

use similar::TextDiff;

use super::entry::{Entry, FileEdit, Kind, Origin};
use super::{LOG, Logged, RETENTION, merge, open, read, unreachable};
use crate::client::Client;
use crate::edit::compare::PATIENCE;
use crate::edit::disk::change::Change;
use crate::edit::disk::{Disk, Locked, Target, Write, create};
use crate::edit::encoding::Decoded;
use crate::hermes::home::Home;

/// An undo that is ready to be made. It keeps the files locked.
pub struct Undo<'a> {
    /// The entry that it takes back.
    pub undoes: i64,
    /// What it does to each file.
    pub entry: Entry,
    /// For each of those, the number of the file among the locked ones, if it exists.
    targets: Vec<Option<usize>>,
    locked: Locked,
    disk: Disk<'a>,
    client: Client,
}

impl<'a> Undo<'a> {
    /// Without an id, it is of the newest edit that still stands. Undos are passed over.
    pub fn prepare(home: &'a Home, id: Option<i64>) -> Result<Self, String> {
        let mut disk = Disk::new(Some(home));
        disk.recover();
        let mut client = open(home)?;
        let journal = read(&mut client)?;
        let (position, edit) = choose(&journal, id, &home.command("edit undo"))?;
        let (later, undoes) = (&journal[..position], journal[position].id);
        let paths: Vec<_> = edit.files.iter().map(|file| file.change.path.clone()).collect();
        let locked = disk.lock(&paths)?;

        let (mut files, mut targets) = (Vec::new(), Vec::new());
        for (file, number) in edit.files.iter().zip(&locked.numbers) {
            let path = &file.change.path;
            let refusal =
                |cause: &str| format!("edit {undoes} was not undone: {}: {cause}", path.display());
            let number = match number {
                Err(_) if path.symlink_metadata().is_err() => None,
                Err(cause) => return Err(refusal(cause)),
                Ok(number) => Some(*number),
            };
            let target = number.map(|number| &locked.targets[number]);
            if let Some(step) = reverse(file, target, later).map_err(|cause| refusal(&cause))? {
                files.push(step);
                targets.push(number);
            }
        }
        if files.is_empty() {
            let mut error = format!(
                "nothing was undone: {} already reads as before edit {undoes}.",
                paths.first().map(|path| path.to_string_lossy()).unwrap_or_default()
            );
            // Left in the journal, it would keep an earlier edit from being undone.
            if id.is_none() || edit.origin.undoes.is_some() {
                client.remove_record(LOG, undoes).map_err(unreachable)?;
                error += " That edit is now forgotten, so an earlier one can be undone.";
            }
            return Err(error);
        }
        let session = edit.origin.session.clone();
        let origin = Origin { tool: Some("undo".into()), session, undoes: Some(undoes) };
        let entry = Entry { origin, files, unkept: Vec::new() };
        Ok(Self { undoes, entry, targets, locked, disk, client })
    }

    fn steps(&self) -> impl Iterator<Item = (&FileEdit, Option<&Target>)> {
        let targets = self.targets.iter().map(|number| number.map(|n| &self.locked.targets[n]));
        self.entry.files.iter().zip(targets)
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.entry.files.iter().map(|file| file.change.path.clone()).collect()
    }

    /// What it would do, as a unified diff.
    pub fn preview(&self) -> String {
        let diff = |(file, target): (&FileEdit, Option<&Target>)| {
            let old = target.map_or(&[][..], |target| &target.content);
            let new = file.change.apply(old).unwrap_or_default();
            let path = file.change.path.to_string_lossy();
            let (from, to) = match file.kind {
                Kind::Changed => (&*path, &*path),
                Kind::Created { .. } => ("/dev/null", &*path),
                Kind::Deleted { .. } => (&*path, "/dev/null"),
            };
            let hunks = match [old, &new].map(|bytes| Decoded::new(bytes, None)) {
                [Ok(old), Ok(new)] => {
                    let diff =
                        TextDiff::configure().timeout(PATIENCE).diff_lines(&*old.text, &*new.text);
                    diff.unified_diff().to_string()
                }
                _ => "Binary files differ\n".into(),
            };
            format!("--- {from}\n+++ {to}\n{hunks}")
        };
        self.steps().map(diff).collect()
    }

    /// Changes the files, and returns the undo's own id.
    ///
    /// It is journaled first, so nothing is taken from a file that could not be put back.
    pub fn apply(mut self) -> Result<i64, String> {
        let stored = self.entry.store();
        let id = self.client.append_record(LOG, &stored, RETENTION).map_err(unreachable)?;
        let mut created = Vec::new();
        let written = self.create_and_change(&mut created);
        if written.is_err() {
            created.iter().for_each(|path| drop(fs::remove_file(path)));
            drop(self.client.remove_record(LOG, id));
        }
        let _locks = written?;
        for (file, target) in self.steps() {
            if let (Kind::Deleted { .. }, Some(target)) = (file.kind, target) {
                target.remove().map_err(|cause| {
                    let path = target.path.display();
                    format!("edit {} is undone, but cannot remove {path}: {cause}.", self.undoes)
                })?;
            }
        }
        Ok(id)
    }

    fn create_and_change(&self, created: &mut Vec<PathBuf>) -> Result<impl Sized + use<>, String> {
        let mut writes = Vec::new();
        for (file, target) in self.steps() {
            let change = &file.change;
            match (file.kind, target) {
                (Kind::Changed, Some(target)) => {
                    writes.push(Write { target, change: change.clone() })
                }
                (Kind::Created { mode }, _) => {
                    create(&change.path, &change.apply(b"").unwrap_or_default(), mode).map_err(
                        |cause| format!("cannot create {}: {cause}.", change.path.display()),
                    )?;
                    created.push(change.path.clone());
                }
                _ => {}
            }
        }
        (!writes.is_empty()).then(|| self.disk.commit(&writes)).transpose()
    }
}

/// The entry to take back, and its position.
fn choose<'j>(
    journal: &'j [Logged],
    id: Option<i64>,
    command: &str,
) -> Result<(usize, &'j Entry), String> {
    let is_undo =
        |logged: &Logged| logged.entry.as_ref().is_some_and(|e| e.origin.undoes.is_some());
    let position = match id {
        Some(id) => journal.iter().position(|logged| logged.id == id).ok_or_else(|| {
            format!("the journal has no edit {id}. `{command} --list` shows them.")
        })?,
        None => (journal.iter().position(|logged| logged.undone_by.is_none() && !is_undo(logged)))
            .ok_or("nothing to undo: no edit in the journal still stands.")?,
    };
    let Logged { id, entry, undone_by, .. } = &journal[position];
    let refusal = |cause: &str| {
        format!("edit {id} cannot be undone: {cause}. `{command} --list` shows others.")
    };
    match (entry, undone_by) {
        (_, Some(undo)) => {
            Err(format!("edit {id} is already undone. `{command} {undo}` brings it back."))
        }
        (None, _) => Err(refusal("a later version journaled it, or its entry is damaged")),
        (Some(entry), _) => match entry.unkept.first() {
            Some(file) => Err(refusal(&format!("{} was not kept, as {}", file.path, file.reason))),
            None => Ok((position, entry)),
        },
    }
}

/// What takes an edit out of a file as it is now. None if it is already as before.
fn reverse(
    edit: &FileEdit,
    target: Option<&Target>,
    later: &[Logged],
) -> Result<Option<FileEdit>, String> {
    let inverse = edit.change.inverse();
    let (kind, change) = match (edit.kind, target) {
        (Kind::Created { .. }, None) => return Ok(None),
        (Kind::Changed, None) => return Err("the file is gone.".into()),
        (Kind::Deleted { mode }, None) => (Kind::Created { mode }, inverse),
        (Kind::Created { .. }, Some(target)) => {
            if !inverse.starts_from(&target.content) || target.path != inverse.path {
                return Err("the file has changed since the edit created it.".into());
            }
            (Kind::Deleted { mode: target.mode().map_err(|cause| cause.to_string())? }, inverse)
        }
        (_, Some(target)) if edit.change.starts_from(&target.content) => return Ok(None),
        (Kind::Deleted { .. }, Some(_)) => return Err("another file has taken its place.".into()),
        (Kind::Changed, Some(target)) => {
            let mut change = match inverse.starts_from(&target.content) {
                true => inverse,
                false => around_later_edits(&edit.change, &target.content, later)?,
            };
            change.path = target.path.clone();
            (Kind::Changed, change)
        }
    };
    Ok(Some(FileEdit { kind, change }))
}

/// Plays the later entries backwards to find the file as `edit` left it, and merges from there.
fn around_later_edits(edit: &Change, now: &[u8], later: &[Logged]) -> Result<Change, String> {
    let (inverse, mut then, mut steps) = (edit.inverse(), now.to_vec(), Vec::new());
    for logged in later {
        let files = logged.entry.iter().flat_map(|entry| &entry.files);
        for file in files.filter(|file| file.change.path == edit.path) {
            // An entry that does not fit was never written, or was reverted by hand.
            let Some(earlier) = file.change.inverse().apply(&then) else { continue };
            then = earlier;
            steps.push((&file.change, logged.undone_by.is_some()));
            if inverse.starts_from(&then) {
                let merged = step_by_step(edit, &then, &steps, now);
                return merged
                    .ok_or("a later edit changed the same lines. Undo that first.".into());
            }
        }
    }
    Err("the file has changed since the edit, in a way that the journal does not hold.".into())
}

/// Carries the undo past each later change, since one diff of them all may take a new line for the
/// edit's own. `steps` are newest first, each with whether it has been undone.
fn step_by_step(
    edit: &Change,
    then: &[u8],
    steps: &[(&Change, bool)],
    now: &[u8],
) -> Option<Change> {
    let (mut edit, mut text) = (edit.clone(), then.to_vec());
    for (step, is_undone) in steps.iter().rev() {
        let next = step.apply(&text)?;
        match merge::take_back(&edit, step, &text, &next) {
            Some(undo) => (edit, text) = (undo.inverse(), next),
            // The lines have come back since, which only a diff shows.
            None if *is_undone => {
                let rest = Change::whole(edit.path.clone(), &text, now);
                return merge::take_back(&edit, &rest, &text, now);
            }
            None => return None,
        }
    }
    Some(edit.inverse())
}
