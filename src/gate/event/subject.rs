//! One event, or one translated call, as gates see it. Costly views are made on first use.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::input::input;
use super::payload::{Event, Request};
use crate::gate::shell::{self, Command, Reading};
use crate::hermes::home::Home;
use crate::hermes::toolmap::{self, Call, Place, reach};

pub struct Subject<'a> {
    pub home: &'a Home,
    pub request: &'a Request,
    pub event: Event,
    /// Nameless for an event without a tool.
    pub call: Call,
    /// Hermes's own name for the tool.
    pub hermes_tool: String,
    /// Whether it is a second view of the call, as the Claude tool that would reach the same thing.
    pub is_alias: bool,
    pub id: String,
    /// Its place among the calls that Hermes's call became.
    pub index: usize,
    pub cwd: Option<PathBuf>,
    /// Hermes's own arguments, for a tool whose files its translation does not show.
    pub args: Value,
    reading: OnceCell<Reading>,
    payload: OnceCell<Value>,
}

impl<'a> Subject<'a> {
    /// The subjects of one event, for a call with these arguments.
    pub fn all(home: &'a Home, request: &'a Request, event: Event, args: &Value) -> Vec<Self> {
        Self::of_tool(home, request, event, &request.tool, args, request.cwd.as_deref())
    }

    /// The same for a call of any tool in any folder, which the request stands for.
    pub fn of_tool(
        home: &'a Home,
        request: &'a Request,
        event: Event,
        tool: &str,
        args: &Value,
        cwd: Option<&Path>,
    ) -> Vec<Self> {
        let hidden = toolmap::behind_tool_search(tool, args);
        let (tool, args) = hidden.as_ref().map_or((tool, args), |call| (&call.0, &call.1));
        let user_home = user_home(home, request);
        let place = Place { cwd, user_home: user_home.as_deref() };
        let cwd = match toolmap::own_folder(tool, args) {
            Some(folder) => Some(place.absolute(folder)),
            None => cwd.map(Path::to_owned),
        };
        let place = Place { cwd: cwd.as_deref(), ..place };
        let (calls, aliases) = match event.has_tool() {
            true => (toolmap::translate_at(tool, args, place), reach::aliases(tool, args, place)),
            false => (vec![Call { name: String::new(), input: Value::Null }], Vec::new()),
        };
        let keeps_args = |call: &Call| {
            call.name == tool || matches!(call.name.as_str(), "Grep" | "Glob" | "Skill")
        };
        let mut subjects = Vec::new();
        for (is_alias, calls) in [(false, calls), (true, aliases)] {
            let count = calls.len();
            subjects.extend(calls.into_iter().enumerate().map(|(index, call)| Self {
                home,
                request,
                event,
                args: if !is_alias && keeps_args(&call) { args.clone() } else { Value::Null },
                call,
                hermes_tool: tool.to_owned(),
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

    /// Whether hooks are kept from it, as an alias without the fields that they would expect.
    pub fn is_for_rules_only(&self) -> bool {
        self.is_alias && reach::is_for_rules_only(&self.call)
    }

    /// What `~` stands for in the call, if that is not our own home.
    pub fn user_home(&self) -> Option<PathBuf> {
        user_home(self.home, self.request)
    }

    /// A path as the call's tool would take it.
    pub fn absolute(&self, path: &str) -> PathBuf {
        Place { cwd: self.cwd.as_deref(), user_home: self.user_home().as_deref() }.absolute(path)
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
        let own_home = std::env::home_dir().unwrap_or_default();
        let (user, user_home) = (std::env::var("USER").unwrap_or_default(), self.user_home());
        let variables = [
            ("SHELL", "sh"),
            ("BASH", "bash"),
            ("HOME", &*user_home.as_deref().unwrap_or(&own_home).to_string_lossy()),
            (&format!("~{user}"), &*own_home.to_string_lossy()),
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
        self.payload.get_or_init(|| input(self))
    }
}

/// The plugin asks Hermes. A shell hook has only the setting, which Hermes puts in its environment.
fn user_home(home: &Home, request: &Request) -> Option<PathBuf> {
    match request.details.user_home() {
        Some(told) => Some(told).filter(|told| told.is_absolute()).map(Path::to_owned),
        None => toolmap::profiles_own_home(home.root()),
    }
}
