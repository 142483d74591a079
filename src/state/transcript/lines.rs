//! Turning messages into the transcript's lines.

use std::io;

use serde::Serialize;
use serde_json::Value;

use super::paths;
use crate::hermes::schema::rows::{Message, Session};
use crate::hermes::schema::{calls, results, text};
use crate::hermes::toolmap;

/// When one call becomes several, each repeats a result of up to this many bytes.
/// A longer one stands once, so that a large batch cannot square the file's size.
const LONGEST_REPEATED_RESULT: usize = 4096;

/// JSON allows these raw, but a hook that reads with Python's `splitlines` would cut there.
const UNICODE_LINE_BREAKS: [(&str, &str); 3] =
    [("\u{85}", r"\u0085"), ("\u{2028}", r"\u2028"), ("\u{2029}", r"\u2029")];

#[derive(Serialize)]
struct Line<'a> {
    r#type: &'a str,
    message: Body<'a>,
    #[serde(flatten)]
    marks: Marks,
}

#[derive(Serialize)]
struct Body<'a> {
    role: &'a str,
    content: Content<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Blocks(&'a [Block<'a>]),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text { text: &'a str },
    ToolUse { id: String, name: String, input: Value },
    ToolResult { tool_use_id: String, content: &'a str, is_error: bool },
}

/// The keys that mark a user line as not the person's.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Marks {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_meta: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_compact_summary: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_sidechain: bool,
}

/// A call that no result has answered yet.
struct Open {
    id: String,
    /// The id is ours, so the result cannot name it.
    unnamed: bool,
    tool: String,
    /// How many Claude calls it became.
    parts: usize,
    /// The id and `file_path` of each of those that writes a file.
    edits: Vec<(String, String)>,
}

/// A transcript being written.
#[derive(Default)]
pub struct Lines {
    session: Session,
    /// The calls of the last message that had any. Some providers reuse ids in each message.
    open: Vec<Open>,
    /// Where that message's line starts in `out`.
    open_at: usize,
    /// Where the line after the last summary starts in `out`.
    summary_end: Option<usize>,
    /// What the person said last.
    last_request: String,
    out: Vec<u8>,
}

impl Lines {
    pub fn new(session: Session) -> Self {
        Self { session, ..Self::default() }
    }

    /// Adds a message. Roles that are not part of the conversation add nothing.
    pub fn push(&mut self, message: &Message) -> io::Result<()> {
        let content = text::plain(&message.content);
        match &*message.role {
            "user" | "assistant" => self.speech(message, &content),
            "tool" => self.result(message, &content),
            _ => Ok(()),
        }
    }

    pub fn finish(self) -> io::Result<String> {
        let mut transcript = String::from_utf8(self.out).map_err(io::Error::other)?;
        for (raw, escaped) in UNICODE_LINE_BREAKS {
            if memchr::memmem::find(transcript.as_bytes(), raw.as_bytes()).is_some() {
                transcript = transcript.replace(raw, escaped);
            }
        }
        Ok(transcript)
    }

    /// Gives each thing that Hermes merged into the row a line of its own.
    fn speech(&mut self, message: &Message, content: &str) -> io::Result<()> {
        let parts = text::split(content);
        // Hermes stores a summary under either role, but it is neither the person's request
        // nor something that the agent told them.
        if let Some(summary) = parts.summary {
            let marks = Marks { is_meta: true, is_compact_summary: true, is_sidechain: false };
            self.write("user", Content::Text(summary), marks)?;
            self.summary_end = Some(self.out.len());
        }
        if let Some(request) = parts.restated {
            self.restate(text::as_typed(request))?;
        }
        let is_notice = text::is_notice(message, &parts);
        if message.role == "assistant" && !is_notice {
            self.assistant(message, parts.own)
        } else if parts.own.is_empty() && !content.is_empty() {
            Ok(())
        } else {
            self.user(text::as_typed(parts.own), is_notice || message.observed)
        }
    }

    fn user(&mut self, said: &str, is_meta: bool) -> io::Result<()> {
        if !is_meta {
            said.trim().clone_into(&mut self.last_request);
        }
        let marks = Marks { is_meta, is_sidechain: self.session.is_subagent, ..Marks::default() };
        self.write("user", Content::Text(said), marks)
    }

    /// Puts a request that compaction has restated back before the work on it.
    ///
    /// At the end, where Hermes stores it, it would pass for the person's reply to that work.
    fn restate(&mut self, request: &str) -> io::Result<()> {
        if request == self.last_request {
            return Ok(());
        }
        let end = self.out.len();
        self.user(request, text::is_injected(request))?;
        let (at, length) = (self.summary_end.unwrap_or(end), self.out.len() - end);
        self.out[at..].rotate_right(length);
        if self.open_at >= at {
            self.open_at += length;
        }
        Ok(())
    }

    fn assistant(&mut self, message: &Message, own: &str) -> io::Result<()> {
        let mut blocks = Vec::new();
        if !own.is_empty() {
            blocks.push(Block::Text { text: own });
        }
        let calls = calls::parse(&message.tool_calls);
        if !calls.is_empty() {
            self.open.clear();
            self.open_at = self.out.len();
        }
        for (place, call) in calls.into_iter().enumerate() {
            let id = call.id_or_place(message.id, place);
            let uses = toolmap::translate(&call.name, &call.arguments, self.session.cwd.as_deref());
            let parts = uses.len();
            let mut edits = Vec::new();
            for (index, toolmap::Call { name, input }) in uses.into_iter().enumerate() {
                let id = toolmap::call_id(&id, index, parts);
                if let ("Write" | "Edit", Some(path)) = (&*name, input["file_path"].as_str()) {
                    edits.push((id.clone(), path.to_owned()));
                }
                blocks.push(Block::ToolUse { id, name, input });
            }
            self.open.push(Open { id, unnamed: call.id.is_empty(), tool: call.name, parts, edits });
        }
        if blocks.is_empty() {
            return Ok(());
        }
        self.write("assistant", Content::Blocks(&blocks), Marks::default())
    }

    fn result(&mut self, message: &Message, content: &str) -> io::Result<()> {
        let named = self.open.iter().position(|call| call.id == message.tool_call_id);
        let call = match named.or_else(|| self.open.iter().position(|call| call.unnamed)) {
            Some(place) => self.open.remove(place),
            None => Open {
                id: message.tool_call_id.to_string(),
                unnamed: false,
                tool: message.tool_name.to_string(),
                parts: 1,
                edits: Vec::new(),
            },
        };
        let outcome = results::outcome(&call.tool, content);
        let corrected: Vec<_> = (call.edits.into_iter())
            .filter_map(|(id, path)| Some((id, paths::correction(&path, &outcome.written)?)))
            .collect();
        if !corrected.is_empty() {
            let length = self.out.len();
            paths::rewrite(&mut self.out, self.open_at, &corrected);
            if let Some(end) = self.summary_end.as_mut().filter(|end| **end > self.open_at) {
                *end = *end + self.out.len() - length;
            }
        }
        let repeats = outcome.content.len() <= LONGEST_REPEATED_RESULT;
        let blocks: Vec<Block> = (0..call.parts)
            .map(|index| Block::ToolResult {
                tool_use_id: toolmap::call_id(&call.id, index, call.parts),
                content: if index == 0 || repeats { &outcome.content } else { "See above." },
                is_error: outcome.is_error,
            })
            .collect();
        self.write("user", Content::Blocks(&blocks), Marks::default())
    }

    fn write(&mut self, role: &str, content: Content, marks: Marks) -> io::Result<()> {
        let line = Line { r#type: role, message: Body { role, content }, marks };
        serde_json::to_writer(&mut self.out, &line)?;
        self.out.push(b'\n');
        Ok(())
    }
}
