//! `protect-sidecar`: a person's say before the agent undoes what the sidecar keeps or guards.

use super::Objection;
use crate::gate::event::subject::Subject;
use crate::gate::shell::Command;

const COMMANDS: [&str; 5] = [
    "hermes-sidecar restore",
    "hermes-sidecar forget",
    "hermes-sidecar uninstall",
    "hermes-sidecar gates disable",
    "hermes profile delete",
];

pub fn check(subject: &Subject) -> Objection {
    let undoes = |command: &Command| {
        command.program().starts_with("hermes")
            && COMMANDS.iter().any(|phrase| command.runs(phrase))
            && !command.args().has("-h")
    };
    Ok(subject.find_command(|command| undoes(command).then_some(()))?.map(|()| {
        "This replaces or erases conversations, or turns off what guards them, so it is the user's \
         decision. Without approval, tell the user the command."
            .to_owned()
    }))
}
