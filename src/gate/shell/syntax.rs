//! Bash's grammar: lists, pipelines, compound commands and redirections.

use std::cell::OnceCell;
use std::rc::Rc;

use super::MAX_DEPTH;
use super::words::{Word, ends_word};

/// How many commands and pieces of words one script may have.
const MAX_TOKENS: usize = 500_000;
/// How much of a command is kept as it was written. Nested commands each keep a copy.
const MAX_TEXT_BYTES: usize = 4096;

/// Pipelines, in order. Which operator joins them does not matter, since any may run.
pub type Script = Vec<Vec<Node>>;

pub struct Node {
    pub form: Form,
    pub redirects: Vec<Redirect>,
    /// As it was written, with its quotes and redirections.
    pub text: Rc<str>,
}

pub enum Form {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    /// What follows the keyword `time`.
    Timed(Box<Node>),
    Group(Script),
    Subshell(Script),
    Loop {
        variable: String,
        values: Vec<Word>,
        body: Script,
    },
    Function {
        name: String,
        body: Rc<Node>,
    },
    /// Words that are expanded but not run, as in `[[ ]]` or the patterns of a `case`.
    Data(Vec<Word>),
}

pub struct Assignment {
    pub name: String,
    pub appends: bool,
    pub value: Word,
    /// The items of `name=(...)`.
    pub items: Vec<Word>,
}

pub enum Redirect {
    Read(Word),
    Write {
        target: Word,
        appends: bool,
    },
    /// A heredoc or here-string. A heredoc's text arrives after the line that names it.
    Text(Rc<OnceCell<Word>>),
}

pub(super) struct Parser<'a> {
    pub rest: &'a str,
    pub depth: usize,
    pub tokens: usize,
    pub gave_up: bool,
    pub heredocs: Vec<super::heredoc::Heredoc>,
}

/// Parses a script, and says whether all of it was read.
pub fn parse(text: &str, depth: usize) -> (Script, bool) {
    let mut parser = Parser { rest: text, depth, tokens: 0, gave_up: false, heredocs: Vec::new() };
    let script = parser.list("");
    (script, !parser.gave_up)
}

impl<'a> Parser<'a> {
    pub fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    pub fn take_until(&mut self, stop: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(stop).unwrap_or(self.rest.len()))
    }

    pub fn next_char(&mut self) -> &'a str {
        self.take(self.rest.chars().next().map_or(0, char::len_utf8))
    }

    /// Counts a token, and drops the rest of the text once a limit is passed.
    pub fn spend(&mut self) {
        self.tokens += 1;
        if self.tokens > MAX_TOKENS || self.depth > MAX_DEPTH {
            self.gave_up = true;
            self.rest = "";
        }
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        self.spend();
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\r") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take_until(|c| c == '\n');
        }
    }

    fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.eat("\n") {
            self.read_heredocs();
            self.skip_blanks();
        }
    }

    fn keyword(&mut self, word: &str) -> bool {
        let after = self.rest.strip_prefix(word).map(|rest| rest.trim_start_matches("\\\n"));
        after.is_some_and(|rest| rest.chars().next().is_none_or(ends_word)) && self.eat(word)
    }

    /// Commands up to and including `closer`. An arm of a `case` leaves its `esac` unread.
    pub fn list(&mut self, closer: &str) -> Script {
        let mut script = Script::new();
        loop {
            self.skip_lines();
            let closed = match closer {
                "" => false,
                ")" => self.eat(")"),
                ";;" => {
                    let before = self.rest;
                    let ends_case = self.keyword("esac");
                    self.rest = before;
                    ends_case || self.eat(";;&") || self.eat(";;") || self.eat(";&")
                }
                word => self.keyword(word),
            };
            if closed || self.rest.is_empty() {
                return script;
            }
            let separator = self.rest.starts_with([';', '&', '|', ')']);
            if separator && !self.rest.starts_with("&>") {
                self.next_char();
            } else if !["then", "elif", "else", "do", "}"].iter().any(|word| self.keyword(word)) {
                script.push(self.pipeline());
            }
        }
    }

    fn pipeline(&mut self) -> Vec<Node> {
        let mut stages = vec![self.nested(Self::node)];
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines();
            stages.push(self.nested(Self::node));
        }
        stages
    }

    fn node(&mut self) -> Node {
        while self.keyword("!") || self.keyword("coproc") {
            self.skip_blanks();
        }
        let (start, mut redirects) = (self.rest, Vec::new());
        let form = if self.timed() {
            self.skip_blanks();
            Form::Timed(Box::new(self.nested(Self::node)))
        } else {
            self.compound().unwrap_or_else(|| self.simple(&mut redirects))
        };
        // The text ends before any blanks and comment that follow.
        let mut length = start.len() - self.rest.len();
        self.skip_blanks();
        while self.redirect(&mut redirects) {
            length = start.len() - self.rest.len();
            self.skip_blanks();
        }
        let text = (0..=length.min(MAX_TEXT_BYTES)).rev().find_map(|end| start.get(..end));
        let text = text.unwrap_or_default().into();
        Node { form, redirects, text }
    }

    /// Reads the keyword `time`. With options other than `-p` it is the program of that name.
    fn timed(&mut self) -> bool {
        let before = self.rest;
        if self.keyword("time") {
            self.skip_blanks();
            if self.keyword("-p") || !self.rest.starts_with('-') {
                return true;
            }
        }
        self.rest = before;
        false
    }

    fn compound(&mut self) -> Option<Form> {
        Some(if let Some(expression) = self.arithmetic() {
            Form::Data(vec![expression])
        } else if self.eat("(") {
            Form::Subshell(self.list(")"))
        } else if self.keyword("{") {
            Form::Group(self.list("}"))
        } else if self.keyword("if") {
            Form::Group(self.list("fi"))
        } else if self.keyword("while") || self.keyword("until") {
            Form::Loop { variable: String::new(), values: Vec::new(), body: self.list("done") }
        } else if self.keyword("for") || self.keyword("select") {
            self.for_loop()
        } else if self.keyword("case") {
            self.case()
        } else if self.keyword("[[") {
            Form::Data(self.words_until(|parser| parser.keyword("]]")))
        } else if self.keyword("function") {
            self.skip_blanks();
            let name = self.take_until(ends_word);
            self.empty_parentheses();
            self.function(name)
        } else {
            let before = self.rest;
            let name = self.take_until(|c| ends_word(c) || "=$\"'`\\".contains(c));
            if name.is_empty() || !self.empty_parentheses() {
                self.rest = before;
                return None;
            }
            self.function(name)
        })
    }

    fn empty_parentheses(&mut self) -> bool {
        let inside = self.rest.trim_start_matches([' ', '\t']).strip_prefix('(');
        let after = inside.and_then(|rest| rest.trim_start_matches([' ', '\t']).strip_prefix(')'));
        after.map(|rest| self.rest = rest).is_some()
    }

    fn function(&mut self, name: &str) -> Form {
        self.skip_lines();
        Form::Function { name: name.to_owned(), body: Rc::new(self.nested(Self::node)) }
    }

    /// Words up to an end mark, passing over any operators between them.
    fn words_until(&mut self, at_end: impl Fn(&mut Self) -> bool) -> Vec<Word> {
        let mut words = Vec::new();
        loop {
            self.skip_lines();
            if self.rest.is_empty() || at_end(self) {
                return words;
            }
            match self.word() {
                Some(word) => words.push(word),
                None => drop(self.next_char()),
            }
        }
    }

    fn for_loop(&mut self) -> Form {
        self.skip_blanks();
        let mut values = Vec::from_iter(self.arithmetic());
        let variable = self.take_until(ends_word).to_owned();
        self.skip_lines();
        if self.keyword("in") {
            self.skip_blanks();
            while let Some(word) = self.word() {
                values.push(word);
                self.skip_blanks();
            }
        }
        self.eat(";");
        self.skip_lines();
        let closer = if self.keyword("{") { "}" } else { "done" };
        Form::Loop { variable, values, body: self.list(closer) }
    }

    fn case(&mut self) -> Form {
        let data =
            |words| vec![Node { form: Form::Data(words), redirects: Vec::new(), text: "".into() }];
        self.skip_blanks();
        let mut script = vec![data(Vec::from_iter(self.word()))];
        self.skip_lines();
        self.keyword("in");
        loop {
            self.skip_lines();
            self.spend();
            if self.rest.is_empty() || self.keyword("esac") {
                return Form::Group(script);
            }
            script.push(data(self.words_until(|parser| parser.eat(")"))));
            script.extend(self.list(";;"));
        }
    }

    fn simple(&mut self, redirects: &mut Vec<Redirect>) -> Form {
        let (mut assignments, mut words, mut may_assign) = (Vec::new(), Vec::new(), true);
        loop {
            let before = self.rest;
            self.skip_blanks();
            if self.redirect(redirects) {
                continue;
            }
            if may_assign && let Some(assignment) = self.assignment() {
                assignments.push(assignment);
                continue;
            }
            let Some(word) = self.word() else {
                self.rest = if self.gave_up { "" } else { before };
                return Form::Simple { assignments, words };
            };
            if words.is_empty() {
                may_assign = word.declares();
            }
            words.push(word);
        }
    }

    fn assignment(&mut self) -> Option<Assignment> {
        let before = self.rest;
        let name = self.take_until(|c| !(c.is_ascii_alphanumeric() || "_[]".contains(c)));
        let appends = self.eat("+");
        if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') || !self.eat("=") {
            self.rest = before;
            return None;
        }
        self.spend();
        let items =
            if self.eat("(") { self.words_until(|parser| parser.eat(")")) } else { Vec::new() };
        let value = self.word().unwrap_or_default();
        Some(Assignment { name: name.to_owned(), appends, value, items })
    }

    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> bool {
        const OPERATORS: [&str; 12] =
            ["<<<", "<<-", "<<", "<>", "<&", "<", "&>>", "&>", ">>", ">|", ">&", ">"];
        let text = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let operator = OPERATORS.into_iter().find(|operator| text.starts_with(operator));
        let Some(operator) =
            operator.filter(|_| !text.starts_with("<(") && !text.starts_with(">("))
        else {
            return false;
        };
        self.rest = &text[operator.len()..];
        self.spend();
        self.skip_blanks();
        if matches!(operator, "<<" | "<<-") {
            redirects.push(Redirect::Text(self.open_heredoc(operator == "<<-")));
            return true;
        }
        let descriptor = operator.ends_with('&')
            && self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '-');
        let target = self.word().unwrap_or_default();
        match operator {
            _ if descriptor => {}
            "<<<" => redirects.push(Redirect::Text(Rc::new(target.into()))),
            "<" | "<&" => redirects.push(Redirect::Read(target)),
            _ => redirects.push(Redirect::Write { target, appends: operator.ends_with(">>") }),
        }
        true
    }
}
