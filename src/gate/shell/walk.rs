//! Follows a parsed script through every branch, keeping what its own text makes known:
//! variables, functions, the directory, and what is printed into pipes and files.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::launch::{self, Launch};
use super::syntax::{self, Assignment, Form, Node, Redirect, Script};
use super::words::Word;
use super::{Command, MAX_DEPTH, Reading, UNKNOWN};

/// The work allowed for any script, in bytes of expanded text. A long script gets more.
const BASE_FUEL: usize = 16 << 20;
const FUEL_PER_BYTE: usize = 8;
const FUEL_PER_STEP: usize = 16;
const MAX_VARIABLES: usize = 256;
/// A loop is followed once for each value only while the script has shown fewer commands than this.
const MAX_UNROLLED: usize = 2000;

/// What a subshell inherits and cannot change for its parent.
#[derive(Clone, Default)]
pub struct Scope {
    pub variables: Rc<HashMap<Rc<str>, Rc<[String]>>>,
    pub cwd: Option<Rc<Path>>,
    pub previous_cwd: Option<Rc<Path>>,
    pub stdin: Option<Rc<str>>,
    repeated: bool,
    remote: bool,
}

#[derive(Default)]
pub struct Walker {
    pub scope: Scope,
    /// Each function's body, and whether it has been called.
    functions: BTreeMap<String, (Rc<Node>, bool)>,
    calling: Vec<String>,
    /// What the script has written to files.
    pub files: HashMap<PathBuf, Rc<str>>,
    reading: Reading,
    fuel: usize,
    depth: usize,
}

impl Walker {
    pub fn new(cwd: Option<&Path>, variables: &[(&str, &str)], script_bytes: usize) -> Self {
        let mut walker = Self { fuel: BASE_FUEL + script_bytes * FUEL_PER_BYTE, ..Self::default() };
        walker.scope.cwd = cwd.map(Rc::from);
        variables.iter().for_each(|(name, value)| walker.set(name, vec![(*value).to_owned()]));
        walker
    }

    pub fn finish(mut self, script: &str) -> Reading {
        self.source(script);
        // Hermes's terminal keeps functions, so a later call can run what this one only defines.
        while let Some((name, (body, called))) = self.functions.pop_first() {
            if !called {
                self.call(&name, &body, vec![UNKNOWN.to_owned()]);
            }
        }
        self.reading
    }

    /// Pays for a step, and says whether the walk may go on.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(bytes + FUEL_PER_STEP);
        let may_go_on = self.fuel > 0 && self.depth <= MAX_DEPTH;
        self.reading.partial |= !may_go_on;
        may_go_on
    }

    pub fn subshell<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = walk(self);
        self.scope = outer;
        result
    }

    /// The name of a file that holds `content`, as `<(...)` gives.
    pub fn pipe_with(&mut self, content: String) -> String {
        let name = format!("/dev/fd/pipe{}", self.files.len());
        self.files.insert(name.clone().into(), content.into());
        name
    }

    /// Walks a script and returns what it prints.
    pub fn script(&mut self, script: &Script) -> String {
        script.iter().map(|pipeline| self.pipeline(pipeline)).collect()
    }

    fn source(&mut self, text: &str) -> String {
        if !self.spend(text.len()) {
            return String::new();
        }
        let (script, whole) = syntax::parse(text, self.depth);
        self.reading.partial |= !whole;
        self.script(&script)
    }

    fn pipeline(&mut self, stages: &[Node]) -> String {
        if let [only] = stages {
            return self.node(only);
        }
        let mut piped = self.scope.stdin.clone();
        let mut ranges = Vec::new();
        for stage in stages {
            let first = self.reading.commands.len();
            piped = Some(Rc::from(self.subshell(|walker| {
                walker.scope.stdin = piped.take();
                walker.node(stage)
            })));
            ranges.push(first..self.reading.commands.len());
        }
        self.reading.pipelines.push(ranges);
        piped.as_deref().unwrap_or_default().to_owned()
    }

    fn node(&mut self, node: &Node) -> String {
        let outer_stdin = self.scope.stdin.clone();
        let mut writes = Vec::new();
        for redirect in &node.redirects {
            match redirect {
                Redirect::Write { target, appends } => writes.push((self.text(target), *appends)),
                Redirect::Read(file) => {
                    let file = self.text(file);
                    self.reading.inputs.extend(self.command(Vec::new()).path(&file));
                    self.scope.stdin = Some(self.file(&file).unwrap_or_else(|| UNKNOWN.into()));
                }
                Redirect::Text(text) => {
                    self.scope.stdin = text.get().map(|word| self.text(word).into());
                }
            }
        }
        if !writes.is_empty() {
            let writes = writes.iter().map(|(file, _)| file.clone()).collect();
            self.reading.commands.push(Command { writes, ..self.command(Vec::new()) });
        }
        self.depth += 1;
        let may_go_on = self.spend(node.text.len());
        self.reading.texts.extend(may_go_on.then(|| node.text.clone()));
        let output = if may_go_on { self.form(&node.form) } else { String::new() };
        self.depth -= 1;
        self.scope.stdin = outer_stdin;
        writes.iter().for_each(|(file, appends)| self.write(file, &output, *appends));
        if self.spend(output.len()) { output } else { String::new() }
    }

    fn form(&mut self, form: &Form) -> String {
        match form {
            Form::Simple { assignments, words } => return self.simple(assignments, words),
            Form::Timed(node) => {
                let first = self.reading.commands.len();
                let output = self.node(node);
                self.spend((self.reading.commands.len() - first) * FUEL_PER_STEP);
                self.reading.commands[first..].iter_mut().for_each(|timed| timed.is_timed = true);
                return output;
            }
            Form::Group(body) => return self.script(body),
            Form::Subshell(body) => return self.subshell(|walker| walker.script(body)),
            Form::Loop { variable, values, body } => return self.repeat(variable, values, body),
            Form::Function { name, body } => {
                // Which of two definitions holds depends on the branch taken.
                let replaced = self.functions.insert(name.clone(), (body.clone(), false));
                if let Some((old, false)) = replaced.filter(|(old, _)| !Rc::ptr_eq(old, body)) {
                    self.call(name, &old, vec![UNKNOWN.to_owned()]);
                }
            }
            Form::Data(words) => drop(self.fields(words)),
        }
        String::new()
    }

    fn repeat(&mut self, variable: &str, values: &[Word], body: &Script) -> String {
        let mut values = self.fields(values).into_iter();
        let was_repeated = std::mem::replace(&mut self.scope.repeated, true);
        let mut output = String::new();
        loop {
            let value = values.next().filter(|_| self.reading.commands.len() < MAX_UNROLLED);
            let last = value.is_none() || values.len() == 0;
            self.set(variable, vec![value.unwrap_or_else(|| UNKNOWN.to_owned())]);
            output += &self.script(body);
            if last || !self.spend(0) {
                self.scope.repeated = was_repeated;
                return output;
            }
        }
    }

    fn simple(&mut self, assignments: &[Assignment], words: &[Word]) -> String {
        let mut arguments = self.fields(words);
        let mut assigned = Vec::new();
        let lasting = words.first().is_none_or(Word::declares);
        let outer = (!lasting && !assignments.is_empty()).then(|| self.scope.variables.clone());
        for Assignment { name, appends, value, items } in assignments {
            let old = self.scope.variables.get(name.as_str()).filter(|_| *appends);
            let mut all = old.map_or_else(Vec::new, |old| old.to_vec());
            self.spend(all.iter().map(|item| item.len() + FUEL_PER_STEP).sum());
            let text = self.text(value);
            assigned.push(format!("{name}={text}"));
            match all.first_mut() {
                _ if !items.is_empty() => all.extend(self.fields(items)),
                Some(first) => first.push_str(&text),
                None if text.is_empty() => {}
                None => all.push(text),
            }
            self.set(name, all);
        }
        if lasting && !arguments.is_empty() {
            arguments.append(&mut assigned);
        }
        let output = if let [name, rest @ ..] = &arguments[..]
            && let Some((body, called)) = self.functions.get_mut(name)
            && !self.calling.contains(name)
        {
            *called = true;
            let body = body.clone();
            self.call(name, &body, rest.to_vec())
        } else {
            self.run(arguments, assigned)
        };
        if let Some(outer) = outer {
            self.scope.variables = outer;
        }
        output
    }

    fn call(&mut self, name: &str, body: &Node, arguments: Vec<String>) -> String {
        let outer = self.scope.variables.get("@").map(|items| items.to_vec());
        self.set("@", arguments);
        self.calling.push(name.to_owned());
        let output = self.node(body);
        self.calling.pop();
        self.set("@", outer.unwrap_or_else(|| vec![UNKNOWN.to_owned()]));
        output
    }

    pub fn set(&mut self, name: &str, items: Vec<String>) {
        self.spend(items.iter().map(|item| item.len() + FUEL_PER_STEP).sum());
        if Rc::strong_count(&self.scope.variables) > 1 {
            self.spend(self.scope.variables.len() * FUEL_PER_STEP);
        }
        let variables = Rc::make_mut(&mut self.scope.variables);
        if variables.len() < MAX_VARIABLES || variables.contains_key(name) {
            variables.insert(name.into(), items.into());
        }
    }

    fn command(&self, words: Vec<String>) -> Command {
        let Scope { cwd, stdin, repeated, remote, .. } = self.scope.clone();
        Command { words, cwd, stdin, repeated, remote, ..Command::default() }
    }

    /// Records a command and whatever it starts, and returns what it prints.
    fn run(&mut self, words: Vec<String>, assignments: Vec<String>) -> String {
        let bytes =
            words.iter().chain(&assignments).map(|word| word.len() + FUEL_PER_STEP).sum::<usize>();
        if bytes == 0 || !self.spend(bytes + size_of::<Command>()) {
            return String::new();
        }
        let command = Command { assignments, ..self.command(words) };
        if command.words.is_empty() {
            self.reading.commands.push(command);
            return String::new();
        }
        self.depth += 1;
        let launches = launch::launches(&command, |name| self.file(name));
        let output = if launches.is_empty() { self.builtin(&command) } else { String::new() };
        self.reading.commands.push(command);
        let output = launches.into_iter().fold(output, |all, launch| all + &self.launch(launch));
        self.depth -= 1;
        output
    }

    fn launch(&mut self, launch: Launch) -> String {
        let outer = self.scope.clone();
        self.scope.repeated |= launch.repeated;
        self.scope.remote |= launch.remote;
        if launch.takes_stdin {
            let taken = self.scope.stdin.take();
            self.spend(taken.map_or(0, |text| text.len()));
        }
        if let Some(folder) = &launch.folder {
            self.change_folder(folder);
        }
        let mut assigned = Vec::new();
        for (name, value) in launch.variables {
            assigned.push(format!("{name}={value}"));
            self.set(&name, vec![value]);
        }
        let output = match launch.script {
            None => self.run(launch.words, assigned),
            Some(script) => {
                if !launch.same_shell {
                    self.set("@", launch.words);
                }
                self.source(&script)
            }
        };
        if !launch.same_shell {
            self.scope = outer;
        }
        output
    }
}
