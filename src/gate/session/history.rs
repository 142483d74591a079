//! The transcript that gates see for one request.

use std::cell::OnceCell;
use std::io::Write;

use serde_json::json;
use tempfile::NamedTempFile;

use super::daemon::Daemon;
use crate::client::Error;
use crate::gate::event::payload::{Event, Request};
use crate::wire::FailureKind;

/// The transcript of one request's session, fetched at most once.
pub struct History<'a> {
    daemon: &'a Daemon<'a>,
    request: &'a Request,
    as_of: Option<i64>,
    text: OnceCell<Result<String, String>>,
    file: OnceCell<Result<(String, Option<NamedTempFile>), String>>,
}

impl<'a> History<'a> {
    pub fn new(daemon: &'a Daemon<'a>, request: &'a Request, as_of: Option<i64>) -> Self {
        Self { daemon, request, as_of, text: OnceCell::new(), file: OnceCell::new() }
    }

    /// The transcript as JSONL, up to and including the message that makes the call.
    pub fn text(&self) -> Result<&str, String> {
        if self.request.details.transcript_lags() {
            return Err(unavailable("this Hermes stores a turn only when it ends"));
        }
        self.text.get_or_init(|| self.fetch()).as_deref().map_err(Clone::clone)
    }

    /// The path of a file that holds the transcript.
    pub fn path(&self) -> Result<&str, String> {
        let file = self.file.get_or_init(|| {
            if self.as_of.is_some() || self.request.events.contains(&Event::Stop) {
                let file = self.private_copy()?;
                return Ok((file.path().display().to_string(), Some(file)));
            }
            let session = self.session()?;
            // Hermes stores a new session only after its first prompt has passed.
            let may_be_new = self.request.events.contains(&Event::UserPromptSubmit);
            let published = self.daemon.ask(|client| match client.publish_transcript(session) {
                Err(Error::Refused(failure))
                    if may_be_new && failure.kind == FailureKind::NotFound =>
                {
                    Ok(None)
                }
                other => other.map(Some),
            });
            match published.map_err(|cause| unavailable(&cause))? {
                Some(path) => Ok((path.display().to_string(), None)),
                None => {
                    self.file_of("").map(|file| (file.path().display().to_string(), Some(file)))
                }
            }
        });
        file.as_ref().map(|(path, _)| path.as_str()).map_err(Clone::clone)
    }

    /// The path of the transcript of the session that delegated to this one.
    pub fn parents_path(&self) -> Option<String> {
        let parent = self.request.details.parent_session()?;
        Some(
            self.daemon.ask(|client| client.publish_transcript(parent)).ok()?.display().to_string(),
        )
    }

    fn session(&self) -> Result<&str, String> {
        match self.request.session.as_str() {
            "" => Err(unavailable("the payload names no session")),
            _ if !self.daemon.home.state_db().exists() => Err(unavailable("there is no state.db")),
            session => Ok(session),
        }
    }

    fn fetch(&self) -> Result<String, String> {
        let session = self.session()?;
        match self.daemon.ask(|client| client.transcript(session, self.as_of)) {
            Ok(text) if text.is_empty() => Err(unavailable("the session has no messages")),
            fetched => fetched.map_err(|cause| unavailable(&cause)),
        }
    }

    /// A transcript that differs from the published one: from the past, or with the final answer,
    /// which Hermes has not stored yet when Stop gates run.
    fn private_copy(&self) -> Result<NamedTempFile, String> {
        let mut text = self.fetch()?;
        if let Some(answer) = self.request.details.final_answer() {
            let message =
                json!({"role": "assistant", "content": [{"type": "text", "text": answer}]});
            text += &format!("{}\n", json!({"type": "assistant", "message": message}));
        }
        self.file_of(&text)
    }

    fn file_of(&self, text: &str) -> Result<NamedTempFile, String> {
        let file = NamedTempFile::with_suffix_in(".jsonl", self.daemon.home.cache_dir());
        file.and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file))
            .map_err(|error| unavailable(&error.to_string()))
    }
}

fn unavailable(cause: &str) -> String {
    format!("needs the transcript, but {cause}")
}
