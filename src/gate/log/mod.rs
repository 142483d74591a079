//! The gate log: one entry for each event at which a gate spoke or failed.
//!
//! It never holds a call's arguments. The session and call ids lead to them in `state.db`.

pub mod replay;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::gate::event::payload::{Event, Request};
use crate::gate::event::verdict::{Decision, Effect, Finding, Verdict, Voice};
use crate::gate::session::daemon::Daemon;
use crate::gate::text::redact::redact;
use crate::hermes::home::Home;
use crate::state::Retention;
use crate::sys::files;

const NAME: &str = "gates";
const VERSION: u32 = 1;
pub const MAX_ENTRIES: usize = 10_000;
const MAX_BYTES: u64 = 8 << 20;
const MAX_FINDINGS: usize = 32;
const MAX_REASON_CHARS: usize = 400;
const MAX_NAME_CHARS: usize = 200;

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Entry {
    pub version: u32,
    /// Unix seconds.
    pub at: f64,
    pub event: Option<Event>,
    pub session: String,
    pub call_id: String,
    pub tool: String,
    pub decision: Decision,
    pub findings: Vec<Finding>,
    /// What became of an ask. It is stored later, as an entry without findings.
    pub answer: Option<String>,
}

pub(super) fn verdict(daemon: &Daemon, request: &Request, verdict: &Verdict) -> Result<(), String> {
    if verdict.findings.is_empty() {
        return Ok(());
    }
    let sources =
        Vec::from_iter(request.details.private_texts().into_iter().chain([&request.args]));
    let mut findings = verdict.findings.clone();
    findings.sort_by_key(|finding| finding.effect);
    findings.truncate(MAX_FINDINGS);
    for finding in &mut findings {
        // Later lines are where gates quote things.
        let line = finding.reason.lines().next().unwrap_or_default();
        let line =
            if finding.voice == Voice::Command { redact(line, &sources) } else { line.to_owned() };
        finding.reason = cut(&line, MAX_REASON_CHARS);
    }
    let entry = Entry {
        event: request.events.last().copied(),
        session: cut(&request.session, MAX_NAME_CHARS),
        call_id: cut(&request.call_id, MAX_NAME_CHARS),
        tool: cut(&request.tool, MAX_NAME_CHARS),
        decision: verdict.decision(),
        findings,
        ..Entry::default()
    };
    append(daemon, entry)
}

/// Logs the answer to the question that the gates raised about a call.
pub(super) fn answer(home: &Home, request: &Request, choice: &str) -> Result<(), String> {
    let entry = Entry {
        session: cut(&request.session, MAX_NAME_CHARS),
        call_id: cut(&request.call_id, MAX_NAME_CHARS),
        tool: cut(&request.tool, MAX_NAME_CHARS),
        answer: Some(cut(choice, MAX_NAME_CHARS)),
        ..Entry::default()
    };
    append(&Daemon::new(home), entry)
}

fn cut(text: &str, chars: usize) -> String {
    text.chars().take(chars).collect()
}

/// Logs the manifests that do not load, once for each change in what is wrong.
pub(super) fn problems(daemon: &Daemon, home: &Home, problems: &[String]) -> Result<(), String> {
    if problems.is_empty() {
        return Ok(());
    }
    let stamp = home.cache_dir().join("gate-problems");
    let digest = xxh3_64(problems.concat().as_bytes()).to_string();
    if std::fs::read_to_string(&stamp).is_ok_and(|logged| logged == digest) {
        return Ok(());
    }
    let mut verdict = Verdict::default();
    for problem in problems.iter().take(MAX_FINDINGS) {
        // The cause may quote the file, so it is left to `gates check`.
        let place = problem.split(": ").next().unwrap_or_default();
        verdict.add(
            "hook",
            Effect::Error,
            format!("{place}: does not load; run `hermes-sidecar gates check`"),
        );
    }
    append(daemon, Entry { findings: verdict.findings, ..Entry::default() })?;
    files::replace_unsynced(&stamp, digest.as_bytes(), files::PRIVATE)
        .map_err(|error| error.to_string())
}

fn append(daemon: &Daemon, entry: Entry) -> Result<(), String> {
    let at = crate::hermes::clock::now();
    let is_failure = entry.findings.iter().any(|finding| finding.effect == Effect::Error);
    let body =
        serde_json::to_vec(&Entry { version: VERSION, at, ..entry }).map_err(|e| e.to_string())?;
    let retention = Retention { count: MAX_ENTRIES as u64, bytes: MAX_BYTES };
    // The model sees a decision anyway, so the call need not wait. A failure shows only here.
    daemon.ask(|client| match is_failure {
        true => client.append_record(NAME, &body, retention).map(drop),
        false => client.post_record(NAME, &body, retention),
    })
}

/// The newest `limit` entries, oldest first.
pub fn read(home: &Home, limit: usize) -> Result<Vec<Entry>, String> {
    if !home.sidecar_db().exists() {
        return Ok(Vec::new());
    }
    let records = Daemon::new(home).ask(|client| client.records(NAME, None, 2 * limit))?;
    let mut entries: Vec<Entry> = Vec::new();
    for record in records.iter().rev() {
        let Ok(entry) = serde_json::from_slice::<Entry>(&record.body) else { continue };
        if entry.answer.is_none() {
            entries.push(entry);
            continue;
        }
        let is_its_question = |asked: &&mut Entry| {
            (asked.decision, &asked.answer) == (Decision::Ask, &None)
                && (&asked.session, &asked.call_id, &asked.tool)
                    == (&entry.session, &entry.call_id, &entry.tool)
        };
        if let Some(asked) = entries.iter_mut().rev().find(is_its_question) {
            asked.answer = entry.answer;
        }
    }
    Ok(entries.split_off(entries.len().saturating_sub(limit)))
}
