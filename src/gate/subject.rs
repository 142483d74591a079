//! One event, or one translated call, as gates see it. Costly views are made on first use.

use std::cell::OnceCell;
use std::path::PathBuf;

use serde_json::Value;

use super::claude;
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
    /// Hermes's own name for the tool.
    pub hermes_tool: String,
    /// Whether it is a second view of the call, under Claude's name for a web tool.
    pub is_alias: bool,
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
        let hidden = toolmap::behind_tool_search(&request.tool, args);
        let (tool, args) = hidden.as_ref().map_or((&request.tool, args), |call| (&call.0, &call.1));
        let cwd = match toolmap::own_folder(tool, args) {
            Some(folder) => Some(toolmap::absolute(folder, request.cwd.as_deref())),
            None => request.cwd.clone(),
        };
        let (calls, aliases) = match event.has_tool() {
            true => {
                (toolmap::translate(tool, args, cwd.as_deref()), toolmap::web_calls(tool, args))
            }
            false => (vec![Call { name: String::new(), input: Value::Null }], Vec::new()),
        };
        let mut subjects = Vec::new();
        for (is_alias, calls) in [(false, calls), (true, aliases)] {
            let count = calls.len();
            subjects.extend(calls.into_iter().enumerate().map(|(index, call)| Self {
                home,
                request,
                event,
                call,
                hermes_tool: tool.clone(),
                is_alias,
                id: toolmap::call_id(&request.call_id, index, count),
                index,
                cwd: cwd.clone(),
                reading: OnceCell::new(),
                payload: OnceCell::new(),
            }));
        }
        subjects
    }

    /// The file that the call reads or writes.
    pub fn file(&self) -> Option<PathBuf> {
        self.call.input["file_path"].as_str().map(PathBuf::from)
    }

    /// What a Bash call would run. Empty for any other subject.
    pub fn reading(&self) -> &Reading {
        self.reading.get_or_init(|| {
            let script = self.call.input["command"].as_str().filter(|_| self.call.name == "Bash");
            self.read_script(script.unwrap_or_default())
        })
    }

    /// What a script would run in the call's folder.
    pub fn read_script(&self, script: &str) -> Reading {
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
        shell::read(script, self.cwd.as_deref(), &variables)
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

    /// What a Claude Code hook reads on stdin, but for the paths of transcripts.
    pub fn payload(&self) -> &Value {
        self.payload.get_or_init(|| claude::input(self))
    }
}
