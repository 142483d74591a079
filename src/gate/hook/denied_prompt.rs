//! A prompt that was denied, and that reached the model because the caller could not withhold it.
//!
//! A mark on the session refuses its tool calls until a prompt passes.

use std::fs;
use std::path::PathBuf;

use xxhash_rust::xxh3::xxh3_128;

use crate::gate::event::payload::{Event, Request};
use crate::gate::event::verdict::{Decision, Effect, Verdict};
use crate::hermes::home::Home;
use crate::sys::files;

const REFUSAL: &str =
    "This gate rejected the user's prompt, so no tool runs for it. Tell the user.";

/// Notes what became of a prompt, or refuses a call that is made for a denied one.
pub fn follow(home: &Home, request: &Request, can_withhold: bool, verdict: &mut Verdict) {
    let mark = mark(home, &request.session);
    match request.events.last() {
        _ if request.session.is_empty() => {}
        Some(Event::PreToolUse) => {
            if let Ok(gate) = fs::read_to_string(mark) {
                verdict.add(&gate, Effect::Deny, REFUSAL.to_owned());
            }
        }
        Some(Event::UserPromptSubmit) if verdict.decision() != Decision::Deny => {
            let _ = fs::remove_file(mark);
        }
        Some(Event::UserPromptSubmit) if !can_withhold => {
            let gate = verdict.with(Effect::Deny).next().map_or("", |finding| &finding.gate);
            let write = || {
                home.create_dirs()?;
                files::private_dir(&folder(home))?;
                files::replace_unsynced(&mark, gate.as_bytes(), files::PRIVATE)
            };
            if let Err(error) = write() {
                verdict.add(
                    "hook",
                    Effect::Error,
                    format!("cannot hold back the turn's tools: {error}"),
                );
            }
        }
        _ => {}
    }
}

fn folder(home: &Home) -> PathBuf {
    home.cache_dir().join("denied-prompts")
}

fn mark(home: &Home, session: &str) -> PathBuf {
    folder(home).join(format!("{:032x}", xxh3_128(session.as_bytes())))
}
