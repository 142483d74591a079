//! One event, or one translated call, as gates see it. Costly views are made on first use.

use std::cell::OnceCell;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::payload::{Event, Request};
use super::shell::{self, Command, Reading};
use crate::hermes::home::Home;
use crate::hermes::toolmap::{self, Call};

pub struct Subject<'a> {
    pub home: &'a Home,
    pub request: &'a Request,
    pub event: Event,
    /// Nameless for an event without a tool.
    pub call: Call,
    pub id: String,
    /// Its place among the calls that Hermes's call became.
    pub index: usize,
    pub cwd: Option<PathBuf>,
    reading: OnceCell<Reading>,
    payload: OnceCell<Value>,
}

impl<'a> Subject<'a> {
    /// The subjects of one event, for a call with these arguments.
    pub fn all(home: &'a Home, request: &'a Request, event: Event, args: &Value) -> Vec<Self> {
        let cwd = request.folder(args);
        let calls = match event.has_tool() {
            true => toolmap::translate(&request.tool, args, cwd.as_deref()),
            false => vec![Call { name: String::new(), input: Value::Null }],
        };
        let count = calls.len();
        let subject = |(index, call)| Self {
            home,
            request,
            event,
            call,
            id: toolmap::call_id(&request.call_id, index, count),
            index,
            cwd: cwd.clone(),
            reading: OnceCell::new(),
            payload: OnceCell::new(),
        };
        calls.into_iter().enumerate().map(subject).collect()
    }

    /// The file that the call reads or writes.
    pub fn file(&self) -> Option<PathBuf> {
        self.call.input["file_path"].as_str().map(PathBuf::from)
    }

    /// What a Bash call would run. Empty for any other subject.
    pub fn reading(&self) -> &Reading {
        self.reading.get_or_init(|| {
            let script = self.call.input["command"].as_str().filter(|_| self.call.name == "Bash");
            let user_home = std::env::home_dir().unwrap_or_default();
            let user = std::env::var("USER").unwrap_or_default();
            let user_home = user_home.to_string_lossy();
            let variables = [
                ("SHELL", "sh"),
                ("BASH", "bash"),
                ("HOME", &*user_home),
                (&format!("~{user}"), &*user_home),
                ("HERMES_HOME", &*self.home.root().to_string_lossy()),
            ];
            shell::read(script.unwrap_or_default(), self.cwd.as_deref(), &variables)
        })
    }

    /// The first thing that `look` finds in a command. Finding nothing in a script
    /// that could not be read to its end is an error.
    pub fn find_command<T>(
        &self,
        look: impl FnMut(&Command) -> Option<T>,
    ) -> Result<Option<T>, String> {
        match self.reading().commands.iter().find_map(look) {
            None if self.reading().partial => {
                Err("the command is too long or too deeply nested to read in full".into())
            }
            found => Ok(found),
        }
    }

    /// What a Claude Code hook reads on stdin, but for `transcript_path`.
    pub fn payload(&self) -> &Value {
        self.payload.get_or_init(|| {
            let extra = &self.request.extra;
            let mut payload = json!({
                "session_id": self.request.session,
                "cwd": self.cwd.clone().unwrap_or_default().to_string_lossy(),
                "permission_mode": "default",
                "hook_event_name": self.event,
            });
            if self.event.has_tool() {
                payload["tool_name"] = self.call.name.as_str().into();
                payload["tool_input"] = self.call.input.clone();
                payload["tool_use_id"] = self.id.as_str().into();
            }
            match self.event {
                Event::PreToolUse => {}
                Event::PostToolUse => {
                    payload["tool_response"] = self.response();
                    payload["duration_ms"] = extra["duration_ms"].as_u64().unwrap_or(0).into();
                }
                Event::UserPromptSubmit => {
                    payload["prompt"] = text_of(&extra["user_message"]).into()
                }
                Event::SessionStart => {
                    payload["source"] = self.request.source().into();
                    payload["model"] = text_of(&extra["model"]).into();
                }
                Event::Stop => {
                    payload["stop_hook_active"] = (self.request.attempt() > 0).into();
                    payload["last_assistant_message"] = text_of(&extra["final_response"]).into();
                }
            }
            let task = extra["task_id"].as_str().unwrap_or_default();
            if extra["platform"] == "subagent" || task.starts_with("sa-") {
                payload["agent_id"] = self.request.session.as_str().into();
                payload["agent_type"] = "general-purpose".into();
            }
            payload
        })
    }

    /// Hermes's result, with the keys that hooks look for in Claude's.
    fn response(&self) -> Value {
        let mut response = self.request.result();
        match self.call.name.as_str() {
            _ if !response.is_object() => {}
            "Bash" => {
                response["stdout"] = text_of(&response["output"]).into();
                response["stderr"] = "".into();
                response["interrupted"] = false.into();
            }
            "Write" | "Edit" => {
                response["filePath"] = self.call.input["file_path"].clone();
                response["success"] = true.into();
            }
            _ => {}
        }
        response
    }
}

/// A message's text. With images, a message is a list of blocks.
fn text_of(content: &Value) -> String {
    match content {
        Value::Array(blocks) => {
            Vec::from_iter(blocks.iter().filter_map(|block| block["text"].as_str())).join("\n")
        }
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}
