//! Which processes hold a home's state.db open.

use crate::hermes::home::Home;
use crate::sys::files::{companion, database_files, with_suffix};
use crate::sys::holders;
use crate::wire::address;

/// The processes, other than the daemon, with a descriptor on state.db, its WAL or its shared
/// memory; see [`holders::of`].
pub fn past_the_daemon(home: &Home) -> Option<Vec<String>> {
    let files = database_files(&companion(&home.state_db(), ""));
    let deleted = files.each_ref().map(|file| with_suffix(file, " (deleted)"));
    let all = holders::of(&[files, deleted].concat())?.into_iter();
    Some(
        all.filter(|(pid, _)| address::lock_holder(home) != Some(*pid)).map(|(_, it)| it).collect(),
    )
}
