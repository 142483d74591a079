//! Why a gate had nothing to say, for `gates explain`.

use serde::Serialize;

use super::{Runner, Started};
use crate::gate::catalog::State;
use crate::gate::event::input::matched_text;
use crate::gate::event::payload::Request;
use crate::gate::event::subject::Subject;
use crate::gate::event::verdict::Verdict;
use crate::gate::manifest::{Gate, GateKind};
use crate::gate::session::history::History;

#[derive(Serialize)]
pub struct Silence {
    pub gate: String,
    pub why: String,
}

impl<'a> Runner<'a> {
    /// The gates of the request's events that are not in the verdict. Of those that are off, only
    /// the ones that would have had a say. No command gate runs.
    pub fn silences(&self, request: &Request, verdict: &Verdict) -> Vec<Silence> {
        let history = History::new(&self.daemon, request, None);
        let mut silences = Vec::new();
        for &event in &request.events {
            let subjects = Subject::all(self.home, request, event, &request.args);
            for (pack, gate) in self.catalog.gates().filter(|(_, gate)| gate.event == event) {
                if verdict.findings.iter().any(|finding| finding.gate == gate.name) {
                    continue;
                }
                let why = match (self.catalog.state(pack, gate), reached(gate, &subjects)) {
                    (State::On, reached) => {
                        reached.map_or_else(|why| why, |_| content(gate).into())
                    }
                    (_, Err(_)) => continue,
                    (_, Ok(seen))
                        if !seen.iter().any(|one| self.would_speak(gate, one, &history)) =>
                    {
                        continue;
                    }
                    (State::Off, Ok(_)) => {
                        format!("it applies, but is off; try `--with {}`", gate.name)
                    }
                    (State::OtherHost, Ok(_)) => {
                        "it applies, but its `hosts` leaves out hermes".into()
                    }
                };
                silences.push(Silence { gate: gate.name.clone(), why });
            }
        }
        silences
    }

    /// The commands that gates see in the request's script.
    pub fn commands(&self, request: &Request) -> Vec<Vec<String>> {
        let subjects = request.events.iter().take(1);
        let subjects =
            subjects.flat_map(|event| Subject::all(self.home, request, *event, &request.args));
        let words = |subject: Subject| {
            Vec::from_iter(subject.reading().commands.iter().map(|command| command.words.clone()))
        };
        subjects.flat_map(words).filter(|words| !words.is_empty()).collect()
    }

    fn would_speak(&self, gate: &'a Gate, subject: &Subject, history: &History) -> bool {
        matches!(gate.kind, GateKind::Command(_))
            || matches!(
                self.start(gate, subject, history, &mut Vec::new()),
                Ok(Started::Done(opinion)) if !opinion.said.is_empty()
            )
    }
}

/// The subjects that pass all of a gate's conditions, or the first condition that none passes.
fn reached<'s, 'a>(
    gate: &Gate,
    subjects: &'s [Subject<'a>],
) -> Result<Vec<&'s Subject<'a>>, String> {
    let mut chosen = gate.chosen(subjects);
    let selected = Vec::from_iter(subjects.iter().filter(|one| gate.selects(one)));
    if selected.is_empty() {
        let text = subjects.first().and_then(matched_text).unwrap_or_default();
        return Err(format!("its `matcher` does not take {text}"));
    }
    if let Some(project) = &gate.project
        && !selected.iter().any(|one| gate.is_in_its_project(one))
    {
        return Err(format!("it holds only for the project {}", project.display()));
    }
    let Some(first) = chosen.first().copied() else { return Err("its `if` does not match".into()) };
    chosen.retain(|one| gate.when.hold(one) != Ok(false));
    if chosen.is_empty() {
        return Err(format!("its `when` does not hold: {}", gate.when.unmet(first)));
    }
    Ok(chosen)
}

/// Why a gate that saw the call said nothing.
fn content(gate: &Gate) -> &'static str {
    match gate.kind {
        GateKind::Permissions { .. } => "none of its rules covers the call",
        GateKind::Command(_) if gate.in_background() => "it is `async`, so it was not run here",
        GateKind::Command(_) => "it ran, and had no objection",
        _ => "it found nothing to object to",
    }
}
