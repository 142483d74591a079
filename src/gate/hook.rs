//! One run of `hook`: read the payload, run the gates, log, and answer whatever goes wrong.

use std::io::{Read, Write};
use std::time::Duration;

use serde_json::{Value, json};

use super::answer::{self, Ability};
use super::catalog::Catalog;
use super::payload::{self, Event, Request};
use super::runner::{Mode, Runner};
use super::subject::Subject;
use super::verdict::{Decision, Effect, Verdict};
use super::{background, log};
use crate::hermes::home::Home;
use crate::hermes::hooks::SHELL_HOOK_TIMEOUT;

/// The part of a shell hook's time that is kept for the daemon and the answer.
const MARGIN: Duration = Duration::from_secs(30);

pub struct Caller {
    pub can: Vec<Ability>,
    /// Whether it is our plugin, which gets more fields, rather than a shell hook.
    pub is_plugin: bool,
    /// Whether an earlier `hook` died on this payload.
    pub after_death: bool,
}

pub fn answer(home: &Home, input: impl Read, caller: &Caller) -> Value {
    let read = payload::bytes(input).and_then(|bytes| Ok((Request::parse(&bytes)?, bytes)));
    // With both routes on, the plugin marks the shell hook's payload and runs the gates itself.
    if read.as_ref().is_ok_and(|(request, _)| request.details.is_gated_by_plugin()) {
        return json!({});
    }
    let catalog = Catalog::load_for_a_call(home);
    let mut runner = Runner { mode: Mode::Live, ..Runner::rehearsal(home, &catalog) };
    if caller.is_plugin {
        runner.announce = announce_wait;
    } else {
        runner.budget = SHELL_HOOK_TIMEOUT - MARGIN;
    }
    let mut verdict = match &read {
        _ if caller.after_death => {
            runner.failed(read.as_ref().ok().map(|read| &read.0), "`hook` died before it answered")
        }
        Ok((request, _)) => runner.run(request, None),
        Err(error) => runner.failed(None, &error.to_string()),
    };
    let (request, bytes) =
        read.unwrap_or((Request { events: vec![Event::PreToolUse], ..Request::default() }, vec![]));
    if verdict.has_background_work
        && let Err(error) = background::start(home, &bytes)
    {
        verdict.add("hook", Effect::Error, format!("cannot start the background gates: {error}"));
    }
    let logged = log::problems(&runner.daemon, home, &catalog.problems);
    if let Err(cause) = logged.and(log::verdict(&runner.daemon, &request, &verdict)) {
        let _ = writeln!(std::io::stderr(), "hermes-sidecar: cannot write the gate log: {cause}");
    }
    if catalog.gates().any(|(_, gate)| gate.in_background())
        && carries_advice(&request, &verdict, caller)
    {
        background::collect(home, &request.session).into_iter().for_each(|said| verdict.push(said));
    }
    // A shell hook gives one directive, and after an `approve` Hermes runs the call as it was.
    let is_usable = |ability: &Ability| {
        *ability != Ability::Modify || caller.is_plugin || verdict.decision() != Decision::Ask
    };
    let can = Vec::from_iter(caller.can.iter().copied().filter(is_usable));
    let mut answer = answer::render(&request, &verdict, &can);
    if caller.is_plugin {
        answer["listening"] = json!(listening(home, &catalog, &request, &verdict));
        answer["notes"] = verdict
            .with(Effect::Note)
            .map(|note| format!("[{}] {}", note.gate, note.reason))
            .collect();
    }
    answer
}

/// Tells the plugin that the answer may take this much longer.
pub(super) fn announce_wait(wait: Duration) {
    let _ = writeln!(std::io::stdout(), "{}", json!({"wait": wait.as_secs_f64()}));
}

/// Runs the background gates for a payload that [`answer`] has handed over.
pub fn finish_in_background(home: &Home, input: impl Read) {
    let Ok(request) = Request::read(input) else { return };
    let catalog = Catalog::load_for_a_call(home);
    let runner = Runner { mode: Mode::Background, ..Runner::rehearsal(home, &catalog) };
    let mut verdict = runner.run(&request, None);
    if let Err(error) = background::leave(home, &request.session, &verdict) {
        verdict.add("hook", Effect::Error, format!("cannot keep what the gates said: {error}"));
    }
    // Nobody reads this process's output, so a log that cannot be written goes unreported here.
    let _ = log::verdict(&runner.daemon, &request, &verdict);
}

/// Whether the model will see advice that is added to this answer.
fn carries_advice(request: &Request, verdict: &Verdict, caller: &Caller) -> bool {
    match request.events.last() {
        Some(Event::UserPromptSubmit) => true,
        Some(Event::PreToolUse) => caller.is_plugin && verdict.decision() == Decision::Allow,
        _ => false,
    }
}

/// The later events that a gate may answer, so that the plugin does not ask about the others.
/// Those that concern a tool are listed for this call alone.
fn listening(home: &Home, catalog: &Catalog, request: &Request, verdict: &Verdict) -> Vec<Event> {
    let args = verdict.rewrite.as_ref().unwrap_or(&request.args);
    let mut events = Vec::new();
    for gate in catalog.enabled() {
        let is_heard = || match gate.event {
            Event::PreToolUse => false,
            Event::SubagentStop => request.details.in_subagent(),
            event if event.has_tool() => {
                request.events == [Event::PreToolUse]
                    && !gate.chosen(&Subject::all(home, request, event, args)).is_empty()
            }
            _ => true,
        };
        if !events.contains(&gate.event) && is_heard() {
            events.push(gate.event);
        }
    }
    events
}
