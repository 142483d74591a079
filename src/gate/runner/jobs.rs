//! Runs command gates side by side.

use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use super::Mode;
use super::background::Slot;
use crate::gate::claude::env_file;
use crate::gate::claude::{self, Program};
use crate::gate::event::payload::Event;
use crate::gate::event::subject::Subject;
use crate::gate::event::verdict::Opinion;
use crate::gate::session::history::History;
use crate::sys::process;

/// How many command gates run at once.
const MAX_PARALLEL: usize = 32;

/// What a gate said, or why it could not decide.
pub type Outcome = Result<Opinion, String>;

/// A command gate that is ready to start.
pub struct Job<'a> {
    program: &'a Program,
    event: Event,
    command: Command,
    input: Vec<u8>,
    /// Held until a background job ends.
    _slot: Option<Slot>,
    _headers: Option<NamedTempFile>,
}

impl<'a> Job<'a> {
    pub fn new(
        program: &'a Program,
        subject: &Subject,
        history: &History,
        mode: Mode,
    ) -> Result<Self, String> {
        let slot = program.in_background.then(|| Slot::take(subject.home)).transpose()?;
        let own = match program.transcript {
            Some(false) => "",
            Some(true) => history.path()?,
            None => history.path().unwrap_or_default(),
        };
        let mut payload = subject.payload().clone();
        payload["transcript_path"] = own.into();
        if subject.event.is_about_subagent() {
            let parents = (program.transcript != Some(false)).then(|| history.parents_path());
            payload["transcript_path"] = parents.flatten().unwrap_or_default().into();
            payload["agent_transcript_path"] = own.into();
        }
        let mut command = claude::command(program, subject);
        let headers = program.post.as_ref().map(|post| post.prepare(&mut command)).transpose();
        let headers = headers.map_err(|error| format!("cannot prepare its headers: {error}"))?;
        if subject.event == Event::SessionStart {
            let file = match mode {
                Mode::Rehearsal => "/dev/null".into(),
                _ => env_file::create(subject.home, &subject.request.session)
                    .map_err(|error| format!("cannot make its {}: {error}", env_file::VARIABLE))?,
            };
            command.env(env_file::VARIABLE, file);
        }
        Ok(Self {
            program,
            event: subject.event,
            command,
            _headers: headers,
            input: format!("{payload}\n").into_bytes(),
            _slot: slot,
        })
    }
}

/// How long the jobs may take in all; `None` if there are none.
pub fn time_needed(jobs: &[Job]) -> Option<Duration> {
    let longest = jobs.iter().map(|job| job.program.timeout).max()?;
    Some(longest * jobs.len().div_ceil(MAX_PARALLEL) as u32)
}

/// Runs the jobs, and returns their outcomes in order.
pub fn finish(jobs: Vec<Job>, deadline: Instant) -> Vec<Outcome> {
    let count = jobs.len();
    let mut outcomes: Vec<Outcome> = (0..count).map(|_| Err("never ran".to_owned())).collect();
    let queue = Mutex::new(jobs.into_iter().zip(&mut outcomes));
    let work = || {
        while let Some((mut job, outcome)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else { return };
            *outcome = process::run(&mut job.command, &job.input, job.program.timeout.min(left))
                .map_err(|error| error.to_string())
                .and_then(|finished| claude::interpret(job.event, job.program, &finished));
        }
    };
    std::thread::scope(|scope| {
        // If no thread can be had, this one does all the work.
        for _ in 1..count.min(MAX_PARALLEL) {
            let _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    drop(queue);
    outcomes
}
