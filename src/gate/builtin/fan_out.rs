//! `subagent-fan-out`: a person's say before one request becomes several subagents.

use super::Objection;
use crate::gate::event::subject::Subject;
use crate::gate::session::history::History;
use crate::gate::session::transcript;

const QUOTED_CHARS: usize = 200;

pub fn check(subject: &Subject, history: &History) -> Objection {
    if subject.call.name != "Agent" {
        return Ok(None);
    }
    // A later task of a batch is a fan-out whatever came before it.
    let transcript =
        if subject.index > 0 { history.text().unwrap_or_default() } else { history.text()? };
    let turn = transcript::turns(transcript).next().unwrap_or_default();
    let place =
        turn.uses.iter().rposition(|call| call.id == subject.id && call.succeeded.is_none());
    // Calls ahead of this one in the same message have no result yet, and count.
    let delegated = turn.uses[..place.unwrap_or(turn.uses.len())]
        .iter()
        .any(|call| call.name == "Agent" && call.succeeded.unwrap_or(place.is_some()));
    if !delegated && subject.index == 0 {
        return Ok(None);
    }
    let mut reason =
        "This turn starts more than one subagent, and each costs tokens and widens the work. \
        Approve if the request calls for it; otherwise do the rest without delegating."
            .to_owned();
    if let Some(request) = turn.prompt.trim_start().lines().next() {
        reason += &format!(
            "\nThe request was: {}",
            request.chars().take(QUOTED_CHARS).collect::<String>()
        );
    }
    Ok(Some(reason))
}
