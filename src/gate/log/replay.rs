//! Runs past tool calls through today's gates, and compares the decisions with the logged ones.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde::Serialize;
use serde_json::json;

use crate::gate::catalog::Catalog;
use crate::gate::event::payload::{Event, Request};
use crate::gate::event::verdict::{Decision, Effect, Verdict};
use crate::gate::log;
use crate::gate::runner::Runner;
use crate::gate::session::daemon::Daemon;
use crate::hermes::home::Home;
use crate::state::PastCall;

/// Listing the calls of a large history takes longer than a gate would wait.
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Default, Serialize)]
pub struct Tally {
    pub allow: usize,
    pub ask: usize,
    pub deny: usize,
}

impl Tally {
    fn count(&mut self, decision: Decision) {
        *match decision {
            Decision::Allow => &mut self.allow,
            Decision::Ask => &mut self.ask,
            Decision::Deny => &mut self.deny,
        } += 1;
    }
}

/// A call that today's gates decide differently.
#[derive(Serialize)]
pub struct Change {
    pub session: String,
    pub call_id: String,
    pub tool: String,
    pub at: f64,
    pub logged: Decision,
    pub now: Decision,
    pub gates: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Replayed {
    pub calls: usize,
    /// The calls on which a gate failed.
    pub errors: usize,
    pub now: Tally,
    /// A call that is not in the log counts as allowed.
    pub logged: Tally,
    /// For each gate, the number of calls on which it had each effect.
    pub gates: BTreeMap<String, BTreeMap<Effect, usize>>,
    pub changed: Vec<Change>,
}

/// Replays the newest `limit` calls. `progress` is told how many are done, and of how many.
pub fn replay(
    home: &Home,
    catalog: &Catalog,
    session: Option<&str>,
    limit: usize,
    progress: impl Fn(usize, usize),
) -> Result<Replayed, String> {
    let runner =
        Runner { daemon: Daemon::patient(home, TIMEOUT), ..Runner::rehearsal(home, catalog) };
    let calls = runner.daemon.ask(|client| client.past_calls(session, limit))?;
    let entries = log::read(home, log::MAX_ENTRIES)?;
    let entries = entries.iter().filter(|entry| entry.event == Some(Event::PreToolUse));
    let logged: HashMap<_, _> =
        entries.map(|entry| ((&entry.session, &entry.call_id), entry.decision)).collect();
    let mut report = Replayed::default();
    progress(0, calls.len());
    for call in &calls {
        let request = Request {
            events: vec![Event::PreToolUse],
            tool: call.name.clone(),
            args: if call.arguments.is_object() { call.arguments.clone() } else { json!({}) },
            session: call.session.clone(),
            call_id: call.call_id.clone(),
            cwd: call.cwd.as_ref().map(Into::into),
            ..Request::default()
        };
        let then = logged.get(&(&call.session, &call.call_id)).copied().unwrap_or_default();
        report.add(call, then, &runner.run(&request, Some(call.message_id)));
        progress(report.calls, calls.len());
    }
    Ok(report)
}

impl Replayed {
    fn add(&mut self, call: &PastCall, logged: Decision, verdict: &Verdict) {
        let now = verdict.decision();
        self.calls += 1;
        self.errors += usize::from(verdict.with(Effect::Error).next().is_some());
        self.now.count(now);
        self.logged.count(logged);
        let effects = verdict.findings.iter().map(|finding| (&finding.gate, finding.effect));
        let effects = std::collections::BTreeSet::from_iter(effects);
        for (gate, effect) in &effects {
            *self.gates.entry((*gate).clone()).or_default().entry(*effect).or_default() += 1;
        }
        if now != logged {
            let deciding = effects
                .iter()
                .filter(|(_, effect)| now != Decision::Allow && effect.decision() == now);
            self.changed.push(Change {
                session: call.session.clone(),
                call_id: call.call_id.clone(),
                tool: call.name.clone(),
                at: call.at,
                logged,
                now,
                gates: deciding.map(|(gate, _)| (*gate).clone()).collect(),
            });
        }
    }
}
