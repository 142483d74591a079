//! Answers the calls about conversations in the history.

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::state::{Cancel, Error, Handle, Progress, archive};
use crate::sys::mask::Mask;
use crate::wire::ArchiveCall;

pub fn answer(
    state: &Handle,
    call: ArchiveCall,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Box<RawValue>, Error> {
    let recovery = state.recovery();
    match call {
        ArchiveCall::List { text } => {
            json(archive::list(recovery, text.as_deref(), cancel, progress))
        }
        ArchiveCall::Show { id, at } => json(archive::show(recovery, &id, at, cancel, progress)),
        ArchiveCall::PlanRestore { origin, id, at } => {
            json(archive::plan(recovery, origin, (&id, at), cancel, progress))
        }
        ArchiveCall::Restore(plan) => json(archive::restore(recovery, &plan, cancel)),
        ArchiveCall::CheckForgettable { id } => {
            json(archive::check_forgettable(recovery, &id, cancel, progress))
        }
        ArchiveCall::Forget { sessions } => {
            let scrub = |phrases: &[String]| state.scrub(&sessions, &Mask::of_all(phrases));
            json(archive::forget(recovery, &sessions, &scrub, cancel, progress))
        }
        ArchiveCall::FindText { lines } => {
            json(archive::find_text(recovery, &Mask::of_all(&lines), cancel, progress))
        }
        ArchiveCall::MaskText { lines } => {
            let mask = Mask::of_all(&lines);
            json(archive::mask_text(recovery, &mask, &|| state.scrub(&[], &mask), progress))
        }
    }
}

fn json(result: Result<impl Serialize, Error>) -> Result<Box<RawValue>, Error> {
    to_raw_value(&result?).map_err(|error| Error::Invalid(error.to_string()))
}
