//! `merge-briefing`: no merge until the person has been told what they are approving.

use super::Objection;
use crate::gate::event::subject::Subject;
use crate::gate::session::history::History;
use crate::gate::session::transcript::{self, Turn};
use crate::gate::shell::Command;

const REQUIRED_ITEMS: usize = 4;
const NOT_VERIFIED: &str = "not verified|unverified|not tested|untested|not checked|unchecked|not yet \
    verified|not yet tested|not been verified|not been tested|not verify|not test|n't verif|n't test|n't \
    been verified|n't been tested|not run|n't run|not exercised";
/// Each item of a briefing, and the beginnings of words that mark it.
const ITEMS: [(&str, &str); 6] = [
    ("what changed", "change|summary|modifie|modification"),
    (
        "what is verified",
        "verified|verification|tested|tests pass|checks pass|ci pass|ci is green|ci green",
    ),
    ("what is not verified", NOT_VERIFIED),
    ("the risk", "risk|blast radius|rollback|roll back"),
    (
        "open items",
        "open item|open question|open issue|open point|follow-up|follow up|followup|outstanding|remaining|unresolved",
    ),
    (
        "a request for approval",
        "approve|approval|ok to merge|okay to merge|shall i|should i|may i|can i merge|go ahead|go-ahead|proceed?|merge?|please confirm",
    ),
];
const TRIVIAL: &str = "typo|trivial|one-line|one line|single-line|single line|comment-only";
const NOT_TRIVIAL: &str = "non-trivial|not trivial|not a trivial|n't trivial|n't a trivial|not a typo|not \
    just a typo|not a one-line|more than one line|more than a typo";
const APPROVALS: &str =
    "ok|okay|k|y|yes|yep|yeah|sure|go|ahead|lgtm|approve|approved|merge|proceed|ship|do|good|fine";
const FILLERS: &str = "it|please|thanks|that|this|the|pr|now|and|looks|sounds|for|then";

pub fn check(subject: &Subject, history: &History) -> Objection {
    let merges =
        Vec::from_iter(subject.reading().commands.iter().filter(|c| c.runs("gh pr merge")));
    if merges.is_empty() {
        return Ok(None);
    }
    let mut turns = transcript::turns(history.text()?);
    let turn = turns.next().unwrap_or_default();
    let mut text = briefing_in(&turn);
    if let ([merge], true) = (&merges[..], is_short_approval(&turn.prompt))
        && let Some(previous) = turns.next().filter(|previous| concerns(previous, merge))
    {
        text += &briefing_in(&previous);
    }
    let missing = missing_items(&text);
    if ITEMS.len() - missing.len() >= REQUIRED_ITEMS
        || mentions(&without(&text, NOT_TRIVIAL), TRIVIAL)
    {
        return Ok(None);
    }
    Ok(Some(format!(
        "A merge is hard to undo, and the user has not been briefed in this turn. First write a briefing \
         that covers at least {REQUIRED_ITEMS} of the 6 items, then merge. Still missing: {}.",
        missing.join(", ")
    )))
}

/// The assistant's text, with the questions that the person answered.
fn briefing_in(turn: &Turn) -> String {
    let answered = turn
        .uses
        .iter()
        .filter(|call| call.name == "AskUserQuestion" && call.succeeded == Some(true));
    let inputs = Vec::from_iter(answered.map(|call| call.input()));
    let questions = inputs.iter().filter_map(|input| input["questions"].as_array()).flatten();
    let texts = std::iter::once(&*turn.said)
        .chain(questions.filter_map(|asked| asked["question"].as_str()));
    let text = texts.flat_map(|text| [text, "\n"]).collect::<String>();
    text.to_lowercase().replace('\u{2019}', "'").replace(['*', '_'], "")
}

fn missing_items(text: &str) -> Vec<&'static str> {
    let affirmed = without(text, NOT_VERIFIED);
    let covered = |marks| mentions(if marks == NOT_VERIFIED { text } else { &affirmed }, marks);
    ITEMS.into_iter().filter(|(_, marks)| !covered(*marks)).map(|(item, _)| item).collect()
}

fn mentions(text: &str, marks: &str) -> bool {
    marks.split('|').any(|mark| {
        let starts_word =
            |at: usize| mark.starts_with("n't") || !text[..at].ends_with(char::is_alphabetic);
        memchr::memmem::find_iter(text.as_bytes(), mark).any(starts_word)
    })
}

fn without(text: &str, marks: &str) -> String {
    marks.split('|').fold(text.to_owned(), |text, mark| text.replace(mark, " "))
}

fn is_short_approval(prompt: &str) -> bool {
    let prompt = prompt.to_lowercase();
    let words = prompt.split(|c: char| !c.is_alphanumeric());
    let words =
        Vec::from_iter(words.filter(|word| word.parse::<u64>().is_err() && !word.is_empty()));
    let is_in = |list: &str, word: &str| list.split('|').any(|listed| listed == word);
    words.iter().any(|word| is_in(APPROVALS, word))
        && words.iter().all(|word| is_in(APPROVALS, word) || is_in(FILLERS, word))
}

/// Whether a turn was about the one pull request that `merge` merges.
fn concerns(turn: &Turn, merge: &Command) -> bool {
    let target = merge.args().operands().nth(2).unwrap_or_default();
    let number = target.trim_end_matches('/').rsplit(['/', '#']).next().unwrap_or_default();
    let named = |text: &str| match number.parse::<u64>() {
        Ok(_) => text.split(|c: char| !c.is_ascii_digit()).any(|found| found == number),
        Err(_) => text.contains(target),
    };
    !merge.repeated && (named(&briefing_in(turn)) || named(&turn.prompt) || named(&turn.said))
}
