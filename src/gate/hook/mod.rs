//! One run of `hook`: read the payload, run the gates, log, and answer whatever goes wrong.

pub(super) mod answer;
mod denied_prompt;
pub mod resident;

use std::io::{Read, Write};
use std::time::Duration;

use serde_json::{Value, json};

pub use self::answer::Ability;
use crate::gate::catalog::Catalog;
use crate::gate::claude::env_file;
use crate::gate::event::payload::{self, Event, Request};
use crate::gate::event::subject::Subject;
use crate::gate::event::verdict::{Decision, Effect, Verdict};
use crate::gate::log;
use crate::gate::runner::background;
use crate::gate::runner::{Mode, Runner};
use crate::gate::text::redact::redact;
use crate::hermes::home::Home;
use crate::hermes::hooks::SHELL_HOOK_TIMEOUT;
use crate::hermes::toolmap::references;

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
    if let Ok((request, _)) = &read
        && let Some(choice) = request.details.users_answer()
    {
        log::answer(home, request, choice).unwrap_or_else(complain);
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
    if !caller.is_plugin {
        runner.judge_search(&request, &mut verdict);
    }
    denied_prompt::follow(home, &request, caller.can.contains(&Ability::Withhold), &mut verdict);
    if verdict.has_background_work
        && let Err(error) = background::start(home, &bytes)
    {
        verdict.add("hook", Effect::Error, format!("cannot start the background gates: {error}"));
    }
    let logged = log::problems(&runner.daemon, home, &catalog.problems);
    logged.and(log::verdict(&runner.daemon, &request, &verdict)).unwrap_or_else(complain);
    if catalog.gates().any(|(_, gate)| gate.in_background())
        && carries_advice(&request, &verdict, caller)
    {
        background::collect(home, &request.session).into_iter().for_each(|said| verdict.push(said));
    }
    // A cause may quote the file, and the chat may have other readers.
    let slips = Vec::from_iter(catalog.problems.iter().map(|problem| without_secrets(problem)));
    if !caller.is_plugin && request.events.contains(&Event::SessionStart) {
        for slip in &slips {
            verdict.add("hermes-sidecar", Effect::Advise, format!("Tell the user: {slip}"));
        }
    }
    // A shell hook gives one directive, and after an `approve` Hermes runs the call as it was.
    let is_usable = |ability: &Ability| {
        *ability != Ability::Modify || caller.is_plugin || verdict.decision() != Decision::Ask
    };
    let can = Vec::from_iter(caller.can.iter().copied().filter(is_usable));
    let mut answer = answer::render(&request, &verdict, &can);
    if caller.is_plugin {
        // The plugin withholds such a result unless it is told that the gates have seen it.
        if runner.will_screen(&request, &verdict) {
            answer["screens"] = true.into();
        } else if request.details.is_to_be_screened() && !caller.after_death {
            answer["screened"] = true.into();
        }
        answer["slips"] = slips.into();
        add_for_plugin(&mut answer, home, &catalog, &request, &verdict);
    } else if let ("approve", Some(question)) =
        (answer["action"].as_str().unwrap_or_default(), answer["message"].as_str())
    {
        // A line break would break the border of Hermes's approval box.
        answer["message"] = question.replace('\n', " ↵ ").replace('\t', " ").into();
    }
    answer
}

fn add_for_plugin(
    answer: &mut Value,
    home: &Home,
    catalog: &Catalog,
    request: &Request,
    verdict: &Verdict,
) {
    answer["listening"] = json!(listening(home, catalog, request, verdict));
    // The user is shown why a prompt was withheld anyway.
    let is_repeat = |reason: &str| {
        request.events.contains(&Event::UserPromptSubmit)
            && verdict.with(Effect::Deny).any(|denial| denial.reason == reason)
    };
    let notes = verdict.with(Effect::Note).filter(|note| !is_repeat(&note.reason));
    answer["notes"] = notes.map(|note| format!("[{}] {}", note.gate, note.reason)).collect();
    if verdict.decision() == Decision::Ask {
        let args = verdict.rewrite.as_ref().unwrap_or(&request.args);
        answer["call"] = answer::quoted(&request.tool, args).into();
    }
    if request.events.contains(&Event::SessionStart) {
        let file = env_file::path(home, &request.session);
        let may_be_written = file.exists() || verdict.has_background_work;
        answer["env_file"] = may_be_written.then(|| file.to_string_lossy()).into();
    }
}

/// A file's problem, with its path and place as they are.
fn without_secrets(problem: &str) -> String {
    match problem.split_once(": ") {
        Some((place, cause)) if cause.contains('"') => format!("{place}: {}", redact(cause, &[])),
        _ => problem.to_owned(),
    }
}

fn complain(cause: String) {
    let _ = writeln!(std::io::stderr(), "hermes-sidecar: cannot write the gate log: {cause}");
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
        Some(Event::UserPromptSubmit) => {
            verdict.decision() != Decision::Deny && !request.details.is_mid_turn()
        }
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
    // Permission rules judge the files that a prompt attaches.
    if !references::as_calls(&request.details.prompt()).is_empty() {
        events.push(Event::UserPromptSubmit);
    }
    events
}
