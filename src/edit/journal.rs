//! The undo journal, which the daemon keeps. Edits go ahead without it.

use std::path::PathBuf;

use super::disk::Write;
use crate::home::Home;

/// Runs `commit`. Says whether its writes can be undone.
pub(super) fn recording<Locks>(
    _: Option<&Home>,
    _: &[Write],
    commit: impl FnOnce() -> Result<Locks, String>,
) -> Result<bool, String> {
    commit().map(|_| false)
}

pub fn undo(_: &Home) -> Result<Vec<PathBuf>, String> {
    Err("nothing to undo: no daemon keeps a journal.".into())
}
