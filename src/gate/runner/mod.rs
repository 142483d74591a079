//! Runs the gates that match a request and gathers their verdict.

pub(super) mod background;
mod jobs;
mod result;
mod screen;
mod silence;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use serde_json::Value;

use self::jobs::{Job, Outcome};
pub use self::silence::Silence;
use crate::gate::catalog::Catalog;
use crate::gate::event::payload::{Event, Request};
use crate::gate::event::subject::Subject;
use crate::gate::event::verdict::{Decision, Effect, Finding, Opinion, Verdict, Voice};
use crate::gate::manifest::{Gate, GateKind};
use crate::gate::session::daemon::Daemon;
use crate::gate::session::history::History;
use crate::hermes::home::Home;
use crate::hermes::toolmap;

/// The time for all the command gates of one request, unless the caller has less.
const BUDGET: Duration = Duration::from_secs(900);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// It leaves no trace: gates take no lease, and `async` ones do not run.
    Rehearsal,
    /// Hermes is waiting for the answer. `async` gates are only noted.
    Live,
    /// Only the `async` gates run.
    Background,
}

pub struct Runner<'a> {
    pub home: &'a Home,
    pub catalog: &'a Catalog,
    pub(super) daemon: Daemon<'a>,
    pub(super) mode: Mode,
    pub(super) budget: Duration,
    /// Told, before command gates start, how long they may take.
    pub(super) announce: fn(Duration),
}

impl<'a> Runner<'a> {
    /// A runner that takes no lease.
    pub fn rehearsal(home: &'a Home, catalog: &'a Catalog) -> Self {
        Self {
            home,
            catalog,
            daemon: Daemon::new(home),
            mode: Mode::Rehearsal,
            budget: BUDGET,
            announce: drop,
        }
    }

    /// Runs the gates. With `as_of`, they see the transcript as it stood at that message.
    pub fn run(&self, request: &Request, as_of: Option<i64>) -> Verdict {
        let history = History::new(&self.daemon, request, as_of);
        let deadline = Instant::now() + self.budget;
        let mut verdict = Verdict::default();
        for &event in &request.events {
            // A rewritten call is gated afresh. Each gate rewrites once, so this ends.
            let mut rewriters = Vec::new();
            while self.round(request, event, &history, deadline, &mut rewriters, &mut verdict)
                && verdict.decision() != Decision::Deny
            {}
        }
        self.screen(request, &mut verdict);
        verdict
    }

    /// The verdict when the gates could not run at all: a denial if one of them fails closed.
    /// Without a request, every gate on tool calls counts.
    pub fn failed(&self, request: Option<&Request>, cause: &str) -> Verdict {
        let mut verdict = Verdict::default();
        verdict.add("hook", Effect::Error, cause.to_owned());
        for &event in request.map_or(&[Event::PreToolUse][..], |request| &request.events) {
            let subjects =
                request.map(|request| Subject::all(self.home, request, event, &request.args));
            let concerns = |gate: &Gate| {
                subjects.as_ref().is_none_or(|all| all.iter().any(|one| gate.selects(one)))
            };
            for gate in
                self.catalog.listening(event).filter(|gate| gate.fails_closed && concerns(gate))
            {
                verdict.add(&gate.name, Effect::Deny, closed(cause));
            }
        }
        verdict
    }

    /// Shows the call to each gate once, and says whether one of them rewrote it.
    fn round(
        &self,
        request: &Request,
        event: Event,
        history: &History,
        deadline: Instant,
        rewriters: &mut Vec<&'a Gate>,
        verdict: &mut Verdict,
    ) -> bool {
        let is_due = |gate: &&Gate| self.mode != Mode::Background || gate.in_background();
        let gates = self.catalog.listening(event).filter(is_due);
        let args = verdict.rewrite.as_ref().unwrap_or(&request.args);
        let subjects = Subject::all(self.home, request, event, args);
        let (mut matched, mut jobs) = (Vec::<(&Gate, &Subject, _)>::new(), Vec::new());
        for (gate, subject) in
            gates.flat_map(|gate| gate.chosen(&subjects).into_iter().map(move |one| (gate, one)))
        {
            if matched
                .iter()
                .any(|(other, seen, _)| std::ptr::eq(*seen, subject) && gate.repeats(other))
            {
                continue;
            }
            let start = AssertUnwindSafe(|| self.start(gate, subject, history, &mut jobs));
            match catch_unwind(start).unwrap_or_else(|_| Err("crashed".to_owned())) {
                Ok(Started::No) => {}
                Ok(Started::Later) => verdict.has_background_work = true,
                Ok(Started::Job) => matched.push((gate, subject, None)),
                Ok(Started::Done(opinion)) => matched.push((gate, subject, Some(Ok(opinion)))),
                Err(cause) => matched.push((gate, subject, Some(Err(cause)))),
            }
        }
        if let Some(needed) = jobs::time_needed(&jobs) {
            (self.announce)(needed.min(self.budget));
        }
        let mut finished = jobs::finish(jobs, deadline).into_iter();
        let mut rewriter: Option<&Gate> = None;
        for (gate, subject, outcome) in matched {
            let outcome = outcome.or_else(|| finished.next()).expect("each job has an outcome");
            self.lease(gate, request, &outcome, verdict);
            let Some(rewrite) = record(gate, outcome, verdict) else { continue };
            if event == Event::PostToolUse {
                self.replace_result(gate, subject, rewrite, history, deadline, verdict);
                continue;
            }
            // Another gate's rewrite was made from the old input; it gets its turn next round.
            let is_gate = |other: &&Gate| std::ptr::eq(*other, gate);
            let has_turn = !rewriters.iter().any(is_gate) && rewriter.iter().all(is_gate);
            if has_turn && rewrite != subject.call.input && apply(gate, subject, rewrite, verdict) {
                rewriter = Some(gate);
            }
        }
        rewriters.extend(rewriter);
        rewriter.is_some()
    }

    fn start(
        &self,
        gate: &'a Gate,
        subject: &Subject,
        history: &History,
        jobs: &mut Vec<Job<'a>>,
    ) -> Result<Started, String> {
        if !gate.when.hold(subject)? {
            return Ok(Started::No);
        }
        let (action, objection) = match &gate.kind {
            GateKind::Rule { action, message } => (*action, Some(message.clone())),
            GateKind::Builtin { action, builtin } => {
                (*action, builtin.objection(subject, history)?)
            }
            GateKind::Permissions { action, rules } => {
                (*action, rules.objection(subject, *action)?)
            }
            GateKind::Unreadable => {
                return Err("its manifest has a mistake, which `gates check` names".to_owned());
            }
            GateKind::Command(_) if gate.in_background() && self.mode != Mode::Background => {
                return Ok(Started::Later);
            }
            GateKind::Command(program) => {
                jobs.push(Job::new(program, subject, history, self.mode)?);
                return Ok(Started::Job);
            }
        };
        let said = Vec::from_iter(objection.map(|reason| (action.into(), reason)));
        Ok(Started::Done(Opinion { said, ..Opinion::default() }))
    }

    fn lease(&self, gate: &Gate, request: &Request, outcome: &Outcome, verdict: &mut Verdict) {
        let (Some(lease), Ok(opinion)) = (&gate.lease, outcome) else { return };
        if self.mode == Mode::Rehearsal || request.session.is_empty() {
            return;
        }
        let done = match lease.until_passed && opinion.said.is_empty() {
            true => self.daemon.release_lease(&request.session, &gate.name),
            false => {
                self.daemon.take_lease(&request.session, &gate.name, Duration::from_secs(lease.ttl))
            }
        };
        if let Err(cause) = done {
            verdict.add(&gate.name, Effect::Error, format!("its lease failed: {cause}"));
        }
    }
}

enum Started {
    No,
    /// It matched, and will run in the background.
    Later,
    Job,
    Done(Opinion),
}

fn closed(cause: &str) -> String {
    format!(
        "This gate fails closed, and it could not decide: {cause}. Tell the user, who can see why \
         with `hermes-sidecar gates log`."
    )
}

/// Adds what a gate said to the verdict, and returns its rewrite.
fn record(gate: &Gate, outcome: Outcome, verdict: &mut Verdict) -> Option<Value> {
    let opinion = outcome.unwrap_or_else(|cause| {
        let denial = gate.fails_closed.then(|| (Effect::Deny, closed(&cause)));
        let said = std::iter::once((Effect::Error, cause)).chain(denial).collect();
        Opinion { said, ..Opinion::default() }
    });
    verdict.halts |= opinion.halts;
    for (effect, reason) in opinion.said {
        let voice = match gate.kind {
            GateKind::Command(_) => Voice::Command,
            GateKind::Permissions { .. } => Voice::Permissions,
            GateKind::Rule { .. } | GateKind::Builtin { .. } | GateKind::Unreadable => Voice::Ours,
        };
        let reason = if reason.is_empty() { "The gate gave no reason.".to_owned() } else { reason };
        verdict.push(Finding { gate: gate.name.clone(), effect, reason, voice });
    }
    opinion.rewrite
}

/// Puts a rewrite into the verdict, and says whether it changed anything.
fn apply(gate: &Gate, subject: &Subject, rewrite: Value, verdict: &mut Verdict) -> bool {
    let request = subject.request;
    let args = verdict.rewrite.as_ref().unwrap_or(&request.args);
    let calls = |args: &Value| toolmap::translate(&request.tool, args, subject.cwd.as_deref());
    match toolmap::rewrite(&request.tool, args, subject.index, &rewrite)
        .filter(|_| !subject.is_alias)
    {
        // Only fields that Hermes does not have were changed, such as `description`.
        Some(new) if calls(&new) == calls(args) => false,
        Some(new) => {
            verdict.add(&gate.name, Effect::Modify, "It rewrote the call.".to_owned());
            verdict.rewrite = Some(new);
            true
        }
        None => {
            let reason = format!(
                "It rewrote the call in a way that `{}` cannot take. Make this {} call instead:\n{rewrite}",
                request.tool, subject.call.name
            );
            verdict.add(&gate.name, Effect::Deny, reason);
            false
        }
    }
}
