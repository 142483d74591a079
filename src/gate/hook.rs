//! One run of `hook`: read the payload, run the gates, log, and answer whatever goes wrong.

use std::io::{Read, Write};
use std::time::Duration;

use serde_json::{Value, json};

use super::answer::{self, Ability};
use super::catalog::Catalog;
use super::log;
use super::payload::{Event, Request};
use super::runner::Runner;
use super::verdict::Effect;
use crate::hermes::home::Home;

/// The longest that Hermes lets a shell hook run, after which it lets the call through.
pub const SHELL_HOOK_TIMEOUT: Duration = Duration::from_secs(300);
/// The part of that time kept for the daemon and the answer.
const MARGIN: Duration = Duration::from_secs(30);

pub struct Caller {
    pub can: Vec<Ability>,
    /// Whether it is our plugin, which gets more fields, rather than a shell hook.
    pub is_plugin: bool,
    /// Whether an earlier `hook` died on this payload.
    pub after_death: bool,
}

pub fn answer(home: &Home, input: impl Read, caller: &Caller) -> Value {
    let request = Request::read(input);
    // With both routes on, the plugin marks the shell hook's payload and runs the gates itself.
    if request.as_ref().is_ok_and(|request| request.extra["gated_by_sidecar_plugin"] == true) {
        return json!({});
    }
    let catalog = Catalog::load(home);
    let mut runner = Runner { live: true, ..Runner::rehearsal(home, &catalog) };
    if caller.is_plugin {
        runner.announce =
            |wait| drop(writeln!(std::io::stdout(), "{}", json!({"wait": wait.as_secs_f64()})));
    } else {
        runner.budget = SHELL_HOOK_TIMEOUT - MARGIN;
    }
    let verdict = match &request {
        _ if caller.after_death => {
            runner.failed(request.as_ref().ok(), "`hook` died before it answered")
        }
        Ok(request) => runner.run(request, None),
        Err(error) => runner.failed(None, &error.to_string()),
    };
    let request =
        request.unwrap_or(Request { events: vec![Event::PreToolUse], ..Request::default() });
    let logged = log::problems(&runner.daemon, home, &catalog.problems);
    if let Err(cause) = logged.and(log::verdict(&runner.daemon, &request, &verdict)) {
        let _ = writeln!(std::io::stderr(), "hermes-sidecar: cannot write the gate log: {cause}");
    }
    let mut answer = answer::render(&request, &verdict, &caller.can);
    if caller.is_plugin {
        // So that the plugin starts no process for an event that nobody listens to.
        let later = [Event::PostToolUse, Event::Stop].into_iter();
        let later = later.filter(|event| catalog.listening(*event).next().is_some());
        answer["listening"] = json!(Vec::from_iter(later));
        answer["notes"] = verdict
            .with(Effect::Note)
            .map(|note| format!("[{}] {}", note.gate, note.reason))
            .collect();
    }
    answer
}
